import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { LRUCache } from "lru-cache"
import type { SessionId } from "../domain/ids.ts"
import { Refusal, refusal } from "../domain/refusal.ts"
import { evolve, initialSession, SESSION_STATE_VERSION, type Session } from "../domain/session.ts"
import { LogDatabase } from "../eventlog/database.ts"
import { EventLog } from "../eventlog/event-log.ts"
import type { SessionEvents } from "../eventlog/session-events.ts"
import { Writer } from "../eventlog/writer.ts"

/** The table of stored states, and its name in `projections verify` and `rebuild`. */
export const SESSION_STATES = "session_states"

const CACHED_SESSIONS = 1024

/** So many events, at most, are folded to get a session's state at any point of its life. */
const EVENTS_PER_STORED_STATE = 512

export interface SessionStatesService {
  /** A session's state, now or as of a sequence. Throws a refusal if one of its events cannot be decoded. */
  readonly get: (sessionId: SessionId, through?: number) => Session | undefined
  /** For work on many sessions, which one that cannot be read must not stop. */
  readonly getUnlessQuarantined: (sessionId: SessionId) => Session | undefined
  /** Keeps the state that `eventCount` new events led to. Call it inside the transaction that appends them. */
  readonly put: (session: Session, eventCount: number) => void
  /** Drops the stored states of one session, or of all. Call it inside a transaction. */
  readonly forget: (sessionId?: SessionId) => void
}

export interface Folded {
  readonly session: Session
  readonly sinceStored: number
}

const quarantined = (sessionId: SessionId, sequence: number): Refusal =>
  refusal(
    "session_quarantined",
    `Session ${sessionId} is quarantined, because event ${sequence} cannot be decoded. Other sessions are not affected. A newer Drover may read it, or see: drover doctor`,
  )

/** Folds a session's events up to a sequence, from an earlier state or else from its start. Throws a refusal if it is quarantined. */
export const foldSession = (
  log: SessionEvents,
  sessionId: SessionId,
  earlier: Session | undefined,
  through: number,
): Folded | undefined => {
  let session = earlier
  // Whatever came before an erasure is void, even an event that cannot be decoded. An import may make the session anew.
  let after = earlier?.sequence ?? log.erasedAt(sessionId)
  for (let sinceStored = 0; ; ) {
    const events = log.ofSession(sessionId, after, through, EVENTS_PER_STORED_STATE)
    for (const event of events) {
      after = event.sequence
      if (event.type === "session.purged") continue
      if (event.type === "session.created") session = initialSession(event)
      else if (event.type === "undecodable" || session === undefined) throw quarantined(sessionId, event.sequence)
      else session = evolve(session, event)
    }
    sinceStored += events.length
    if (events.length < EVENTS_PER_STORED_STATE) return session && { session, sinceStored }
  }
}

const make = Effect.gen(function* () {
  const db = yield* LogDatabase
  const writer = yield* Writer
  const log = yield* EventLog
  db.exec(`CREATE TABLE IF NOT EXISTS ${SESSION_STATES} (
    sessionId TEXT, version INTEGER, sequence INTEGER, state TEXT NOT NULL, PRIMARY KEY (sessionId, version, sequence))`)
  const selectStored = db
    .prepare<[string, number], string>(
      `SELECT state FROM ${SESSION_STATES} WHERE sessionId = ? AND version = ${SESSION_STATE_VERSION} AND sequence <= ?
       ORDER BY sequence DESC LIMIT 1`,
    )
    .pluck()
  const insertStored = db.prepare(`INSERT OR REPLACE INTO ${SESSION_STATES} VALUES (?, ${SESSION_STATE_VERSION}, ?, ?)`)

  const cache = new LRUCache<string, Folded>({ max: CACHED_SESSIONS })
  writer.join({ rolledBack: () => cache.clear() })

  const refold = (sessionId: SessionId, through: number): Folded | undefined => {
    const stored = selectStored.get(sessionId, through)
    return foldSession(log, sessionId, stored === undefined ? undefined : JSON.parse(stored), through)
  }

  const get: SessionStatesService["get"] = (sessionId, through = Number.MAX_SAFE_INTEGER) => {
    const cached = cache.get(sessionId)?.session
    if (cached !== undefined && cached.sequence <= through) return cached
    const folded = refold(sessionId, through)
    if (folded !== undefined && through >= log.nextSequence() - 1) cache.set(sessionId, folded)
    return folded?.session
  }

  return SessionStates.of({
    get,
    getUnlessQuarantined: (sessionId) => {
      try {
        return get(sessionId)
      } catch (cause) {
        if (cause instanceof Refusal) return undefined
        throw cause
      }
    },
    put: (session, eventCount) => {
      const sinceStored = (cache.peek(session.id)?.sinceStored ?? 0) + eventCount
      const isDue = sinceStored >= EVENTS_PER_STORED_STATE
      if (isDue) insertStored.run(session.id, session.sequence, JSON.stringify(session))
      cache.set(session.id, { session, sinceStored: isDue ? 0 : sinceStored })
    },
    forget: (sessionId) => {
      if (sessionId === undefined) db.exec(`DELETE FROM ${SESSION_STATES}`)
      else db.prepare(`DELETE FROM ${SESSION_STATES} WHERE sessionId = ?`).run(sessionId)
      cache.clear()
    },
  })
})

/** The state that decisions use. It is folded from a session's own events, so it depends on no other projection. */
export class SessionStates extends Context.Tag("SessionStates")<SessionStates, SessionStatesService>() {
  static readonly layer: Layer.Layer<SessionStates, never, LogDatabase | Writer | EventLog> = Layer.effect(
    SessionStates,
    make,
  )
}
