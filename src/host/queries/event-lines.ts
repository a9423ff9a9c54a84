import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { EventRecord } from "../../domain/operations/views.ts"
import { decodeEvent } from "../../eventlog/codec.ts"
import type { LineageService } from "../../eventlog/lineage.ts"
import type { ReaderService } from "../../eventlog/reader.ts"
import { type ReplayRow, textSlice } from "../../eventlog/replay.ts"
import { type Lines, lineOf } from "../api/handler.ts"

/** Long text that is still in the log, and is copied from there as the watcher takes it. */
interface StoredText {
  readonly textAt: number
  readonly bytes: number
}

export type Part = string | StoredText

const EMPTY_OBJECT_BYTES = "{}".length

/** An event's text is stored as a JSON object, so its fields are spliced into `data` without being parsed. */
const partsOf = (row: ReplayRow, lineage: LineageService): ReadonlyArray<Part> => {
  const { type, timestamp, caller, sessionId, runId, data } = decodeEvent({ ...row, body: null })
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
  if (type === "undecodable" || row.textAt === null || (row.textBytes ?? 0) <= EMPTY_OBJECT_BYTES) return [whole]
  const opening = whole.slice(0, -"}}\n".length)
  const fields = row.body?.slice(1) ?? { textAt: row.textAt, bytes: row.textBytes ?? 0 }
  return [opening.endsWith("{") ? opening : `${opening},`, fields, "}\n"]
}

export const eventLines = (rows: ReadonlyArray<ReplayRow>, lineage: LineageService): ReadonlyArray<Part> =>
  rows.flatMap((row) => partsOf(row, lineage))

const slicesOf = ({ textAt, bytes }: StoredText, reader: ReaderService): Lines =>
  Stream.paginateEffect("{".length, (offset) =>
    Effect.flatMap(reader.read(textSlice(textAt, offset)), (slice) => {
      // The line cannot be finished, so the stream is cut, and the watcher resumes from the line before.
      if (slice === undefined) return Effect.interrupt
      const next = offset + slice.length
      return Effect.succeed([slice, next < bytes ? Option.some(next) : Option.none()])
    }),
  )

export const partsToBytes = (parts: ReadonlyArray<Part>, reader: ReaderService): Lines => {
  const merged: Array<Part> = []
  for (const part of parts) {
    const last = merged.at(-1)
    if (typeof part === "string" && typeof last === "string") merged[merged.length - 1] = last + part
    else merged.push(part)
  }
  const [only] = merged
  if (merged.length === 1 && typeof only === "string") return Stream.succeed(only)
  return Stream.flatMap(
    Stream.fromIterable(merged),
    (part): Lines => (typeof part === "string" ? Stream.succeed(part) : slicesOf(part, reader)),
  )
}
