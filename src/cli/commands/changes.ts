import * as Effect from "effect/Effect"
import { jsonLine } from "../../domain/json-line.ts"
import type { ChangedFile } from "../../domain/operations/workers.ts"
import { mutate, query } from "../client/client.ts"
import { note, Output, print } from "../output/output.ts"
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
      } = (yield* query("diff", { sessionId, stat })).outcome
      if (isJson)
        return yield* print(jsonLine({ session_id, base_commit: baseCommit, files, patch, patch_base64: patchBase64 }))
      if (files.length === 0) return yield* note("No changes.")
      if (stat) return yield* print(yield* table([], files.map(statRow)), `\n${plural(files.length, "file")} changed`)
      const bytes = patchBase64 === undefined ? undefined : Buffer.from(patchBase64, "base64")
      return yield* bytes && !out.isTerminal() ? out.raw(bytes) : print(colouredDiff(patch ?? String(bytes)))
    }),
})

const merge = command({
  summary: "Bring a worktree's changes into the checkout that it came from",
  details: "They arrive uncommitted. If any of them conflicts, nothing is touched.",
  isShortVerb: true,
  operands: { sessionId: operand.one("ID") },
  flags: keyFlag,
  run: ({ sessionId }) =>
    Effect.flatMap(
      mutate("merge", { sessionId }),
      ({ outcome: { sessionId: session_id, into, mergedFiles }, idempotencyKey, replayed }) =>
        printFlat(
          { session_id, into, merged_files: mergedFiles, idempotency_key: idempotencyKey, replayed },
          () => `Merged ${plural(mergedFiles, "file")} into ${into}.`,
        ),
    ),
})

export const changeCommands: Commands = { diff, merge }
