import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import type { Item } from "../domain/operations/views.ts"
import { type ItemKind, roleOfItemKind } from "../domain/vocabulary.ts"
import { decodeEvent, type EventRow } from "../eventlog/codec.ts"
import type { Read } from "../eventlog/reader.ts"
import type { Projection } from "./projection.ts"

/** Transcripts: one row for each piece of an item. A row points at its event and holds no text. */
export const transcript: Projection = {
  name: "transcript",
  version: 1,
  key: ["sessionId", "createdOrder", "sequence"],
  schema: (table) => `
    CREATE TABLE ${table} (
      sessionId TEXT, createdOrder INTEGER, sequence INTEGER, kind TEXT NOT NULL,
      PRIMARY KEY (sessionId, createdOrder, sequence)
    ) WITHOUT ROWID;`,
  apply: (db, table) => {
    const insert = db.prepare(`INSERT INTO ${table} VALUES (?, ?, ?, ?)`)
    const erase = db.prepare(`DELETE FROM ${table} WHERE sessionId = ?`)
    return (events) => {
      for (const { type, sessionId, sequence, data } of events) {
        if (type === "session.erased") erase.run(sessionId)
        if ("createdOrder" in data && data.createdOrder) insert.run(sessionId, data.createdOrder, sequence, data.kind)
      }
    }
  },
}

/** Some of a session's items, as they were at the sequence `through`. Both orders are included. */
export interface Span {
  readonly sessionId: string
  readonly from: number
  readonly to: number
  readonly through: number
}

interface Piece extends EventRow {
  readonly createdOrder: number
}

/** Reads as far into a span as a byte budget allows, and always one item. It loads no text. */
export const lastOrderWithin = (span: Span, budgetBytes: number, end: "oldest" | "newest"): Read<number> =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    let [reached, spent] = [end === "oldest" ? span.from : span.to, 0]
    // Sizes come a few items at a time, because one item can have thousands of pieces.
    for (let [next, step] = [reached, 2]; next >= span.from && next <= span.to; step *= 16) {
      const [from, to] =
        end === "oldest" ? [next, Math.min(next + step, span.to)] : [Math.max(next - step, span.from), next]
      const sizes = yield* sql<{ createdOrder: number; bytes: number }>`
        SELECT createdOrder, total(octet_length(body)) AS bytes
        FROM transcript CROSS JOIN events USING (sequence) LEFT JOIN texts ON texts.sequence = events.textAt
        WHERE transcript.sessionId = ${span.sessionId} AND createdOrder BETWEEN ${from} AND ${to}
          AND transcript.sequence <= ${span.through}
        GROUP BY createdOrder ORDER BY createdOrder`
      for (const { createdOrder, bytes } of end === "oldest" ? sizes : sizes.toReversed()) {
        spent += bytes
        if (spent > budgetBytes) return reached
        reached = createdOrder
      }
      next = end === "oldest" ? to + 1 : from - 1
    }
    return reached
  })

const itemOf = (pieces: ReadonlyArray<Piece>): Item | undefined => {
  const events = pieces.map((piece) => decodeEvent(piece))
  const [event] = events
  if (event === undefined || !("createdOrder" in event.data)) return undefined
  // Only the fields that an item has are taken from whichever event began it.
  const data: Partial<Item> & { kind?: ItemKind | undefined } = event.data
  const {
    nodeId = "",
    createdOrder = 0,
    kind = "system",
    continues,
    fromSessionId,
    toolCallId,
    failed,
    originalBytes,
  } = data
  return {
    nodeId,
    runId: event.runId,
    createdOrder,
    role: roleOfItemKind[kind],
    kind,
    timestampMs: event.timestamp,
    ...event.text,
    text: events.map(({ text }) => (text !== undefined && "text" in text ? text.text : "")).join(""),
    continues,
    fromSessionId,
    toolCallId,
    failed,
    originalBytes,
  }
}

export const itemsIn = ({ sessionId, from, to, through }: Span): Read<ReadonlyArray<Item>> =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    const pieces = yield* sql<Piece>`
      SELECT createdOrder, events.*, body
      FROM transcript CROSS JOIN events USING (sequence) LEFT JOIN texts ON texts.sequence = events.textAt
      WHERE transcript.sessionId = ${sessionId} AND createdOrder BETWEEN ${from} AND ${to}
        AND transcript.sequence <= ${through}
      ORDER BY createdOrder, transcript.sequence`
    const byOrder = new Map<number, Array<Piece>>()
    for (const piece of pieces) {
      const siblings = byOrder.get(piece.createdOrder)
      if (siblings === undefined) byOrder.set(piece.createdOrder, [piece])
      else siblings.push(piece)
    }
    return Array.from(byOrder.values()).flatMap((group) => itemOf(group) ?? [])
  })

/** The items of the last reply in a span. There are several where a long reply continues in the next item. */
export const lastReplyIn = (span: Span): Read<Span | undefined> =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    const newestReply = (to: number, part: "any" | "opening"): Read<ReadonlyArray<{ createdOrder: number }>> => sql`
      SELECT createdOrder FROM transcript CROSS JOIN events USING (sequence)
      WHERE transcript.sessionId = ${span.sessionId} AND createdOrder BETWEEN ${span.from} AND ${to}
        AND transcript.sequence <= ${span.through} AND kind = 'assistant_message'
        AND (${part} = 'any' OR data ->> 'continues' IS NULL)
      ORDER BY createdOrder DESC LIMIT 1`
    const [last] = yield* newestReply(span.to, "any")
    if (last === undefined) return undefined
    const [opening] = yield* newestReply(last.createdOrder, "opening")
    return { ...span, from: (opening ?? last).createdOrder, to: last.createdOrder }
  })
