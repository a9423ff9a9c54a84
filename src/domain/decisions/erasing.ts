import type { SessionId } from "../ids.ts"
import type { Verdict } from "./decision.ts"

/** A session as it was when it was found fit to erase. One that is quarantined has no revision. */
export interface Chosen {
  readonly sessionId: SessionId
  readonly revision: number | undefined
}

/** Erases a session and says so, unless it has been used since it was chosen. */
export const erase = (verdict: Verdict, { sessionId, revision }: Chosen): boolean => {
  if (verdict.facts.session(sessionId)?.revision !== revision) return false
  // No state follows an erasure, so the event is not folded into one.
  verdict.stamp(sessionId, { type: "session.erased", data: {} })
  return true
}

export const finishErasure = (verdict: Verdict, sessionId: SessionId): void => {
  verdict.stamp(sessionId, { type: "session.purged", data: {} })
}
