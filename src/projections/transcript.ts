import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import type { Event } from "../domain/events/index.ts"
import type { RunId, SessionId } from "../domain/ids.ts"
import type { Item } from "../domain/operations/views.ts"
import type { Steps } from "../domain/steps.ts"
import { type ItemKind, roleOfItemKind } from "../domain/vocabulary.ts"
import { decodeEvent } from "../eventlog/codec.ts"
import { Prepare, type Read } from "../eventlog/reader.ts"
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
  readonly sessionId: SessionId
  readonly from: number
  readonly to: number
  readonly through: number
}

type Piece = readonly [
  createdOrder: number,
  bytes: number | null,
  timestamp: number,
  type: string,
  version: number,
  runId: RunId | null,
  data: string,
  body: string | null,
]

const decodePiece = ([, , timestamp, type, version, runId, data, body]: Piece): Event =>
  decodeEvent({ sequence: 0, timestamp, type, version, caller: "", sessionId: null, runId, textAt: null, data, body })

const itemOf = (pieces: ReadonlyArray<Piece>): Item | undefined => {
  const events = pieces.map(decodePiece)
  const [event] = events
  if (event === undefined || !("createdOrder" in event.data)) return undefined
  // Only the fields that an item has are taken from whichever event began it.
  const data: Partial<Item> & { kind?: ItemKind | undefined } = event.data
  const { nodeId, createdOrder = 0, kind = "system" } = data
  if (nodeId === undefined) return undefined
  const { attachments, tool, arguments: given }: Partial<Item> = event.text ?? {}
  return {
    nodeId,
    runId: event.runId,
    createdOrder,
    role: roleOfItemKind[kind],
    kind,
    timestampMs: event.timestamp,
    text: events.map(({ text }) => (text !== undefined && "text" in text ? text.text : "")).join(""),
    attachments,
    tool,
    arguments: given,
    continues: data.continues,
    fromSessionId: data.fromSessionId,
    toolCallId: data.toolCallId,
    failed: data.failed,
    originalBytes: data.originalBytes,
  }
}

const selectPieces = (direction: "ASC" | "DESC"): string => `
  SELECT createdOrder, octet_length(body), timestamp, type, version, runId, data, body
  FROM transcript CROSS JOIN events USING (sequence) LEFT JOIN texts ON texts.sequence = events.textAt
  WHERE transcript.sessionId = ? AND createdOrder BETWEEN ? AND ? AND transcript.sequence <= ?
  ORDER BY createdOrder ${direction}, transcript.sequence ${direction}`

const piecesFrom = { oldest: selectPieces("ASC"), newest: selectPieces("DESC") }

/** As many of a span's items as a byte budget allows, and always one. They are taken from one end and given in order. */
export const itemsIn = (
  { sessionId, from, to, through }: Span,
  budgetBytes: number,
  end: "oldest" | "newest" = "oldest",
): Read<ReadonlyArray<Item>> =>
  Effect.map(Prepare, (prepare) => {
    const groups: Array<Array<Piece>> = []
    let spent = 0
    for (const piece of prepare<Piece>(piecesFrom[end]).raw().iterate(sessionId, from, to, through)) {
      const open = groups.at(-1)
      if (open?.[0]?.[0] === piece[0]) open.push(piece)
      else groups.push([piece])
      spent += piece[1] ?? 0
      if (spent <= budgetBytes || groups.length === 1) continue
      groups.pop()
      break
    }
    const inOrder = end === "oldest" ? groups : groups.reverse().map((pieces) => pieces.reverse())
    return inOrder.map(itemOf).filter((item) => item !== undefined)
  })

/** The items of the last reply in a span. There are several where a long reply continues in the next item. */
export const lastReplyIn = Effect.fnUntraced(function* (span: Span): Steps<Read<Span | undefined>> {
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
