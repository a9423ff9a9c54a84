import type { Delegation } from "../delegation.ts"
import type { RunId } from "../ids.ts"
import { factsOf } from "../input.ts"
import type { Ending } from "../run.ts"
import { traitsOfRunner } from "../runner-traits.ts"
import type { PauseReason } from "../values.ts"
import type { Decision } from "./decision.ts"
import { liftNeedlessPause } from "./queueing.ts"
import { beginRun, nextFollowUp } from "./starting.ts"

/** It holds ids only. A Worker's own words would run under the parent's authority, so the parent has to fetch them. */
const wakeText = ({ session }: Decision, { delegationId, state, revision }: Delegation): string =>
  state === "ready_for_review"
    ? `Delegation ${delegationId} (Worker ${session.id}) is ready for review: submission ${revision}. Read it, then accept it or request a revision.`
    : `Delegation ${delegationId} (Worker ${session.id}) needs attention: its run did not complete. Read why, then message the Worker or cancel the delegation.`

const reasonNotToStart = ({ session, facts }: Decision, isAfterCrash: boolean): PauseReason | undefined => {
  if (isAfterCrash) return "host_lost"
  if (facts.draining) return "host_stopped"
  return session.run === undefined && session.lastOutcome === "cancelled" ? "run_cancelled" : undefined
}

const wokenParent = ({ session: { delegation }, verdict }: Decision): Decision | undefined =>
  delegation?.wake ? verdict.onOther(delegation.parentSessionId) : undefined

/** Takes back a wake that has not run, since what it says is no longer so, and would cost the parent a turn. */
export const withdrawWake = (worker: Decision): void => {
  const parent = wokenParent(worker)
  const stale = parent?.session.queue.entries.find(({ wakeOf }) => wakeOf === worker.session.delegation?.delegationId)
  if (parent === undefined || stale === undefined) return
  parent.record({ type: "input.withdrawn", runId: stale.runId, data: { inputId: stale.inputId } })
  liftNeedlessPause(parent)
}

/** Queues one follow-up on the parent, in the same commit as its cause. It is never refused, so each Worker may pass a limit by one. */
export const wakeParent = (worker: Decision, isAfterCrash = false): void => {
  const { delegation } = worker.session
  const parent = wokenParent(worker)
  if (delegation === undefined || parent === undefined) return
  withdrawWake(worker)
  const prose = wakeText(worker, delegation)
  // Where input is executed, only a comment does nothing.
  const text = traitsOfRunner[parent.session.setup.runner].readsProse ? prose : `# ${prose}`
  const runId = parent.facts.newId("run")
  const inputId = parent.facts.newId("input")
  const textAt = parent.record({ type: "input.accepted", runId, data: { inputId }, text: { text } })
  const data = { ...factsOf({ ...delegation, inputId, bytes: text.length }), wakeOf: delegation.delegationId }
  parent.record({ type: "input.queued", runId, textAt, data })

  const reason = reasonNotToStart(parent, isAfterCrash)
  if (reason !== undefined && parent.session.queue.pausedFor === undefined)
    parent.record({ type: "queue.paused", data: { reason } })
  const next = parent.session.run === undefined ? nextFollowUp(parent) : undefined
  if (next !== undefined) beginRun(parent, next.runId, next, { fromQueue: true })
}

/** What the end of a Worker's run means for its delegation. Call it before the next run is started. */
export const reviewEnding = (worker: Decision, runId: RunId, ending: Ending): void => {
  const { delegation, queue } = worker.session
  if (delegation === undefined) return
  const { delegationId, state, revision, feedbackInputId } = delegation
  const isAtWork = state === "working" || state === "revision_requested"
  if (ending.outcome === "completed") {
    const predatesFeedback = queue.entries.some(({ inputId }) => inputId === feedbackInputId)
    if (!(isAtWork || state === "needs_attention") || predatesFeedback) return
    worker.record({ type: "delegation.submitted", data: { delegationId, revision: revision + 1, replyOf: runId } })
    wakeParent(worker)
    return
  }
  const reason = ending.outcome === "failed" ? ending.error.code : ending.reason
  if (!isAtWork || (reason === "replaced" && !worker.facts.draining)) return
  worker.record({ type: "delegation.stalled", data: { delegationId, reason } })
  // Whoever stops a whole tree does not want its upper sessions started again.
  if (reason !== "ancestor_interrupted") wakeParent(worker, reason === "host_lost")
}
