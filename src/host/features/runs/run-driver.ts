import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Queue from "effect/Queue"
import { isRevoked } from "../../../domain/decisions/starting.ts"
import type { EventOf } from "../../../domain/events/index.ts"
import type { InputId, SessionId } from "../../../domain/ids.ts"
import { inputOf } from "../../../domain/input.ts"
import { messageOf } from "../../../domain/refusal.ts"
import type { Ending } from "../../../domain/run.ts"
import { traitsOfRunner } from "../../../domain/runner-traits.ts"
import type { Session } from "../../../domain/session.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import { Authorities } from "../../core/authorities.ts"
import { Environments } from "../../core/environments.ts"
import { Outbox } from "../../core/outbox.ts"
import type { RunEnvironment } from "../../keeper/run-environment.ts"
import { RunFailure, runFailure } from "../../keeper/run-failure.ts"
import { type Readying, readyWorkspace, recordBaseline } from "../workspaces/readiness.ts"
import { AgentPool, type Lease } from "./agent-pool.ts"
import { loadPrompt } from "./prompts.ts"

/** How long an agent has to end its turn when asked. Ending its processes takes at most four seconds more. */
const POLITE_CANCEL_MS = 3000

/** What the log tells a run after it has started. */
export interface Mailbox {
  /** The ids of the inputs to steer with. */
  readonly steers: Queue.Queue<string>
  readonly stop: Deferred.Deferred<void>
}

export type DriverNeeds = AgentPool | Authorities | Outbox | Environments | Readying

const environmentOf = (session: Session, inputId: InputId): Effect.Effect<RunEnvironment, RunFailure, Environments> =>
  Effect.flatMap(Environments, (environments) =>
    Effect.try({
      try: () => environments.ofInput(inputId) ?? environments.ofSession(session),
      catch: (cause) => runFailure("environment_required", messageOf(cause)),
    }),
  )

/** Hands steers over one at a time, so that the agent gets them in the order that they were accepted. */
const relaySteers = (
  sessionId: SessionId,
  { steers }: Mailbox,
  { agent, place }: Lease,
): Effect.Effect<never, RunFailure, DriverNeeds> =>
  Effect.forever(
    Effect.gen(function* () {
      const inputId = yield* steers.take
      const run = (yield* SessionStates).get(sessionId)?.run
      const steer =
        run?.stopping === undefined ? run?.unreadSteers.find((unread) => unread.inputId === inputId) : undefined
      if (steer !== undefined && agent.steer !== undefined) yield* agent.steer(yield* loadPrompt(steer, place))
    }),
  )

const endingOf = (sessionId: SessionId, exit: Exit.Exit<"completed" | "cancelled", RunFailure>): Ending => {
  if (Exit.isSuccess(exit) && exit.value === "completed") return { outcome: "completed" }
  if (Exit.isSuccess(exit) || Cause.isInterruptedOnly(exit.cause))
    return { outcome: "cancelled", reason: "interrupted" }
  const cause = Cause.squash(exit.cause)
  const { code, message } = cause instanceof RunFailure ? cause : runFailure("internal_error", messageOf(cause))
  const wayOn =
    code === "not_resumable" || code === "workspace_unavailable"
      ? `\nGo on in a new session with: drover run AGENT TASK --from ${sessionId}`
      : ""
  return { outcome: "failed", error: { code, message: message + wayOn } }
}

/** Takes one run from its start to its end. Whatever happens, the end is reported, and only after the processes are settled. */
export const driveRun = Effect.fnUntraced(function* (
  session: Session,
  started: EventOf<"run.started">,
  mailbox: Mailbox,
): Effect.fn.Return<void, never, DriverNeeds> {
  const pool = yield* AgentPool
  const outbox = yield* Outbox
  const authorities = yield* Authorities
  const { runId, data } = started
  let working: Lease | undefined
  // The turn was cut from outside, so the agent may still be at work on it.
  let isBroken = false
  let endStrays: Effect.Effect<void> | undefined

  const work = yield* Effect.gen(function* () {
    const placed = yield* readyWorkspace(session)
    const environment = yield* environmentOf(session, data.inputId)
    const baseline = yield* Effect.fork(recordBaseline(placed, runId))
    const lease = yield* pool.acquire(placed, runId, environment)
    yield* Fiber.join(baseline)
    yield* lease.place.beforeRun ?? Effect.void
    // Where input is executed, a report stays in the transcript alone.
    const notes = traitsOfRunner[session.setup.runner].readsProse ? session.notes.slice(0, data.noteCount ?? 0) : []
    const toRead = notes.filter((note) => !isRevoked(note, authorities))
    const prompt = yield* loadPrompt(inputOf(started), lease.place, toRead)
    if (yield* Deferred.isDone(mailbox.stop)) return "cancelled" as const
    if (lease.agent.isIrreplaceable) endStrays = yield* lease.place.mark
    working = lease
    outbox.send(session.id, { type: "input.deliver", runId })
    const mishap = Effect.raceFirst(Effect.flip(lease.gone), relaySteers(session.id, mailbox, lease)).pipe(
      Effect.tapError(() => Effect.sync(() => (isBroken = true))),
    )
    // A turn that fails because the process died knows less than the pool does, which has its stderr.
    const turn = Effect.catchIf(
      lease.agent.turn(prompt),
      ({ code }) => code === "agent_exited",
      () => Effect.flip(lease.gone),
    )
    const ending = yield* Effect.either(Effect.raceFirst(turn, mishap))
    // What a failed turn changed comes home too. A broken place sees to that as it closes.
    if (!isBroken) yield* lease.place.afterRun ?? Effect.void
    return yield* ending
  }).pipe(Effect.fork)

  if (data.maxTimeMs !== undefined) {
    const expire = (): void => outbox.send(session.id, { type: "run.stop", runId, reason: "time_limit" })
    yield* Effect.fork(Effect.map(Effect.sleep(data.maxTimeMs), expire))
  }

  yield* Effect.raceFirst(Fiber.await(work), mailbox.stop)
  const isStopped = yield* Deferred.isDone(mailbox.stop)
  if (isStopped && working?.agent.cancel !== undefined) {
    yield* Effect.timeoutOption(
      Effect.zipRight(Effect.ignore(working.agent.cancel), Fiber.await(work)),
      POLITE_CANCEL_MS,
    )
  }
  const exit = yield* Fiber.interrupt(work)

  const isSound = Exit.isSuccess(exit) || (Cause.isFailure(exit.cause) && !isBroken)
  if (isSound && !isStopped) yield* pool.release(session.id)
  else if (isSound && endStrays !== undefined) yield* Effect.zipRight(endStrays, pool.release(session.id))
  else yield* pool.dismiss(session.id)
  outbox.send(session.id, { type: "run.end", runId, ending: endingOf(session.id, exit) })
})
