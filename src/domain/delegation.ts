import type { Event } from "./events/index.ts"
import type { DelegationId, InputId, SessionId } from "./ids.ts"
import type { Input } from "./input.ts"
import type { DelegationState } from "./vocabulary.ts"

/** The task that a Worker was given. It is part of the Worker's own state. */
export interface Delegation extends Pick<Input, "authors" | "cap"> {
  readonly delegationId: DelegationId
  readonly parentSessionId: SessionId
  readonly state: DelegationState
  readonly wake: boolean
  /** The number of the latest submission, and 0 before the first. */
  readonly revision: number
  /** The follow-up with the last feedback. No reply from before it has run counts as a submission. */
  readonly feedbackInputId?: InputId | undefined
}

// A Worker has one delegation, so they share the random part of their ids.
export const delegationIdOf = (workerId: SessionId): DelegationId => workerId.replace(/^dr/, "dl") as DelegationId

/** What names the Worker, for an id or a prefix that names its delegation. */
export const workerPrefixOf = (prefix: string): string => prefix.replace(/^dl/, "dr")

/** The state that each event of a delegation leaves it in. */
export const stateAfter: Readonly<Record<string, DelegationState>> = {
  "delegation.created": "working",
  "delegation.submitted": "ready_for_review",
  "delegation.stalled": "needs_attention",
  "delegation.revision_requested": "revision_requested",
  "delegation.accepted": "accepted",
  "delegation.reopened": "revision_requested",
  "delegation.cancelled": "cancelled",
}

export const isOpen = ({ state }: Pick<Delegation, "state">): boolean => state !== "accepted" && state !== "cancelled"

export const evolveDelegation = (delegation: Delegation | undefined, event: Event): Delegation | undefined => {
  const state = stateAfter[event.type]
  if (state === undefined) return delegation
  if (event.type === "delegation.created") return { ...event.data, state, revision: 0 }
  if (delegation === undefined) return undefined
  if (event.type === "delegation.submitted") return { ...delegation, state, revision: event.data.revision }
  const isFeedback = event.type === "delegation.revision_requested" || event.type === "delegation.reopened"
  return { ...delegation, state, ...(isFeedback && { feedbackInputId: event.data.inputId }) }
}
