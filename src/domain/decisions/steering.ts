import { isAbove, isOwner } from "../authority.ts"
import type { InputId } from "../ids.ts"
import { itemIdOf } from "../ids.ts"
import { factsOf } from "../input.ts"
import { limits } from "../limits.ts"
import type { SteerReceipt } from "../operations/control.ts"
import { refusal } from "../refusal.ts"
import type { Run, Steer } from "../run.ts"
import { effectiveMode } from "../session.ts"
import type { AuthorizationMode } from "../vocabulary.ts"
import { requireActiveRun } from "./active-run.ts"
import type { Decider } from "./command.ts"
import type { Decision } from "./decision.ts"
import { acceptInput, authorship, requireQueueRoom } from "./inputs.ts"
import { liftNeedlessPause, requireFollowUp } from "./queueing.ts"
import { enforceCaps } from "./requests.ts"
import { currentCap, HOST_DOCKER_FLAG, hasHostDocker, hostDockerRefusal, requireWithinCap } from "./starting.ts"

const requireSteerableRun = (decision: Decision, expectedRunId: string | undefined): Run => {
  const { session } = decision
  const run = requireActiveRun(session, expectedRunId)
  const instead = `Queue the message instead: drover send ${session.id} TASK --queue`
  if (!session.setup.steering) {
    throw refusal("steering_unsupported", `The ${session.setup.runner} runner cannot steer a run. ${instead}`)
  }
  if (session.setup.hostDocker && !isOwner(decision.facts.caller)) throw hostDockerRefusal(decision, "steer it")
  if (run.stopping !== undefined) throw refusal("run_changed", `Run ${run.runId} is stopping. ${instead}`)
  if (run.unreadSteers.length >= limits.unreadSteers) {
    const message = `The run is at its limit of ${limits.unreadSteers} unread steers. ${instead}`
    throw refusal("steering_capacity_reached", message)
  }
  requireWithinCap(decision, effectiveMode(session))
  return run
}

const requireAuthorsCap = ({ session }: Decision, cap: AuthorizationMode | undefined): void => {
  const mode = effectiveMode(session)
  if (cap === undefined || !isAbove(mode, cap)) return
  throw refusal("authorization_above_cap", `The run's mode is ${mode}, and this message's author is capped at ${cap}.`)
}

const requireLeaveForHostDocker = (decision: Decision, inputId: InputId): void => {
  const { id, setup } = decision.session
  if (!setup.hostDocker || hasHostDocker(decision, inputId)) return
  throw refusal(
    "environment_required",
    `The run has the host's Docker, and this follow-up was not allowed it. Allow it with: drover sessions queue resume ${id} ${HOST_DOCKER_FLAG}`,
  )
}

/** The receipt as it will stand if the agent takes the steer. It is pending until then. */
const pendingReceipt = (decision: Decision, durableTextSha256: string): SteerReceipt => {
  decision.verdict.pending = true
  return { delivery: "queued", durableTextSha256, minimumCreatedOrder: decision.session.itemCount + 1 }
}

export const steer: Decider<"steer"> = (decision, command) => {
  const { runId } = requireSteerableRun(decision, command.expectedRunId)
  requireAuthorsCap(decision, currentCap(decision, authorship(decision)))
  requireQueueRoom(decision.session, 1, command.message.bytes)
  const input = acceptInput(decision, runId, command)
  const { idempotencyKey } = decision.facts
  decision.record({ type: "input.steered", runId, textAt: input.textAt, data: { ...factsOf(input), idempotencyKey } })
  enforceCaps(decision)
  const receipt = pendingReceipt(decision, command.message.sha256)
  return { effect: "steered-run", runId, inputId: input.inputId, receipt }
}

export const promote: Decider<"promote"> = (decision, { followUpId, expectedRunId }) => {
  const { runId } = requireSteerableRun(decision, expectedRunId)
  const entry = requireFollowUp(decision.session, followUpId)
  const { inputId, textAt, runId: queuedRunId } = entry
  if (entry.heldReason === "profile_revoked") {
    throw refusal(
      "profile_revoked",
      `This follow-up is held. The owner can take it over: drover sessions queue adopt ${decision.session.id} ${inputId}`,
    )
  }
  requireAuthorsCap(decision, currentCap(decision, entry))
  requireLeaveForHostDocker(decision, inputId)
  const { idempotencyKey, textDigest } = decision.facts
  decision.record({ type: "input.promoted", runId, data: { inputId, queuedRunId, idempotencyKey } })
  enforceCaps(decision)
  liftNeedlessPause(decision)
  const receipt = pendingReceipt(decision, textDigest(textAt))
  return { effect: "promoted-follow-up", runId, inputId, queueRevision: decision.session.queue.revision, receipt }
}

const settleReceipt = (decision: Decision, unread: Steer, receipt?: SteerReceipt): void => {
  if (!unread.taken) decision.verdict.settlements.push({ ...unread.receipt, changes: receipt && { receipt } })
}

/** How far a steer has come: the agent has it, has put it before its model, or has consumed it without a message. */
export type SteerProgress = "taken" | "read" | "handled"

export const recordSteerProgress = (decision: Decision, run: Run, inputId: InputId, progress: SteerProgress): void => {
  const { runId } = run
  const unread = run.unreadSteers.find((candidate) => candidate.inputId === inputId)
  if (unread === undefined) return
  settleReceipt(decision, unread, progress === "handled" ? { delivery: "handled" } : undefined)
  if (progress === "read") {
    const item = {
      nodeId: itemIdOf(inputId),
      createdOrder: decision.session.itemCount + 1,
      kind: "user_message",
    } as const
    decision.record({ type: "input.delivered", runId, textAt: unread.textAt, data: { inputId, ...item } })
  } else if (progress === "handled") {
    decision.record({ type: "input.delivered", runId, data: { inputId } })
  } else if (!unread.taken) {
    decision.record({ type: "input.taken", runId, data: { inputId } })
  }
}

/** Puts the steers that the agent never read at the front of the queue, in the order that they were sent. */
export const returnUnreadSteers = (decision: Decision, run: Run): void => {
  for (const unread of run.unreadSteers.toReversed()) {
    const { runId, returnedSteer } = unread.promoted ?? {
      runId: decision.facts.newId("run"),
      returnedSteer: { runId: run.runId, idempotencyKey: unread.receipt.key },
    }
    settleReceipt(decision, unread)
    decision.record({
      type: "input.returned",
      runId,
      textAt: unread.textAt,
      data: { ...factsOf(unread), returnedSteer },
    })
  }
}

/** After a crash nobody knows whether the agent read them, so they are never sent again. */
export const abandonUnreadSteers = (decision: Decision, { runId, unreadSteers }: Run): void => {
  for (const unread of unreadSteers) {
    settleReceipt(decision, unread, { delivery: "unavailable" })
    decision.record({ type: "input.unconfirmed", runId, data: { inputId: unread.inputId } })
  }
}
