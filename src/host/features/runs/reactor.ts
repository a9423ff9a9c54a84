import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import * as FiberSet from "effect/FiberSet"
import * as Queue from "effect/Queue"
import type { Scope } from "effect/Scope"
import type { Event, EventOf } from "../../../domain/events/index.ts"
import { isAgentOutput } from "../../../domain/events/traits.ts"
import type { InputId, RunId, SessionId } from "../../../domain/ids.ts"
import type { Refusal } from "../../../domain/refusal.ts"
import { isRunEnd } from "../../../domain/run.ts"
import type { Session } from "../../../domain/session.ts"
import { LogDatabase } from "../../../eventlog/database.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import { sessionsWithUnsettled } from "../../../projections/unsettled.ts"
import { Outbox } from "../../core/outbox.ts"
import { Pipeline } from "../../core/pipeline.ts"
import { Keepers, type Kept } from "./keepers.ts"
import { type Driving, driveRun, type Tidings } from "./run-driver.ts"

/** Fails a run that neither a host nor a keeper carried on. No input is sent again. */
const lose = Effect.fnUntraced(function* (
  sessionId: SessionId,
  runId: RunId,
): Effect.fn.Return<void, Refusal, Pipeline> {
  yield* (yield* Pipeline).post(sessionId, [{ type: "run.lose", runId }])
  yield* Effect.logWarning(`Run ${runId} has lost its keeper, and has been failed.`)
})

/**
 * Gives each run a driver: those that earlier hosts left, and each that is committed from now on.
 * It passes on what is committed for them later. A rebuild never comes this way.
 */
export const reactToRuns: Effect.Effect<void, Refusal, Driving | Scope> = Effect.gen(function* () {
  const log = yield* EventLog
  const states = yield* SessionStates
  const keepers = yield* Keepers
  const outbox = yield* Outbox
  const fiberId = yield* Effect.fiberId
  const fork = yield* FiberMap.makeRuntime<Driving, RunId>()
  const forkChore = yield* FiberSet.makeRuntime<never>()
  const tidingsOf = new Map<RunId | undefined, Tidings>()

  const drive = (session: Session, started: EventOf<"run.started">, found?: Kept): void => {
    const tidings = { steers: Effect.runSync(Queue.unbounded<InputId>()), stop: Deferred.unsafeMake<void>(fiberId) }
    tidingsOf.set(started.runId, tidings)
    if (found !== undefined && session.run !== undefined) {
      for (const { inputId } of session.run.unreadSteers) tidings.steers.unsafeOffer(inputId)
      if (session.run.stopping !== undefined) stop(started.runId)
    }
    fork(started.runId, driveRun(session, started, tidings, found))
  }

  const stop = (runId: RunId | undefined): void => {
    const tidings = tidingsOf.get(runId)
    if (tidings !== undefined) Deferred.unsafeDone(tidings.stop, Effect.void)
  }

  const react = (event: Event): void => {
    if (event.type === "run.started") {
      const session = states.get(event.sessionId)
      if (session?.run?.runId === event.runId) drive(session, event)
    } else if (event.type === "input.steered" || event.type === "input.promoted") {
      tidingsOf.get(event.runId)?.steers.unsafeOffer(event.data.inputId)
    } else if (event.type === "request.closed" || event.type === "request.decided") {
      const { requestId, resolution } = event.data
      const answers = event.type === "request.closed" ? event.text?.answers : undefined
      keepers.of(event.sessionId)?.send({ type: "answer", requestId, answer: { resolution, answers } })
    } else if (event.type === "jobs.stopping") {
      forkChore(keepers.dismiss(event.sessionId))
    } else if (event.type === "run.stopping") {
      stop(event.runId)
    } else if (isRunEnd(event.type) && event.runId !== undefined && event.sessionId !== undefined) {
      tidingsOf.delete(event.runId)
      fork(event.runId, Effect.void)
      keepers.review(event.sessionId)
    }
  }

  const takeUp = Effect.fnUntraced(function* (sessionId: SessionId): Effect.fn.Return<void, Refusal, Pipeline> {
    const session = states.getUnlessQuarantined(sessionId)
    if (session === undefined) return yield* Effect.logWarning(`Session ${sessionId} had a run, and is quarantined.`)
    if (session.run === undefined || session.latestRun === undefined || tidingsOf.has(session.run.runId)) return
    const link = keepers.of(sessionId)
    const [started] = log.ofSession(sessionId, session.latestRun.startedAt - 1, session.latestRun.startedAt, 1)
    if (link === undefined || started?.type !== "run.started") return yield* lose(sessionId, session.run.runId)
    drive(session, started, link)
  })

  log.onCommit((events) => {
    events.forEach(react)
    const changed = new Set(events.flatMap(({ type, sessionId }) => (isAgentOutput(type) ? [] : (sessionId ?? []))))
    for (const sessionId of changed) {
      const link = keepers.of(sessionId)
      const session = link && states.getUnlessQuarantined(sessionId)
      if (session !== undefined) link?.hold(session)
    }
  })
  // The one effect that does not wait for its commit: an agent must be stoppable on a disk that takes nothing.
  outbox.onUnrecordedStop(stop)
  yield* keepers.takeUpFound
  const db = yield* LogDatabase
  for (const sessionId of sessionsWithUnsettled(db, "jobs"))
    if (keepers.of(sessionId) === undefined) outbox.send(sessionId, { type: "jobs.lose", runId: undefined })
  yield* Effect.forEach(sessionsWithUnsettled(db, "run"), takeUp, { concurrency: "unbounded" })
})
