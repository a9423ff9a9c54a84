import { readFile } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { Input } from "../../../domain/input.ts"
import { messageOf } from "../../../domain/refusal.ts"
import type { Note } from "../../../domain/session.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import { type RunFailure, runFailure } from "../../keeper/run-failure.ts"
import type { Prompt } from "../../keeper/runners/runner.ts"
import type { Place } from "../../keeper/runtimes/runtime.ts"
import { attachmentFile } from "../../os/attachments.ts"
import { Home } from "../../os/home.ts"

/** Reads an input from the log. Its attachments become copies under their own names, so the agent cannot alter the store. */
export const loadPrompt = Effect.fnUntraced(function* (
  { inputId, textAt }: Pick<Input, "inputId" | "textAt">,
  place: Place,
  notes: ReadonlyArray<Note> = [],
): Effect.fn.Return<Prompt, RunFailure, EventLog | Home> {
  const log = yield* EventLog
  const home = yield* Home
  const stored = log.text<"input.accepted">(textAt)
  if (stored === undefined) return yield* runFailure("internal_error", "The input's text is missing from the log.")
  const reports = notes.map(({ textAt: at, fromSessionId }) => ({
    fromSessionId,
    text: "",
    ...log.text<"report.received">(at),
  }))
  const attachments = yield* Effect.forEach(
    [...reports, stored].flatMap((part) => part.attachments ?? []),
    (attachment) => {
      const { name, mediaType, sha256 } = attachment
      const content = Effect.tryPromise({
        try: () => readFile(attachmentFile(home, attachment)),
        catch: (cause) => runFailure("internal_error", `The attachment ${name} cannot be read: ${messageOf(cause)}`),
      })
      return Effect.flatMap(content, (bytes) =>
        place.provide(join("attachments", sha256.slice(0, 16), name), bytes),
      ).pipe(Effect.map((path) => ({ name, mediaType, path, content })))
    },
  )
  const labelled = reports.map(
    ({ fromSessionId, text }) =>
      `<report from="${fromSessionId}">\n${text.replaceAll("</report", "<\\/report")}\n</report>\n\n`,
  )
  return { inputId, text: labelled.join("") + stored.text, attachments }
})
