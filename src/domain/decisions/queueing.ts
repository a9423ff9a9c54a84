import { isOwner, requireAllowedAgent } from "../authority.ts"
import { pickByPrefix } from "../ids.ts"
import type { FollowUp } from "../queue.ts"
import { refusal } from "../refusal.ts"
import type { Session } from "../session.ts"
import type { Decider, ResultOf } from "./command.ts"
import type { Decision } from "./decision.ts"
import { authorship, keepEnvironment, requireQueueRoom } from "./inputs.ts"
import { advanceQueue, hasHostDocker, hostDockerRefusal, requireEnvironment } from "./starting.ts"

const listAdvice = ({ id }: Session): string => `See: drover sessions queue list ${id}`

const requireRevision = (session: Session, expected: number | undefined): void => {
  const { revision } = session.queue
  if (expected === undefined || expected === revision) return
  throw refusal(
    "queue_revision_changed",
    `The queue is at revision ${revision}, not ${expected}. ${listAdvice(session)}`,
  )
}

const findFollowUp = ({ queue }: Session, prefix: string): FollowUp | undefined =>
  pickByPrefix(prefix, queue.entries, ({ inputId }) => inputId)

export const requireFollowUp = (session: Session, prefix: string): FollowUp => {
  const entry = findFollowUp(session, prefix)
  if (entry !== undefined) return entry
  throw refusal("follow_up_not_found", `The queue has no follow-up "${prefix}". ${listAdvice(session)}`)
}

/** A pause that the host made protects the entries, so it ends with the last of them. */
export const liftNeedlessPause = (decision: Decision): void => {
  const { entries, pausedFor } = decision.session.queue
  if (entries.length === 0 && pausedFor !== undefined && pausedFor !== "requested") {
    decision.record({ type: "queue.resumed", data: {} })
  }
}

const queueUpdated = ({ session: { queue } }: Decision): ResultOf<"queue-pause"> => ({
  effect: "queue-updated",
  queueState: queue.pausedFor === undefined ? "running" : "paused",
  queueRevision: queue.revision,
  followUpIds: queue.entries.map(({ inputId }) => inputId),
})

export const pause: Decider<"queue-pause"> = (decision, { queueRevision }) => {
  requireRevision(decision.session, queueRevision)
  if (decision.session.queue.pausedFor !== "requested") {
    decision.record({ type: "queue.paused", data: { reason: "requested" } })
  }
  return queueUpdated(decision)
}

export const resume: Decider<"queue-resume"> = (decision, { queueRevision, environment }) => {
  const { entries, pausedFor } = decision.session.queue
  requireRevision(decision.session, queueRevision)
  if (environment !== undefined) {
    if (entries.length > 0) requireEnvironment(decision)
    keepEnvironment(decision, environment)
    for (const { runId, inputId } of entries.filter(({ heldReason }) => heldReason === "environment_required")) {
      decision.record({ type: "input.released", runId, data: { inputId, adopted: false } })
    }
  }
  if (pausedFor !== undefined) decision.record({ type: "queue.resumed", data: {} })
  advanceQueue(decision)
  return queueUpdated(decision)
}

export const reorder: Decider<"queue-reorder"> = (decision, command) => {
  const { session } = decision
  const { entries } = session.queue
  requireRevision(session, command.queueRevision)
  const followUpIds = command.followUpIds.flatMap((prefix) => findFollowUp(session, prefix)?.inputId ?? [])
  if (command.followUpIds.length !== entries.length || new Set(followUpIds).size !== entries.length) {
    const message = `A new order must name each of the queue's ${entries.length} entries once. ${listAdvice(session)}`
    throw refusal("queue_order_mismatch", message)
  }
  decision.record({ type: "queue.reordered", data: { followUpIds } })
  return queueUpdated(decision)
}

export const edit: Decider<"queue-edit"> = (decision, { followUpId, message, queueRevision }) => {
  requireRevision(decision.session, queueRevision)
  const entry = requireFollowUp(decision.session, followUpId)
  requireAllowedAgent(decision.facts.caller, decision.session.setup.agent)
  if (!isOwner(decision.facts.caller) && hasHostDocker(decision, entry.inputId))
    throw hostDockerRefusal(decision, "edit a follow-up that is allowed to use it")
  requireQueueRoom(decision.session, 0, message.bytes - entry.bytes)
  decision.record({
    type: "input.edited",
    runId: entry.runId,
    data: { inputId: entry.inputId, bytes: message.bytes, ...authorship(decision, entry) },
    text: message.content,
  })
  return queueUpdated(decision)
}

export const withdraw: Decider<"queue-withdraw"> = (decision, { followUpIds, queueRevision }) => {
  requireRevision(decision.session, queueRevision)
  for (const { runId, inputId } of new Set(followUpIds.map((prefix) => requireFollowUp(decision.session, prefix)))) {
    decision.record({ type: "input.withdrawn", runId, data: { inputId } })
  }
  liftNeedlessPause(decision)
  return queueUpdated(decision)
}

export const adopt: Decider<"queue-adopt"> = (decision, { followUpIds, queueRevision, environment }) => {
  requireRevision(decision.session, queueRevision)
  const entries = new Set(followUpIds.map((prefix) => requireFollowUp(decision.session, prefix)))
  keepEnvironment(decision, environment)
  for (const { runId, inputId, heldReason } of entries) {
    if (heldReason === "profile_revoked")
      decision.record({ type: "input.released", runId, data: { inputId, adopted: true } })
  }
  advanceQueue(decision)
  return queueUpdated(decision)
}
