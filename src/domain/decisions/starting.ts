import { capped, isAbove } from "../authority.ts"
import type { DataOf } from "../events.ts"
import { factsOf, type Input } from "../input.ts"
import type { RunSettings } from "../operations/control.ts"
import type { FollowUp } from "../queue.ts"
import { refusal } from "../refusal.ts"
import type { AuthorizationMode } from "../vocabulary.ts"
import type { Decider, ResultOf } from "./command.ts"
import type { Decision } from "./decision.ts"
import { acceptInput, type NewInput, newRunId, requireQueueRoom } from "./inputs.ts"

export const requireCapacity = ({ facts }: Decision): void => {
  if (facts.activeRuns < facts.maxActiveRuns) return
  throw refusal(
    "capacity_reached",
    `The host is at its limit of ${facts.maxActiveRuns} active runs (maxActiveRuns in config.json). Try again when one has ended.`,
  )
}

export const requireWithinCap = ({ facts: { caller } }: Decision, mode: AuthorizationMode | undefined): void => {
  if (mode === undefined || !isAbove(mode, caller.cap)) return
  throw refusal("authorization_above_cap", `This needs the mode ${mode}, and this caller is capped at ${caller.cap}.`)
}

/** A profile whose cap has been lowered since it wrote an input is held to the lower one. */
export const currentCap = ({ facts }: Decision, { authors = [], cap }: Input): AuthorizationMode | undefined =>
  authors.reduce((lowest, author) => capped(facts.capOf(author) ?? "deny-unapproved", lowest), cap)

export const holdRevoked = (decision: Decision): void => {
  for (const { runId, inputId, authors, heldReason } of decision.session.queue.entries) {
    if (heldReason === "profile_revoked" || !authors?.some((author) => decision.facts.capOf(author) === undefined))
      continue
    decision.record({ type: "input.held", runId, data: { inputId, reason: "profile_revoked" } })
  }
}

type RunOptions = Pick<DataOf<"run.started">, "fromQueue" | "authorization" | "maxTimeMs">

export const beginRun = (decision: Decision, runId: string, input: Input, options: RunOptions = {}): void => {
  const item = { nodeId: input.inputId, createdOrder: decision.session.itemCount + 1, kind: "user_message" } as const
  decision.record({
    type: "run.started",
    runId,
    textAt: input.textAt,
    data: { ...factsOf(input), cap: currentCap(decision, input), ...item, ...options },
  })
}

/** The follow-up that may run next. Those that lack their environment are held on the way. */
export const nextFollowUp = (decision: Decision): FollowUp | undefined => {
  holdRevoked(decision)
  const { entries, pausedFor } = decision.session.queue
  if (pausedFor !== undefined || decision.facts.draining) return undefined
  for (const entry of entries) {
    if (entry.heldReason !== undefined) continue
    if (decision.facts.missingVariables(entry.inputId).length === 0) return entry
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

const lacksEnvironment = ({ facts }: Decision): boolean => facts.missingVariables().length > 0

export const requireEnvironment = ({ facts, session }: Decision): void => {
  const missing = facts.missingVariables()
  if (missing.length === 0) return
  throw refusal(
    "environment_required",
    `The agent ${session.setup.agent} needs ${missing.join(", ")}. Set it, or pass --env, --env-file or --connection.`,
  )
}

const startNow = (decision: Decision, command: NewInput & RunSettings): { runId: string; inputId: string } => {
  const { thinking, authorization, maxTimeMs } = command
  requireWithinCap(decision, authorization)
  requireEnvironment(decision)
  requireCapacity(decision)
  if (thinking !== undefined && thinking !== decision.session.thinking) {
    decision.record({ type: "session.thinking_changed", data: { thinking } })
  }
  const runId = newRunId(decision)
  const input = acceptInput(decision, runId, command)
  beginRun(decision, runId, input, { authorization, maxTimeMs })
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

export const launch: Decider<"launch"> = (decision, command) => ({
  effect: "launched-root",
  ...startNow(decision, command),
})

export const start: Decider<"start"> = (decision, command) => {
  const { id, run } = decision.session
  if (run !== undefined) {
    throw refusal(
      "session_not_idle",
      `Run ${run.runId} is still active. Wait for it with: drover wait ${id}, or use: drover send ${id} --queue (or --steer)`,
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
