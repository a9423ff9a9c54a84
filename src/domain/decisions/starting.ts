import { capped, isAbove } from "../authority.ts"
import type { DataOf } from "../events/index.ts"
import type { InputId, RunId } from "../ids.ts"
import { itemIdOf } from "../ids.ts"
import { type Authorship, factsOf, type Input, jointly } from "../input.ts"
import type { RunSettings } from "../operations/control.ts"
import type { FollowUp } from "../queue.ts"
import type { Refusal } from "../refusal.ts"
import { refusal } from "../refusal.ts"
import { effectiveMode, parentOf } from "../session.ts"
import type { AuthorizationMode } from "../vocabulary.ts"
import type { Decider, ResultOf } from "./command.ts"
import type { Decision, Facts } from "./decision.ts"
import { acceptInput, type NewInput, newRunId, recordNote, requireQueueRoom } from "./inputs.ts"

const requireCapacity = ({ facts: { activeRuns, capacity }, session }: Decision): void => {
  const reached = (what: string, setting: keyof typeof capacity): Refusal =>
    refusal(
      "capacity_reached",
      `The limit of ${capacity[setting]} ${what} is reached (${setting} in config.json). Try again when one has ended.`,
    )
  if (activeRuns.length >= capacity.maxActiveRuns) throw reached("active runs", "maxActiveRuns")
  const parentId = parentOf(session)
  const siblings =
    parentId === undefined ? 0 : activeRuns.filter(({ ancestors }) => ancestors.at(-1) === parentId).length
  if (siblings >= capacity.maxWorkersPerParent) throw reached("running Workers for one parent", "maxWorkersPerParent")
}

export const requireWithinCap = ({ facts: { caller } }: Decision, mode: AuthorizationMode | undefined): void => {
  if (mode === undefined || !isAbove(mode, caller.cap)) return
  throw refusal("authorization_above_cap", `This needs the mode ${mode}, and this caller is capped at ${caller.cap}.`)
}

/** A Worker may have what its parent's run had when it was spawned, or what its parent has now. */
export const requireSettable = (decision: Decision, mode: AuthorizationMode | undefined): void => {
  requireWithinCap(decision, mode)
  const { session, facts } = decision
  if (mode === undefined || !isAbove(mode, session.setup.ceiling ?? "yolo")) return
  const parentId = parentOf(session)
  const parent = parentId && facts.session(parentId)
  if (parent !== undefined && !isAbove(mode, effectiveMode(parent))) return
  throw refusal(
    "authorization_above_cap",
    `A Worker cannot have more than its parent. Raise that first: drover sessions authorization set ${parentId} ${mode}`,
  )
}

/** A profile whose cap has been lowered since it wrote an input is held to the lower one. */
export const currentCap = ({ facts }: Decision, { authors = [], cap }: Authorship): AuthorizationMode | undefined =>
  authors.reduce((lowest, author) => capped(facts.capOf(author) ?? "deny-unapproved", lowest), cap)

export const isRevoked = ({ authors }: Authorship, { capOf }: Pick<Facts, "capOf">): boolean =>
  authors?.some((author) => capOf(author) === undefined) ?? false

export const holdRevoked = (decision: Decision): void => {
  for (const entry of decision.session.queue.entries) {
    if (entry.authors === undefined || entry.heldReason === "profile_revoked" || !isRevoked(entry, decision.facts))
      continue
    const { runId, inputId } = entry
    decision.record({ type: "input.held", runId, data: { inputId, reason: "profile_revoked" } })
  }
}

type RunOptions = Pick<DataOf<"run.started">, "fromQueue" | "authorization" | "maxTimeMs">

export const beginRun = (decision: Decision, runId: RunId, input: Input, options: RunOptions = {}): void => {
  const { notes } = decision.session
  // A report is read with the input, so its author has a hand in the run too. That of a revoked author is not read.
  const joint = jointly(input, ...notes.filter((note) => !isRevoked(note, decision.facts)))
  const { authors, cap } = jointly(joint, { cap: currentCap(decision, joint) })
  const item = {
    nodeId: itemIdOf(input.inputId),
    createdOrder: decision.session.itemCount + 1,
    kind: "user_message",
  } as const
  decision.record({
    type: "run.started",
    runId,
    textAt: input.textAt,
    data: { ...factsOf(input), authors, cap, noteCount: notes.length || undefined, ...item, ...options },
  })
}

/** The follow-up that may run next. Those that lack their environment are held on the way. */
export const nextFollowUp = (decision: Decision): FollowUp | undefined => {
  holdRevoked(decision)
  const { entries, pausedFor } = decision.session.queue
  if (pausedFor !== undefined || decision.facts.draining) return undefined
  for (const entry of entries) {
    if (entry.heldReason !== undefined) continue
    if (decision.facts.missingVariables(decision.session, entry.inputId).length === 0) return entry
    const { runId, inputId } = entry
    decision.record({ type: "input.held", runId, data: { inputId, reason: "environment_required" } })
  }
  return undefined
}

/** Lets an idle session take its next follow-up. */
export const advanceQueue = (decision: Decision): void => {
  const next = decision.session.run === undefined ? nextFollowUp(decision) : undefined
  if (next === undefined) return
  requireCapacity(decision)
  beginRun(decision, next.runId, next, { fromQueue: true })
}

/** Stands among the missing variables when an agent with `hostDocker` has not been allowed it. */
export const HOST_DOCKER_FLAG = "--allow-host-docker"

/** Whether the owner has let a queued input have the host's engine. */
export const hasHostDocker = ({ facts, session }: Decision, inputId: InputId): boolean =>
  session.setup.hostDocker === true && !facts.missingVariables(session, inputId).includes(HOST_DOCKER_FLAG)

/** A run with the host's engine controls the machine, so it takes no text but what the owner gave it. */
export const hostDockerRefusal = ({ session }: Decision, deed: string): Refusal =>
  refusal("owner_only", `The agent ${session.setup.agent} has the host's Docker, so only the owner can ${deed}.`)

const lacksEnvironment = ({ facts, session }: Decision): boolean => facts.missingVariables(session).length > 0

export const requireEnvironment = ({ facts, session }: Decision): void => {
  const missing = facts.missingVariables(session)
  if (missing.length === 0) return
  const way = missing.includes(HOST_DOCKER_FLAG)
    ? "The owner has to pass that flag for every run."
    : "Set it, or pass --env, --env-file or --connection."
  throw refusal("environment_required", `The agent ${session.setup.agent} needs ${missing.join(", ")}. ${way}`)
}

export const startNow = (
  decision: Decision,
  command: NewInput & RunSettings,
  onBehalfOf?: Authorship,
): { runId: RunId; inputId: InputId } => {
  const { thinking, authorization, maxTimeMs } = command
  requireSettable(decision, authorization)
  requireEnvironment(decision)
  requireCapacity(decision)
  if (thinking !== undefined && thinking !== decision.session.thinking) {
    decision.record({ type: "session.thinking_changed", data: { thinking } })
  }
  const runId = newRunId(decision)
  const input = acceptInput(decision, runId, command)
  beginRun(decision, runId, { ...input, ...jointly(input, onBehalfOf) }, { authorization, maxTimeMs })
  return { runId, inputId: input.inputId }
}

const enqueue = (decision: Decision, command: NewInput): ResultOf<"follow-up"> => {
  if (command.environment !== undefined) requireEnvironment(decision)
  requireQueueRoom(decision.session, 1, command.message.bytes)
  const runId = newRunId(decision)
  const input = acceptInput(decision, runId, command)
  decision.record({ type: "input.queued", runId, textAt: input.textAt, data: factsOf(input) })
  advanceQueue(decision)
  const { revision, pausedFor } = decision.session.queue
  return {
    effect: "queued-follow-up",
    runId,
    inputId: input.inputId,
    followUpId: input.inputId,
    queueRevision: revision,
    queueState: pausedFor === undefined ? "running" : "paused",
  }
}

const requireNoRunSettings = ({ thinking, authorization, maxTimeMs }: RunSettings): void => {
  const reason = "applies only to a message that starts a run, and this one would wait in the queue."
  if (thinking !== undefined) throw refusal("thinking_level_requires_idle_session", `--thinking ${reason}`)
  if (authorization !== undefined || maxTimeMs !== undefined) {
    const flag = authorization === undefined ? "--max-time" : "An authorization mode"
    throw refusal("run_authorization_override_requires_idle_session", `${flag} ${reason}`)
  }
}

export const launch: Decider<"launch"> = (decision, { handover, ...command }) => {
  if (handover !== undefined) recordNote(decision, handover.fromSessionId, { text: handover.text }, handover.bytes)
  return { effect: "launched-root", ...startNow(decision, command), leftOutItems: handover?.leftOutItems }
}

export const start: Decider<"start"> = (decision, command) => {
  const { id, run } = decision.session
  if (run !== undefined) {
    throw refusal(
      "session_not_idle",
      `Run ${run.runId} is still active. Wait for it with: drover wait ${id}, or use: drover send ${id} TASK --queue${decision.session.setup.steering ? " (or --steer)" : ""}`,
    )
  }
  return { effect: "started-run", ...startNow(decision, command) }
}

export const message: Decider<"message"> = (decision, command) => {
  if (decision.session.run === undefined && !lacksEnvironment(decision)) {
    return { effect: "started-run", ...startNow(decision, command) }
  }
  requireNoRunSettings(command)
  return enqueue(decision, command)
}

/** Unlike `message`, a follow-up respects a paused queue. */
export const followUp: Decider<"follow-up"> = (decision, command) =>
  decision.session.queue.pausedFor === undefined ? message(decision, command) : enqueue(decision, command)
