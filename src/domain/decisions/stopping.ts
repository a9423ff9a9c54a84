import { factsOf } from "../input.ts"
import { refusal } from "../refusal.ts"
import type { Ending, Run } from "../run.ts"
import type { PauseReason, RunError, StopReason } from "../values.ts"
import { requireActiveRun } from "./active-run.ts"
import type { Decider } from "./command.ts"
import type { Decision } from "./decision.ts"
import { acceptInput, newRunId } from "./inputs.ts"
import { cancelRequests } from "./requests.ts"
import { beginRun, holdRevoked, nextFollowUp, requireEnvironment } from "./starting.ts"
import { abandonUnreadSteers, returnUnreadSteers } from "./steering.ts"
import { reviewEnding } from "./waking.ts"

/** The first reason stands, except that anything stronger than a replacement calls the replacement off. */
export const requestStop = (decision: Decision, run: Run, reason: StopReason): void => {
  const overrides = run.stopping === "replaced" && reason !== "replaced" && reason !== "time_limit"
  if (run.stopping !== undefined && !overrides) return
  decision.record({ type: "run.stopping", runId: run.runId, data: { reason } })
  cancelRequests(decision)
}

export const interrupt: Decider<"interrupt"> = (decision, { expectedRunId }) => {
  const run = requireActiveRun(decision.session, expectedRunId)
  requestStop(decision, run, "interrupted")
  return { effect: "interruption-requested", runId: run.runId, inputId: run.input.inputId }
}

export const replace: Decider<"replace"> = (decision, command) => {
  const run = requireActiveRun(decision.session, command.expectedRunId)
  if (run.stopping !== undefined) {
    throw refusal(
      "run_changed",
      `Run ${run.runId} is already stopping. Wait for it with: drover wait ${run.runId} --run`,
    )
  }
  requireEnvironment(decision)
  const runId = newRunId(decision)
  const input = acceptInput(decision, runId, command)
  decision.record({ type: "input.replacing", runId, textAt: input.textAt, data: factsOf(input) })
  requestStop(decision, run, "replaced")
  return { effect: "replaced-run", interruptedRunId: run.runId, runId, inputId: input.inputId }
}

const timeLimitReached: RunError = { code: "time_limit_reached", message: "The run reached its --max-time." }
const hostLost: RunError = {
  code: "host_lost",
  message: "The process that kept this run's agent died. Its output is kept, but for the last second.",
}

/** A stop that was acknowledged wins over whatever the agent did meanwhile. */
const overruled = ({ stopping }: Run, told: Ending): Ending => {
  if (stopping === undefined) return told
  return stopping === "time_limit"
    ? { outcome: "failed", error: timeLimitReached }
    : { outcome: "cancelled", reason: stopping }
}

const recordEnding = (decision: Decision, { runId }: Run, ending: Ending, followed = false): void => {
  const lastOrder = decision.session.itemCount
  if (ending.outcome === "completed") decision.record({ type: "run.completed", runId, data: { lastOrder, followed } })
  else if (ending.outcome === "cancelled") {
    decision.record({ type: "run.cancelled", runId, data: { lastOrder, reason: ending.reason } })
  } else {
    const { code, message } = ending.error
    decision.record({ type: "run.failed", runId, data: { lastOrder, code }, text: { message } })
  }
  reviewEnding(decision, runId, ending)
}

/** Ends a run with nothing after it. A replacement and the queue wait until someone resumes them. */
const endAndPause = (decision: Decision, run: Run, ending: Ending, reason: PauseReason): void => {
  if (run.replacement !== undefined) {
    const { runId, textAt } = run.replacement
    decision.record({ type: "input.returned", runId, textAt, data: factsOf(run.replacement) })
  }
  holdRevoked(decision)
  const { entries, pausedFor } = decision.session.queue
  if (entries.length > 0 && pausedFor === undefined) decision.record({ type: "queue.paused", data: { reason } })
  recordEnding(decision, run, ending)
}

/** Such an input would run with another's variables, so it waits for someone to say that it may. */
const hasLostEnvironment = ({ facts, session }: Decision, { replacement }: Run): boolean =>
  [...session.queue.entries, replacement].some((input) => input !== undefined && facts.isEnvironmentLost(input.inputId))

export const endRun = (decision: Decision, run: Run, told: Ending): void => {
  const ending = overruled(run, told)
  cancelRequests(decision)
  if (!run.delivered) {
    const reason = ending.outcome === "failed" ? ending.error.code : "run_cancelled"
    decision.record({ type: "input.rejected", runId: run.runId, data: { inputId: run.input.inputId, reason } })
  }
  returnUnreadSteers(decision, run)
  if (decision.facts.draining) {
    endAndPause(decision, run, ending, "host_stopped")
  } else if (hasLostEnvironment(decision, run)) {
    endAndPause(decision, run, ending, "host_lost")
  } else if (run.stopping === "replaced" && run.replacement !== undefined) {
    recordEnding(decision, run, ending)
    beginRun(decision, run.replacement.runId, run.replacement)
  } else if (ending.outcome === "completed") {
    const next = nextFollowUp(decision)
    recordEnding(decision, run, ending, next !== undefined)
    if (next !== undefined) beginRun(decision, next.runId, next, { fromQueue: true })
  } else {
    endAndPause(decision, run, ending, ending.outcome === "failed" ? "run_failed" : "run_cancelled")
  }
}

/** Settles a run whose keeper is gone. */
export const endLostRun = (decision: Decision, run: Run): void => {
  cancelRequests(decision)
  if (!run.delivered) {
    decision.record({ type: "input.unconfirmed", runId: run.runId, data: { inputId: run.input.inputId } })
  }
  abandonUnreadSteers(decision, run)
  endAndPause(decision, run, { outcome: "failed", error: hostLost }, "host_lost")
}
