import { itemIdOf } from "../ids.ts"
import { jointly } from "../input.ts"
import { refusal } from "../refusal.ts"
import type { Decider } from "./command.ts"
import type { Decision } from "./decision.ts"
import { currentCap } from "./starting.ts"

// What goes on after a run has ended: the jobs that it left, and the turns that its agent takes unprompted.

const OWN_TURN = "The agent went on by itself."

/** The agent is at work already, so no limit on runs refuses this. An active run takes the turn in instead. */
export const openOwnRun = (decision: Decision): void => {
  const { session, facts } = decision
  if (session.run !== undefined || facts.draining) return
  const runId = facts.newId("run")
  const inputId = facts.newId("input")
  const textAt = decision.record({ type: "input.accepted", runId, data: { inputId }, text: { text: OWN_TURN } })
  const cause = jointly(session.lastAuthorship)
  const authorship = jointly(cause, { cap: currentCap(decision, cause) })
  const item = { nodeId: itemIdOf(inputId), createdOrder: session.itemCount + 1, kind: "system" } as const
  const data = { inputId, bytes: OWN_TURN.length, ...authorship, ...item, unprompted: true } as const
  decision.record({ type: "run.started", runId, textAt, data })
}

export const updateJobs = (
  decision: Decision,
  running: ReadonlyArray<string>,
  stopped: ReadonlyArray<string>,
): void => {
  if (stopped.length > 0)
    decision.record({ type: "jobs.ended", data: { reason: "stopped" }, text: { commands: stopped } })
  if (running.length > 0)
    decision.record({ type: "jobs.running", data: { count: running.length }, text: { commands: running } })
  else forgetJobs(decision, "finished")
}

export const forgetJobs = (decision: Decision, reason: "finished" | "host_lost"): void => {
  if (decision.session.jobs !== undefined)
    decision.record({ type: "jobs.ended", data: { reason }, text: { commands: [] } })
}

export const stopJobs: Decider<"stop-jobs"> = (decision) => {
  const { id, run, jobs } = decision.session
  if (run !== undefined)
    throw refusal("session_not_idle", `Run ${run.runId} is active. End it and the jobs with: drover kill ${id}`)
  if (jobs === undefined)
    throw refusal(
      "turn_idle",
      `Session ${id} has no active run and no jobs. See how its last run ended with: drover wait ${id}`,
    )
  decision.record({ type: "jobs.stopping", data: {} })
  return { effect: "jobs-stopping", jobCount: jobs.count }
}
