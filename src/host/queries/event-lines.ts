import * as Effect from "effect/Effect"
import type { Caller } from "../../domain/authority.ts"
import type { EventRecord } from "../../domain/operations/views.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { decodeEvent } from "../../eventlog/codec.ts"
import type { EventLogService } from "../../eventlog/event-log.ts"
import type { LineageService } from "../../eventlog/lineage.ts"
import type { ReaderService } from "../../eventlog/reader.ts"
import { type ReplayRow, textSlice } from "../../eventlog/replay.ts"
import { textVisibility } from "../access/visibility.ts"
import { lineOf, type Write } from "../api/handler.ts"

/** Long text that is still in the log, and is copied from there as the watcher takes it. */
interface StoredText {
  readonly textAt: number
  readonly bytes: number
}

export type Part = string | StoredText

/** An event's text is stored as a JSON object, so its fields are spliced into `data` without being parsed. */
const partsOf = (
  row: ReplayRow,
  reader: Caller,
  lineage: LineageService,
  log: EventLogService,
): ReadonlyArray<Part> => {
  const { type, timestamp, caller, sessionId, runId, textAt, data: structure } = decodeEvent({ ...row, body: null })
  const visibility = textVisibility(reader, type)
  const title = visibility === "title" && textAt ? log.text<"session.renamed">(textAt)?.title : undefined
  // A grant is a hash of a request's details, which could be guessed from it.
  const data = visibility === "all" ? structure : { ...structure, grant: undefined, title }
  const record: EventRecord = {
    kind: "event",
    cursor: lineage.cursorAt(row.sequence),
    timestamp,
    type,
    caller,
    sessionId,
    runId,
    data,
  }
  const whole = lineOf(record)
  const bytes = row.textBytes ?? 0
  if (visibility !== "all" || textAt === undefined || row.body === "{}" || bytes === 0) return [whole]
  const opening = whole.slice(0, -"}}\n".length)
  return [opening.endsWith("{") ? opening : `${opening},`, row.body?.slice(1) ?? { textAt, bytes }, "}\n"]
}

export const eventLines = (
  rows: ReadonlyArray<ReplayRow>,
  reader: Caller,
  lineage: LineageService,
  log: EventLogService,
): ReadonlyArray<Part> => rows.flatMap((row) => partsOf(row, reader, lineage, log))

const copyText = Effect.fnUntraced(function* (
  { textAt, bytes }: StoredText,
  reader: ReaderService,
  write: Write,
): Effect.fn.Return<void, Refusal> {
  for (let offset = "{".length; offset < bytes; ) {
    const slice = yield* reader.read(textSlice(textAt, offset))
    if (slice === undefined)
      return yield* refusal("session_not_found", "The session was erased while it was being read.")
    yield* write(slice)
    offset += slice.length
  }
})

export const writeParts = Effect.fnUntraced(function* (
  parts: ReadonlyArray<Part>,
  reader: ReaderService,
  write: Write,
): Effect.fn.Return<void, Refusal> {
  let gathered = ""
  for (const part of parts) {
    if (typeof part === "string") gathered += part
    else {
      yield* write(gathered)
      gathered = ""
      yield* copyText(part, reader, write)
    }
  }
  if (gathered !== "") yield* write(gathered)
})
