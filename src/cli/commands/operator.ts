import { resolve } from "node:path"
import * as Effect from "effect/Effect"
import { formatBytes } from "../../domain/limits.ts"
import type { EntryTasks } from "../../domain/maintenance.ts"
import { exitCodes } from "../../domain/refusal.ts"
import { query } from "../client/client.ts"
import { requireOwner } from "../client/credentials.ts"
import { runHostEntry } from "../client/host-process.ts"
import { styled } from "../output/output.ts"
import { indent, nextStep, plural, stateCell } from "../output/phrases.ts"
import { respond } from "../output/records.ts"
import { table } from "../output/table.ts"
import { type Action, type Commands, command } from "../parsing/command.ts"
import { flag, operand } from "../parsing/flags.ts"
import { respondOnce, runLong, whileTicking } from "./long-work.ts"
import { keyFlag } from "./settings.ts"

const status = command({
  summary: "Show each projection's version and position",
  run: () =>
    Effect.flatMap(query("projections-status", {}), (reply) => {
      const rows = reply.outcome.projections.map(({ name, version, sequence, lag, state }) => [
        name,
        ...[version, sequence, lag].map(String),
        stateCell(state),
      ])
      return respond("projections-status", reply, () =>
        table(["PROJECTION", "VERSION", "SEQUENCE", "LAG", "STATE"], rows),
      )
    }),
})

const eventsOf =
  (doing: string) =>
  ({ sequence, head }: { sequence: number; head: number }): string =>
    `${doing}: ${sequence} of ${head} events`

const rebuild = command({
  summary: "Rebuild projections from the log while the host serves",
  operands: { names: operand.any("NAME") },
  flags: keyFlag,
  run: ({ names }) =>
    Effect.flatMap(
      runLong("projections-rebuild", { names: names.length > 0 ? names : undefined }, eventsOf("Rebuilding")),
      (outcome) => respondOnce("projections-rebuild", outcome, () => `Rebuilt ${outcome.rebuilt.join(", ")}.`),
    ),
})

const verify = command({
  summary: "Rebuild the projections aside, and compare them with the live ones",
  run: () =>
    Effect.gen(function* () {
      const outcome = yield* runLong("projections-verify", {}, eventsOf("Verifying"))
      yield* respond("projections-verify", { outcome }, () =>
        outcome.ok
          ? "The projections match the log."
          : [
              outcome.differences.map(({ projection, row, problem }) => `${projection}: ${row} ${problem}\n`),
              styled("red", `${plural(outcome.differenceCount, "difference")}.`),
              nextStep("Mend them", "projections rebuild"),
            ],
      )
      return outcome.ok ? 0 : exitCodes.internal
    }),
})

const maintain = <Task extends keyof EntryTasks>(
  task: Task,
  input: EntryTasks[Task]["input"],
  doing: string,
): Action<EntryTasks[Task]["result"]> =>
  whileTicking(
    doing,
    Effect.zipRight(
      requireOwner,
      Effect.map(runHostEntry(task, input), ({ result }) => result),
    ),
  )

const backup = command({
  summary: "Write a consistent copy of the log and the attachments",
  details: "The host goes on serving meanwhile.",
  operands: { file: operand.one("FILE") },
  flags: {
    overwrite: flag.switch("overwrite", "Replace the file if it exists"),
    ...keyFlag,
  },
  run: ({ file, overwrite, idempotencyKey: key }) =>
    Effect.flatMap(maintain("backup", { file: resolve(file), overwrite, key }, "Backing up"), (outcome) =>
      respondOnce(
        "host-backup",
        outcome,
        () => `Wrote ${outcome.file}: ${plural(outcome.headSequence, "event")}, ${formatBytes(outcome.bytes)}.`,
      ),
    ),
})

const restore = command({
  summary: "Go back to a backup",
  details: "The host must be stopped. Queues are paused, and profiles are disabled until they are rotated.",
  operands: { file: operand.one("FILE") },
  flags: keyFlag,
  run: ({ file, idempotencyKey: key }) =>
    Effect.flatMap(maintain("restore", { file: resolve(file), key }, "Restoring"), (outcome) =>
      respondOnce("host-restore", outcome, () => [
        `Restored ${plural(outcome.headSequence, "event")}.`,
        outcome.replaced && ` The log that was there is kept in ${outcome.replaced}.`,
      ]),
    ),
})

const marks = { ok: styled("green", "✓"), warning: styled("yellow", "!"), problem: styled("red", "✗") }

const doctor = command({
  summary: "Check the home, the log, the settings and the agents",
  run: () =>
    Effect.gen(function* () {
      const { checks } = yield* maintain("doctor", { directory: process.cwd() }, "Checking")
      const ok = checks.every(({ status }) => status !== "problem")
      yield* respond("doctor", { outcome: { ok, checks } }, () =>
        checks.map(({ name, status, message }, index) => [
          index > 0 ? "\n" : "",
          marks[status],
          ` ${name}: ${indent(message).trimStart()}`,
        ]),
      )
      return ok ? 0 : exitCodes.internal
    }),
})

export const operatorCommands: Commands = {
  "host backup": backup,
  "host restore": restore,
  "projections status": status,
  "projections rebuild": rebuild,
  "projections verify": verify,
  doctor,
}
