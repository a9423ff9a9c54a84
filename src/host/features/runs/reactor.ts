import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Queue from "effect/Queue"
import type { Scope } from "effect/Scope"
import type { Event } from "../../../domain/events/index.ts"
import type { SessionId } from "../../../domain/ids.ts"
import type { Refusal } from "../../../domain/refusal.ts"
import { isRunEnd } from "../../../domain/run.ts"
import { LogDatabase } from "../../../eventlog/database.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import { sessionsWithUnsettled } from "../../../projections/unsettled.ts"
import { Outbox } from "../../core/outbox.ts"
import { Pipeline } from "../../core/pipeline.ts"
import { Runtimes } from "../../keeper/runtimes/runtime.ts"
import { type DriverNeeds, driveRun, type Mailbox } from "./run-driver.ts"

/** Ends the processes that a dead host left, and then fails their runs. No input is sent again. */
export const settleCrash: Effect.Effect<void, Refusal, Runtimes | Pipeline | LogDatabase | SessionStates> = Effect.gen(
  function* () {
    const runtimes = yield* Runtimes
    const pipeline = yield* Pipeline
    const db = yield* LogDatabase
    const states = yield* SessionStates
    yield* Effect.forEach(Object.values(runtimes), ({ reap }) => reap, { concurrency: "unbounded" })
    const fail = (sessionId: SessionId): Effect.Effect<void, Refusal> => {
      const runId = states.getUnlessQuarantined(sessionId)?.run?.runId
      return runId === undefined
        ? Effect.logWarning(`Session ${sessionId} had a run, and is quarantined.`)
        : Effect.zipRight(
            pipeline.post(sessionId, [{ type: "run.lose", runId }]),
            Effect.logWarning(`Run ${runId} was cut by a crash, and has been failed.`),
          )
    }
    yield* Effect.forEach(sessionsWithUnsettled(db, "run"), fail, { concurrency: "unbounded" })
  },
)

/** Gives each run that is committed a driver, and passes on what is committed for it later. A rebuild never comes this way. */
export const reactToRuns: Effect.Effect<void, never, DriverNeeds | Scope> = Effect.gen(function* () {
  const log = yield* EventLog
  const states = yield* SessionStates
  const fiberId = yield* Effect.fiberId
  const fork = yield* FiberSet.makeRuntime<DriverNeeds>()
  const mailboxes = new Map<string | undefined, Mailbox>()

  const react = (event: Event): void => {
    const mailbox = mailboxes.get(event.runId)
    if (event.type === "run.started") {
      const session = states.get(event.sessionId ?? "")
      const opened: Mailbox = { steers: Effect.runSync(Queue.unbounded()), stop: Deferred.unsafeMake(fiberId) }
      mailboxes.set(event.runId, opened)
      // The yield lets the rest of this commit, and its replies, go out before a process is spawned.
      if (session !== undefined) fork(Effect.zipRight(Effect.yieldNow(), driveRun(session, event, opened)))
    } else if (event.type === "input.steered" || event.type === "input.promoted") {
      mailbox?.steers.unsafeOffer(event.data.inputId)
    } else if (event.type === "run.stopping" && mailbox !== undefined) {
      Deferred.unsafeDone(mailbox.stop, Effect.void)
    } else if (isRunEnd(event.type)) {
      mailboxes.delete(event.runId)
    }
  }
  log.onCommit((events) => events.forEach(react))

  // The one effect that does not wait for its commit: an agent must be stoppable on a disk that takes nothing.
  const outbox = yield* Outbox
  outbox.onUnrecordedStop((runId) => {
    const mailbox = mailboxes.get(runId)
    if (mailbox !== undefined) Deferred.unsafeDone(mailbox.stop, Effect.void)
  })
})
