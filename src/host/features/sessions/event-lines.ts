import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Caller } from "../../../domain/authority.ts"
import { KiB } from "../../../domain/limits.ts"
import type { EventRecord } from "../../../domain/operations/views.ts"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import { decodeEvent } from "../../../eventlog/codec.ts"
import { EventLog, type EventLogService } from "../../../eventlog/event-log.ts"
import { Lineage } from "../../../eventlog/lineage.ts"
import type { ReplayRow } from "../../../eventlog/replay.ts"
import { lineOf, type Write } from "../../core/handler.ts"
import { textVisibility } from "./visibility.ts"

/** Lines are gathered up to about this size, and no more text is read until the watcher has taken them. */
const WRITE_CHARACTERS = 16 * KiB

/** A page leaves long text in the log. This is undefined if that has been erased since. Damaged text reads as none. */
const longText = (textAt: number, log: EventLogService): object | undefined =>
  Either.getOrElse(
    Either.try(() => log.text(textAt)),
    () => ({}),
  )

/** Writes a page of events, with as much of their text as the watcher may see. */
export const writeEvents = Effect.fnUntraced(function* (
  rows: ReadonlyArray<ReplayRow>,
  watcher: Caller,
  write: Write,
): Effect.fn.Return<void, Refusal, EventLog | Lineage> {
  const log = yield* EventLog
  const lineage = yield* Lineage
  let lines = ""
  for (const row of rows) {
    const { type, timestamp, caller, sessionId, runId, textAt, data: structure, text: shortText } = decodeEvent(row)
    const visibility = textVisibility(watcher, type)
    const isLong = visibility !== "none" && textAt !== undefined && row.body === null && row.textBytes !== null
    const text = isLong ? longText(textAt, log) : (shortText ?? {})
    if (text === undefined)
      return yield* refusal("session_not_found", "The session was erased while it was being read.")
    const title = visibility === "title" && "title" in text ? text.title : undefined
    // A grant is a hash of a request's details, which could be guessed from it.
    const data = visibility === "all" ? { ...structure, ...text } : { ...structure, grant: undefined, title }
    const cursor = lineage.cursorAt(row.sequence)
    lines += lineOf({ kind: "event", cursor, timestamp, type, caller, sessionId, runId, data } satisfies EventRecord)
    if (lines.length < WRITE_CHARACTERS) continue
    yield* write(lines)
    lines = ""
  }
  if (lines !== "") yield* write(lines)
})
