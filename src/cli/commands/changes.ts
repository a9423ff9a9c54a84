import * as Effect from "effect/Effect"
import type { TextOf } from "../../domain/events/index.ts"
import { jsonLine } from "../../domain/json-line.ts"
import type { ChangedFile } from "../../domain/operations/workers.ts"
import { mutate, query } from "../client/client.ts"
import { note, Output, print, type Text } from "../output/output.ts"
import { colouredDiff, plural } from "../output/phrases.ts"
import { printFlat } from "../output/records.ts"
import { type Cell, table } from "../output/table.ts"
import { type Commands, command } from "../parsing/command.ts"
import { flag, operand } from "../parsing/flags.ts"
import { keyFlag } from "./settings.ts"

const statRow = ({ path, added, removed }: ChangedFile): ReadonlyArray<Cell> =>
  added === null
    ? [path.endsWith("/") ? "repository" : "binary", "", path]
    : [{ style: "green", text: `+${added}` }, { style: "red", text: `-${removed}` }, path]

const diff = command({
  summary: "Show what changed in a session's checkout since it began",
  details: "Committed, uncommitted and untracked changes all count.",
  isShortVerb: true,
  operands: { sessionId: operand.one("ID") },
  flags: { stat: flag.switch("stat", "List the files only") },
  run: ({ sessionId, stat }) =>
    Effect.gen(function* () {
      const { isJson, out } = yield* Output
      const {
        sessionId: session_id,
        baseCommit,
        files,
        patch,
        patchBase64,
        includesEarlierChanges,
      } = (yield* query("diff", { sessionId, stat })).outcome
      if (includesEarlierChanges && !isJson)
        yield* note("This session has no checkpoint from its start, so changes from before it are shown too.")
      if (isJson)
        return yield* print(
          jsonLine({
            session_id,
            base_commit: baseCommit,
            files,
            patch,
            patch_base64: patchBase64,
            includes_earlier_changes: includesEarlierChanges,
          }),
        )
      if (files.length === 0) return yield* note("No changes.")
      if (stat) return yield* print(yield* table([], files.map(statRow)), `\n${plural(files.length, "file")} changed`)
      const bytes = patchBase64 === undefined ? undefined : Buffer.from(patchBase64, "base64")
      return yield* bytes && !out.isTerminal() ? out.raw(bytes) : print(colouredDiff(patch ?? String(bytes)))
    }),
})

const namesUnder = (heading: string, names: ReadonlyArray<string> = []): Text =>
  names.length === 0
    ? ""
    : [`\n${heading}`, names.map((name) => `\n  ${/\p{Cc}/u.test(name) ? JSON.stringify(name) : name}`)]

/** What a merge found of earlier ones. */
export const describeEarlierMerges = ({ broughtAgain, leftAsEdited }: TextOf<"merge.completed">): Text => [
  namesUnder("Merged before, backed out, and now brought again:", broughtAgain),
  namesUnder("Merged before and edited since, so left as they are:", leftAsEdited),
]

const merge = command({
  summary: "Bring a worktree's changes into the checkout that it came from",
  details: "They arrive uncommitted. If any of them conflicts, nothing is touched.",
  isShortVerb: true,
  operands: { sessionId: operand.one("ID") },
  flags: keyFlag,
  run: ({ sessionId }) =>
    Effect.flatMap(mutate("merge", { sessionId }), ({ outcome, idempotencyKey, replayed }) => {
      const { into, branch, mergedFiles, broughtAgain = [], leftAsEdited = [] } = outcome
      const record = {
        session_id: outcome.sessionId,
        into,
        branch: branch ?? null,
        merged_files: mergedFiles,
        brought_again: broughtAgain,
        left_as_edited: leftAsEdited,
        idempotency_key: idempotencyKey,
        replayed,
      }
      return printFlat(record, () => [
        `Merged ${plural(mergedFiles, "file")} into ${into}, on ${branch ?? "no branch"}.`,
        describeEarlierMerges(outcome),
      ])
    }),
})

const discard = command({
  summary: "Remove a session's worktree, and keep its transcript, commits and changes",
  details: "diff and merge still work, and the next run gets the worktree back.",
  isShortVerb: true,
  operands: { sessionId: operand.one("ID") },
  flags: { force: flag.switch("force", "Also delete ignored files, and work in nested repositories"), ...keyFlag },
  run: ({ sessionId, force }) =>
    Effect.flatMap(mutate("discard", { sessionId, force }), ({ outcome, idempotencyKey, replayed }) =>
      printFlat(
        { session_id: outcome.sessionId, idempotency_key: idempotencyKey, replayed },
        () => `Discarded the worktree of ${outcome.sessionId}. Its changes are kept, and its next run gets it back.`,
      ),
    ),
})

export const changeCommands: Commands = { diff, merge, discard }
