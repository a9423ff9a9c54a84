import { capped, isAbove, isInside } from "../authority.ts"
import { delegationIdOf } from "../delegation.ts"
import { formatBytes, limits } from "../limits.ts"
import { refusal } from "../refusal.ts"
import { effectiveMode, parentOf, type Session } from "../session.ts"
import type { SessionSetup } from "../values.ts"
import { requireActiveRun } from "./active-run.ts"
import type { CommandOf, Decider } from "./command.ts"
import { authorship, recordNote } from "./inputs.ts"
import { hostDockerRefusal, startNow } from "./starting.ts"
import { requestStop } from "./stopping.ts"

const requireNoMoreThanParent = ({ setup: parent }: Session, worker: SessionSetup): void => {
  if (parent.runtime !== "local" && worker.runtime !== parent.runtime) {
    throw refusal("worker_authority", `The parent runs in the ${parent.runtime} runtime, so its Workers must too.`)
  }
  const folders = [parent.workspace, ...parent.bindings]
  const further = worker.bindings.find(({ path }) => !folders.some((folder) => isInside(folder.path, path)))
  if (further !== undefined)
    throw refusal("worker_authority", `A Worker cannot have ${further.path}, which its parent does not have.`)
}

const briefingOf = ({ deliverables = [], acceptanceCriteria = [] }: CommandOf<"spawn">): string =>
  Object.entries({ "Deliver:": deliverables, "The result is accepted if:": acceptanceCriteria })
    .flatMap(([heading, lines]) => (lines.length === 0 ? [] : [heading, ...lines.map((line) => `- ${line}`)]))
    .join("\n")

export const spawn: Decider<"spawn"> = (parent, command) => {
  const { session, facts } = parent
  const run = requireActiveRun(session, command.expectedRunId)
  if (run.stopping !== undefined)
    throw refusal("run_changed", `Run ${run.runId} is stopping, and takes no more Workers.`)
  const { maxDepth } = facts.capacity
  if (session.setup.ancestors.length >= maxDepth) {
    throw refusal(
      "capacity_reached",
      `Workers are nested to the limit of ${maxDepth} levels (maxDepth in config.json).`,
    )
  }
  const ceiling = capped(effectiveMode(session), facts.caller.cap)
  if (command.authorization !== undefined && isAbove(command.authorization, ceiling)) {
    throw refusal(
      "authorization_above_cap",
      `A Worker cannot run under ${command.authorization}: its parent's run allows ${ceiling}.`,
    )
  }
  const worker = parent.verdict.create((id) => {
    const { data, text } = command.blueprint(id)
    requireNoMoreThanParent(session, data)
    return { data: { ...data, ceiling, authorization: capped(data.authorization, ceiling) }, text }
  })

  const briefing = briefingOf(command)
  if (briefing !== "") recordNote(worker, session.id, { text: briefing }, new TextEncoder().encode(briefing).length)
  // Whoever wrote the parent's input has a hand in the Worker's, so revoking them stops it too.
  const { authors, cap } = authorship(parent, run.input)
  const started = startNow(worker, command, run.input)
  const { deliverables, acceptanceCriteria, wake = false } = command
  const ids = { delegationId: delegationIdOf(worker.session.id), parentSessionId: session.id }
  const objectiveAt = worker.session.run?.input.textAt ?? 0
  worker.record({
    type: "delegation.created",
    data: { ...ids, objectiveAt, wake, authors, cap },
    text: { deliverables, acceptanceCriteria },
  })
  return {
    effect: "spawned-worker",
    sessionId: worker.session.id,
    ...started,
    ...ids,
    workingPath: worker.session.setup.workspace.path,
  }
}

export const interruptDescendants: Decider<"interrupt-descendants"> = (
  { session, facts, verdict },
  { expectedRunId },
) => {
  if (expectedRunId !== undefined) requireActiveRun(session, expectedRunId)
  const below = facts.activeRuns.filter(({ ancestors }) => ancestors.includes(session.id))
  for (const { sessionId } of below) {
    const worker = verdict.onOther(sessionId)
    if (worker?.session.run !== undefined) requestStop(worker, worker.session.run, "ancestor_interrupted")
  }
  return { effect: "interruption-requested", interruptedRunIds: below.map(({ runId }) => runId) }
}

export const report: Decider<"report"> = (source, { targetId = parentOf(source.session), message }) => {
  const target = targetId === undefined ? undefined : source.verdict.onOther(targetId)
  if (target === undefined)
    throw refusal("no_parent", `Session ${source.session.id} has no parent to report to. Name one with --target.`)
  if (target.session.setup.hostDocker && authorship(source).authors !== undefined)
    throw hostDockerRefusal(target, "have a hand in a report to it")
  const { notes } = target.session
  if (
    notes.length >= limits.unreadReports ||
    notes.reduce((sum, { bytes }) => sum + bytes, message.bytes) > limits.inputBytes
  ) {
    const limit = `${limits.unreadReports} unread reports or ${formatBytes(limits.inputBytes)}`
    throw refusal("queue_capacity_reached", `Session ${targetId} is at its limit of ${limit}. Its next run reads them.`)
  }
  recordNote(target, source.session.id, message.content, message.bytes)
  return { effect: "report-delivered", targetSessionId: target.session.id }
}
