import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { LRUCache } from "lru-cache"
import { Refusal, refusal } from "../domain/refusal.ts"
import { evolve, initialSession, SESSION_STATE_VERSION, type Session } from "../domain/session.ts"
import { LogDatabase } from "../eventlog/database.ts"
import { EventLog } from "../eventlog/event-log.ts"
import { Writer } from "../eventlog/writer.ts"

const CACHED_SESSIONS = 1024

/** So many events, at most, are folded to get a session's state at any point of its life. */
const EVENTS_PER_CHECKPOINT = 512

export interface SessionStatesService {
  /** A session's state, now or as of a sequence. Throws a refusal if one of its events cannot be decoded. */
  readonly get: (sessionId: string, through?: number) => Session | undefined
  /** For work on many sessions, which one that cannot be read must not stop. */
  readonly getUnlessQuarantined: (sessionId: string) => Session | undefined
  /** Keeps the state that `eventCount` new events led to. Call it inside the transaction that appends them. */
  readonly put: (session: Session, eventCount: number) => void
  /** Drops the checkpoints of one session, or of all. Call it inside a transaction. */
  readonly forget: (sessionId?: string) => void
}

interface Folded {
  readonly session: Session
  readonly sinceCheckpoint: number
}

const quarantined = (sessionId: string, sequence: number): Refusal =>
  refusal(
    "session_quarantined",
    `Session ${sessionId} is quarantined, because event ${sequence} cannot be decoded. Other sessions are not affected. A newer Drover may read it, or see: drover doctor`,
  )

const make = Effect.gen(function* () {
  const [db, writer, log] = yield* Effect.all([LogDatabase, Writer, EventLog])
  db.exec(`CREATE TABLE IF NOT EXISTS session_checkpoints (
    sessionId TEXT, version INTEGER, sequence INTEGER, state TEXT NOT NULL, PRIMARY KEY (sessionId, version, sequence))`)
  const selectCheckpoint = db
    .prepare<[string, number], string>(
      `SELECT state FROM session_checkpoints WHERE sessionId = ? AND version = ${SESSION_STATE_VERSION} AND sequence <= ?
       ORDER BY sequence DESC LIMIT 1`,
    )
    .pluck()
  const insertCheckpoint = db.prepare(
    `INSERT OR REPLACE INTO session_checkpoints VALUES (?, ${SESSION_STATE_VERSION}, ?, ?)`,
  )

  const cache = new LRUCache<string, Folded>({ max: CACHED_SESSIONS })
  writer.join({ rolledBack: () => cache.clear() })

  const refold = (sessionId: string, through: number): Folded | undefined => {
    const checkpoint = selectCheckpoint.get(sessionId, through)
    let session: Session | undefined = checkpoint === undefined ? undefined : JSON.parse(checkpoint)
    // Whatever came before an erasure is void, even an event that cannot be decoded. An import may make the session anew.
    const erasedAt = log.erasedAt(sessionId)
    for (let sinceCheckpoint = 0, after = session?.sequence ?? erasedAt; ; ) {
      const events = log.ofSession(sessionId, after, through, EVENTS_PER_CHECKPOINT)
      for (const event of events) {
        after = event.sequence
        if (event.type === "session.purged") continue
        if (event.type === "session.created") session = initialSession(event)
        else if (event.type === "undecodable" || session === undefined) throw quarantined(sessionId, event.sequence)
        else session = evolve(session, event)
      }
      sinceCheckpoint += events.length
      if (events.length < EVENTS_PER_CHECKPOINT) return session && { session, sinceCheckpoint }
    }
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
      const sinceCheckpoint = (cache.peek(session.id)?.sinceCheckpoint ?? 0) + eventCount
      const isDue = sinceCheckpoint >= EVENTS_PER_CHECKPOINT
      if (isDue) insertCheckpoint.run(session.id, session.sequence, JSON.stringify(session))
      cache.set(session.id, { session, sinceCheckpoint: isDue ? 0 : sinceCheckpoint })
    },
    forget: (sessionId) => {
      if (sessionId === undefined) db.exec("DELETE FROM session_checkpoints")
      else db.prepare("DELETE FROM session_checkpoints WHERE sessionId = ?").run(sessionId)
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
