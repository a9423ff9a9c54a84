import { isDeepStrictEqual } from "node:util"
import type { Database } from "better-sqlite3"
import * as Either from "effect/Either"
import type { SessionId } from "../domain/ids.ts"
import type { Difference } from "../domain/operations/administration.ts"
import { Refusal } from "../domain/refusal.ts"
import { SESSION_STATE_VERSION, type Session } from "../domain/session.ts"
import { sessionEventsIn } from "../eventlog/session-events.ts"
import { type Folded, foldSession, SESSION_STATES } from "./session-states.ts"

interface Row {
  readonly sessionId: SessionId
  readonly sequence: number
  readonly state: string
}

const problemWith = ({ sequence, state }: Row, session: Session | undefined): string | undefined => {
  if (session?.sequence !== sequence) return "is not in the log"
  const stored = Either.getOrUndefined(Either.try(() => JSON.parse(state)))
  const folded = JSON.parse(JSON.stringify(session))
  const fields = Object.keys({ ...folded, ...stored }).filter(
    (field) => !isDeepStrictEqual(stored?.[field], folded[field]),
  )
  return fields.length > 0 ? `differs in ${fields.join(", ")}` : undefined
}

/**
 * Makes the step that compares the next stored state with a fold of the log alone. It returns true at the end.
 * The log may move between steps.
 */
export const sessionStateAudit = (db: Database, found: (difference: Difference) => void): (() => boolean) => {
  const events = sessionEventsIn(db)
  const selectNext = db.prepare<[string, number], Row>(
    `SELECT sessionId, sequence, state FROM ${SESSION_STATES}
     WHERE (sessionId, version, sequence) > (?, ${SESSION_STATE_VERSION}, ?) AND version = ${SESSION_STATE_VERSION}
     ORDER BY sessionId, version, sequence LIMIT 1`,
  )
  let last: Row | undefined
  let folded: Folded | undefined
  return () => {
    const row = selectNext.get(last?.sessionId ?? "", last?.sequence ?? 0)
    if (row === undefined) return true
    last = row
    const { sessionId, sequence } = row
    const earlier = folded?.session
    const goesOn = earlier?.id === sessionId && earlier.sequence > events.erasedAt(sessionId)
    try {
      folded = foldSession(events, sessionId, goesOn ? earlier : undefined, sequence)
    } catch (cause) {
      // An event that cannot be decoded leaves nothing to compare with, and is a finding of its own.
      if (cause instanceof Refusal) return false
      throw cause
    }
    const problem = problemWith(row, folded?.session)
    if (problem !== undefined)
      found({ projection: SESSION_STATES, row: `sessionId=${sessionId} sequence=${sequence}`, problem })
    return false
  }
}
