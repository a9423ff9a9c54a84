import * as Effect from "effect/Effect"
import type { Input } from "../../../domain/input.ts"
import type { Note } from "../../../domain/session.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import type { Handoff } from "../../keeper/protocol.ts"
import { type RunFailure, runFailure } from "../../keeper/run-failure.ts"

/** Reads an input from the log, with the reports that go before it. */
export const handoffOf = Effect.fnUntraced(function* (
  { inputId, textAt }: Pick<Input, "inputId" | "textAt">,
  notes: ReadonlyArray<Note> = [],
): Effect.fn.Return<Handoff, RunFailure, EventLog> {
  const log = yield* EventLog
  const stored = log.text<"input.accepted">(textAt)
  if (stored === undefined) return yield* runFailure("internal_error", "The input's text is missing from the log.")
  const reports = notes.flatMap(({ textAt: at, fromSessionId }) => {
    const report = log.text<"report.received">(at)
    return report === undefined ? [] : { fromSessionId, ...report }
  })
  const labelled = reports.map(
    ({ fromSessionId, text }) =>
      `<report from="${fromSessionId}">\n${text.replaceAll("</report", "<\\/report")}\n</report>\n\n`,
  )
  const attachments = [...reports, stored].flatMap((part) => part.attachments ?? [])
  return { inputId, text: labelled.join("") + stored.text, attachments }
})
