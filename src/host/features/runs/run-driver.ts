import * as Clock from "effect/Clock"
import type * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Queue from "effect/Queue"
import { isRevoked } from "../../../domain/decisions/starting.ts"
import type { EventOf } from "../../../domain/events/index.ts"
import type { InputId, RunId } from "../../../domain/ids.ts"
import { inputOf } from "../../../domain/input.ts"
import { messageOf } from "../../../domain/refusal.ts"
import { traitsOfRunner } from "../../../domain/runner-traits.ts"
import type { Session } from "../../../domain/session.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import { Authorities } from "../../core/authorities.ts"
import { Environments } from "../../core/environments.ts"
import { Outbox } from "../../core/outbox.ts"
import type { Assignment } from "../../keeper/protocol.ts"
import { failedEnding, type RunFailure, runFailure } from "../../keeper/run-failure.ts"
import { Runtimes } from "../../keeper/runtimes/runtime.ts"
import { Config } from "../../os/config.ts"
import { type Readying, readyWorkspace, recordBaseline } from "../workspaces/readiness.ts"
import { KEEPER_PATIENCE_MS, Keepers, type Kept } from "./keepers.ts"
import { handoffOf } from "./prompts.ts"

// The host's part of a run: it gets the workspace ready, hands the run to its keeper, and passes on what is committed later.
// The keeper posts the end. A driver lasts until that is committed, and a new host begins one again for each run that it finds.

/** What the log tells a run after it has started. */
export interface Tidings {
  /** The ids of the inputs to steer with. */
  readonly steers: Queue.Queue<InputId>
  readonly stop: Deferred.Deferred<void>
}

export type Driving = Keepers | Authorities | Outbox | Environments | Config | Runtimes | Readying

type Started = EventOf<"run.started">

const assignmentOf = Effect.fnUntraced(function* (
  session: Session,
  { runId, data }: Started,
): Effect.fn.Return<Assignment, RunFailure, Driving> {
  const { id, setup, thinking, context } = session
  const environments = yield* Environments
  const definition = (yield* EventLog).text<"session.created">(session.createdAt)?.definition
  if (definition === undefined) return yield* runFailure("not_resumable", "The session's definition has been erased.")
  const environment = yield* Effect.try({
    try: () => environments.ofInput(data.inputId) ?? environments.ofSession(session),
    catch: (cause) => runFailure("environment_required", messageOf(cause)),
  })
  const settings = (yield* Config).current()
  const atWork = { id, setup, thinking, context, environment: session.environment }
  yield* (yield* Runtimes)[setup.runtime].learn?.({ session: atWork, caller: environment, settings }) ?? Effect.void
  return { runId, session: atWork, definition, environment, settings }
})

const handOver = Effect.fnUntraced(function* (
  given: Session,
  started: Started,
  link: Kept,
  onAssigned: () => void,
): Effect.fn.Return<void, RunFailure, Driving> {
  const { runId, data } = started
  if (data.unprompted) {
    link.send({ type: "join", runId })
    return onAssigned()
  }
  const authorities = yield* Authorities
  const session = yield* readyWorkspace(given)
  // Where input is executed, a report stays in the transcript alone.
  const notes = traitsOfRunner[session.setup.runner].readsProse ? session.notes.slice(0, data.noteCount ?? 0) : []
  // A keeper that was slow to answer this host may yet give back the input's environment.
  if (link.process.isFound) yield* link.greeted
  const assignment = yield* assignmentOf(session, started)
  const handoff = yield* handoffOf(
    inputOf(started),
    notes.filter((note) => !isRevoked(note, authorities)),
  )
  link.send({ type: "run", assignment })
  onAssigned()
  yield* recordBaseline(session, runId)
  link.send({ type: "prompt", runId, handoff })
})

const relaySteers = (
  { id }: Session,
  runId: RunId,
  { steers }: Tidings,
  link: Kept,
): Effect.Effect<never, never, Driving> =>
  Effect.forever(
    Effect.gen(function* () {
      const inputId = yield* steers.take
      const run = (yield* SessionStates).get(id)?.run
      const steer =
        run?.stopping === undefined ? run?.unreadSteers.find((unread) => unread.inputId === inputId) : undefined
      if (steer !== undefined)
        yield* Effect.ignore(Effect.map(handoffOf(steer), (handoff) => link.send({ type: "steer", runId, handoff })))
    }),
  )

/** The limit counts from the run's start in the log, so it holds across hosts. */
const enforceTimeLimit = Effect.fnUntraced(function* ({
  sessionId,
  runId,
  timestamp,
  data,
}: Started): Effect.fn.Return<void, never, Outbox> {
  if (data.maxTimeMs === undefined) return
  yield* Effect.sleep(Math.max(0, timestamp + data.maxTimeMs - (yield* Clock.currentTimeMillis)))
  const outbox = yield* Outbox
  outbox.send(sessionId, { type: "run.stop", runId, reason: "time_limit" })
})

const attend = Effect.fnUntraced(function* (
  session: Session,
  started: Started,
  tidings: Tidings,
  link: Kept,
  stage: "new" | "assigned" | "prompted" | "ended",
): Effect.fn.Return<void, RunFailure, Driving> {
  const { runId } = started
  let isAssigned = stage !== "new"
  const handing =
    stage === "new" || stage === "assigned"
      ? handOver(session, started, link, () => {
          isAssigned = true
        })
      : Effect.ignore(assignmentOf(session, started))
  const exit = yield* Effect.exit(
    Effect.raceFirst(tidings.stop, Effect.zipRight(handing, relaySteers(session, runId, tidings, link))),
  )
  link.send({ type: "stop", runId })
  if (Exit.isFailure(exit)) return yield* exit
  if (!isAssigned) return yield* Effect.interrupt
  // A keeper that is sound ends the run long before this.
  yield* Effect.sleep(KEEPER_PATIENCE_MS)
  // While the disk is full, the keeper has the only copy of the run's output that would outlast this host.
  if (!link.hasEnded(runId)) yield* link.process.kill
  return yield* Effect.never
})

/** Resolves once the keeper has gone without ending the run. */
const attendUntilLost = (
  link: Kept,
  attending: Effect.Effect<void, RunFailure, Driving>,
): Effect.Effect<void, RunFailure, Driving> => Effect.raceFirst(link.buried, attending)

const driveNew = (session: Session, started: Started, tidings: Tidings): Effect.Effect<void, RunFailure, Driving> =>
  Effect.gen(function* () {
    const keepers = yield* Keepers
    // The turn was in a keeper that has died since.
    if (started.data.unprompted && keepers.of(session.id) === undefined) return
    const link = yield* keepers.keeperFor(session)
    yield* attendUntilLost(link, attend(session, started, tidings, link, "new"))
  })

/** An input that its keeper never got may have had an environment, which is then gone. So it is not run without it. */
const driveFound = (
  session: Session,
  started: Started,
  tidings: Tidings,
  link: Kept,
): Effect.Effect<void, RunFailure, Driving> =>
  attendUntilLost(
    link,
    Effect.gen(function* () {
      const silence = Effect.zipRight(tidings.stop, Effect.delay(link.process.kill, KEEPER_PATIENCE_MS))
      const { latestRun } = yield* Effect.raceFirst(link.greeted, Effect.zipRight(silence, Effect.never))
      const stage = latestRun?.runId === started.runId ? latestRun.stage : "new"
      if (stage !== "new" || started.data.unprompted || link.holds(started.data.inputId))
        yield* attend(session, started, tidings, link, stage)
    }),
  )

/** `found` is the keeper of a run that an earlier host began. */
export const driveRun = Effect.fnUntraced(function* (
  session: Session,
  started: Started,
  tidings: Tidings,
  found?: Kept,
): Effect.fn.Return<void, never, Driving> {
  const { runId } = started
  const outbox = yield* Outbox
  yield* Effect.fork(enforceTimeLimit(started))
  const exit = yield* Effect.exit(
    found ? driveFound(session, started, tidings, found) : driveNew(session, started, tidings),
  )
  outbox.send(
    session.id,
    Exit.isSuccess(exit)
      ? { type: "run.lose", runId }
      : { type: "run.end", runId, ending: failedEnding(session.id, exit.cause) },
  )
})
