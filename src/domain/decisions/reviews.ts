import { type Delegation, isOpen } from "../delegation.ts"
import { refusal } from "../refusal.ts"
import type { DelegationState } from "../vocabulary.ts"
import type { Decider, ResultOf } from "./command.ts"
import type { Decision } from "./decision.ts"
import type { NewInput } from "./inputs.ts"
import { requestMerge, requireReviewer } from "./merging.ts"
import { followUp } from "./starting.ts"
import { requestStop } from "./stopping.ts"
import { wakeParent, withdrawWake } from "./waking.ts"
import { requireNoMerge } from "./worktrees.ts"

const requireDelegation = (
  { session }: Decision,
  isAllowed: (state: DelegationState) => boolean,
  revision?: number,
): Delegation => {
  const { delegation } = session
  if (delegation === undefined)
    throw refusal("delegation_not_found", `Session ${session.id} is not a Worker. See: drover delegations list`)
  const advice = `See: drover delegations read ${delegation.delegationId}`
  requireNoMerge(session)
  if (!isAllowed(delegation.state))
    throw refusal(
      "delegation_state_changed",
      `That cannot be done while the delegation is ${delegation.state}. ${advice}`,
    )
  if (revision === undefined || revision === delegation.revision) return delegation
  throw refusal(
    "submission_revision_changed",
    `The latest submission is ${delegation.revision}, not ${revision}. ${advice}`,
  )
}

const updated = ({ session }: Decision): ResultOf<"delegations-cancel"> => {
  const { delegationId, state, revision } = session.delegation as Delegation
  return { effect: "delegation-updated", delegationId, state, latestSubmissionRevision: revision }
}

const isReady = (state: DelegationState): boolean => state === "ready_for_review"

export const submit: Decider<"delegations-submit"> = (decision, { message }) => {
  const { sessionId = decision.session.id } = decision.facts.caller
  if (sessionId !== decision.session.id)
    throw refusal("worker_authority", "Only the Worker itself can submit its result.")
  const { delegationId, revision } = requireDelegation(decision, (state) => isOpen({ state }) && !isReady(state))
  decision.record({
    type: "delegation.submitted",
    data: { delegationId, revision: revision + 1 },
    text: message.content,
  })
  wakeParent(decision)
  return updated(decision)
}

export const accept: Decider<"delegations-accept"> = (decision, { revision, plan }) => {
  requireReviewer(decision)
  const { delegationId } = requireDelegation(decision, isReady, revision)
  if (plan === undefined) {
    decision.record({ type: "delegation.accepted", data: { delegationId, revision } })
    withdrawWake(decision)
    return updated(decision)
  }
  requestMerge(decision, plan, revision)
  return { ...updated(decision), state: "accepted" }
}

const sendFeedback = (
  decision: Decision,
  type: "delegation.revision_requested" | "delegation.reopened",
  { delegationId, revision }: Delegation,
  feedback: NewInput,
): ResultOf<"delegations-reopen"> => {
  const { runId, inputId } = followUp(decision, { ...feedback, sessionId: decision.session.id })
  const { run, queue } = decision.session
  const textAt = [run?.input, ...queue.entries].find((input) => input?.inputId === inputId)?.textAt
  decision.record({ type, textAt, data: { delegationId, revision, inputId } })
  withdrawWake(decision)
  return { ...updated(decision), runId, inputId }
}

export const requestRevision: Decider<"delegations-request-revision"> = (decision, command) => {
  requireReviewer(decision)
  return sendFeedback(
    decision,
    "delegation.revision_requested",
    requireDelegation(decision, isReady, command.revision),
    command,
  )
}

export const reopen: Decider<"delegations-reopen"> = (decision, command) => {
  requireReviewer(decision)
  return sendFeedback(
    decision,
    "delegation.reopened",
    requireDelegation(decision, (state) => state === "accepted"),
    command,
  )
}

export const cancel: Decider<"delegations-cancel"> = (decision) => {
  requireReviewer(decision)
  const { delegationId } = requireDelegation(decision, (state) => isOpen({ state }))
  decision.record({ type: "delegation.cancelled", data: { delegationId } })
  withdrawWake(decision)
  if (decision.session.run !== undefined) requestStop(decision, decision.session.run, "interrupted")
  return updated(decision)
}
