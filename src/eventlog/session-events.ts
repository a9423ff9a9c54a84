import type { Database } from "better-sqlite3"
import type { Event } from "../domain/events/index.ts"
import type { SessionId } from "../domain/ids.ts"
import { COLUMNS, decodeValues, type Values } from "./codec.ts"

/** What it takes to fold one session. */
export interface SessionEvents {
  /** A page of one session's events, without their text. */
  readonly ofSession: (sessionId: SessionId, after: number, through: number, limit: number) => ReadonlyArray<Event>
  /** The sequence of a session's last erasure, or 0. */
  readonly erasedAt: (sessionId: SessionId) => number
}

/** It only reads, so it also works on a log that no host serves. */
export const sessionEventsIn = (db: Database): SessionEvents => {
  const selectOfSession = db
    .prepare<[string, number, number, number], Values>(
      `SELECT ${COLUMNS} FROM events WHERE sessionId = ? AND sequence > ? AND sequence <= ? ORDER BY sequence LIMIT ?`,
    )
    .raw()
  const selectErasure = db
    .prepare<[string], number | null>(
      "SELECT max(sequence) FROM events INDEXED BY events_erasures WHERE type = 'session.erased' AND sessionId = ?",
    )
    .pluck()
  return {
    ofSession: (sessionId, after, through, limit) =>
      selectOfSession.all(sessionId, after, through, limit).map(decodeValues),
    erasedAt: (sessionId) => selectErasure.get(sessionId) ?? 0,
  }
}
