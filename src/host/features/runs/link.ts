import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { InputId, RequestId, RunId } from "../../../domain/ids.ts"
import type { Session } from "../../../domain/session.ts"
import { EventLog, type EventLogService } from "../../../eventlog/event-log.ts"
import { Lineage } from "../../../eventlog/lineage.ts"
import { Positions } from "../../../eventlog/positions.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import { Authorities } from "../../core/authorities.ts"
import { Environments } from "../../core/environments.ts"
import { Outbox } from "../../core/outbox.ts"
import { EnvironmentShelf } from "../../keeper/held-environments.ts"
import { type Account, type Greeting, KEEPER_PROTOCOL, type Order } from "../../keeper/protocol.ts"
import type { Answer } from "../../keeper/runners/runner.ts"
import { Home } from "../../os/home.ts"
import type { KeeperProcess } from "./keeper-processes.ts"

export type Linking = Home | EventLog | Lineage | Positions | SessionStates | Authorities | Environments | Outbox

/** This host's side of one keeper. */
export interface Link {
  readonly process: KeeperProcess
  readonly send: (order: Order) => void
  /** Resolves once the keeper has answered, and all that it held has been taken back. */
  readonly greeted: Effect.Effect<Greeting>
  readonly closed: Effect.Effect<void>
  /** Gives the keeper the environments of the session's inputs that it does not hold yet. */
  readonly hold: (session: Session) => void
  readonly holds: (inputId: InputId) => boolean
  /** The keeper has posted the run's end, which the log may not have yet. */
  readonly hasEnded: (runId: RunId) => boolean
  /** It has no agent, and has finished every run that it was sent. */
  readonly isVacant: () => boolean
  /** Ends an agent that is between runs, and the session's jobs. */
  readonly dismiss: Effect.Effect<void>
  /** The same, as far as no job ends by it. */
  readonly dismissUnlessNeeded: Effect.Effect<void>
}

/** How a request was resolved, if it has been. */
export const answerIn = (log: EventLogService, session: Session, requestId: RequestId): Answer | undefined => {
  if (session.run?.requests.some((request) => request.requestId === requestId)) return undefined
  const event = log.resolutionOf(session.id, requestId)
  return (
    event && {
      resolution: event.data.resolution,
      answers: event.type === "request.closed" ? event.text?.answers : undefined,
    }
  )
}

const waitingInputsOf = ({ run, queue }: Session): ReadonlyArray<InputId> =>
  [run?.input, run?.replacement, ...(run?.unreadSteers ?? []), ...queue.entries].flatMap(
    (input) => input?.inputId ?? [],
  )

const hasRunnableFollowUp = ({ queue }: Session): boolean =>
  queue.pausedFor === undefined && queue.entries.some(({ heldReason }) => heldReason === undefined)

/** Attaches to a keeper. The link lasts as long as the scope, and closing that leaves the keeper running. */
export const linkTo = Effect.fnUntraced(function* (
  process: KeeperProcess,
  onVacant: () => void,
): Effect.fn.Return<Link, never, Linking | Scope> {
  const home = yield* Home
  const log = yield* EventLog
  const lineage = yield* Lineage
  const positions = yield* Positions
  const states = yield* SessionStates
  const environments = yield* Environments
  const outbox = yield* Outbox
  const greeted = yield* Deferred.make<Greeting>()
  const closed = yield* Deferred.make<void>()
  const { keeperId, sessionId, wire } = process
  const hosting = yield* (yield* Authorities).host(sessionId)
  const position = positions.of(sessionId, keeperId)
  const shelf = new EnvironmentShelf()
  const dismissals: Array<() => void> = []
  let wasFollowed: boolean | undefined
  let heldFor: RunId | undefined
  let assigned: RunId | undefined
  let ended: RunId | undefined
  let isVacant = false
  let isTrusted = false
  const found = process.isFound ? states.getUnlessQuarantined(sessionId) : undefined
  if (found !== undefined) environments.miss(waitingInputsOf(found))

  const send = (order: Order): void => {
    if (order.type === "run" || order.type === "join") {
      assigned = order.type === "run" ? order.assignment.runId : order.runId
      isVacant = false
    }
    wire.send(order)
  }

  /** A log that was restored or replaced lacks what the keeper has been told is stored, or never had its last host. */
  const isOurs = ({ protocol, homePath, previousHost, acknowledged, sent }: Greeting): boolean =>
    protocol <= KEEPER_PROTOCOL &&
    homePath === home.path &&
    acknowledged <= position &&
    position <= sent &&
    (previousHost === undefined || lineage.staleness({ hostInstanceId: previousHost, sequence: 0 }) === undefined)

  const takeBack = (greeting: Greeting, session: Session): void => {
    const { held, credential, latestRun, openRequestIds } = greeting
    shelf.add(held)
    shelf.keepOnly(waitingInputsOf(session))
    environments.recall(shelf)
    if (session.jobs?.isStopping) Effect.runFork(dismiss(false))
    hosting.accept(credential)
    assigned ??= latestRun?.runId
    for (const requestId of openRequestIds) {
      const answer = answerIn(log, session, requestId)
      if (answer !== undefined) send({ type: "answer", requestId, answer })
    }
    if (latestRun !== undefined && latestRun.runId !== session.run?.runId)
      send({ type: "stop", runId: latestRun.runId })
  }

  const hear = (account: Account): void => {
    if (account.type === "greeting") {
      const session = states.getUnlessQuarantined(sessionId)
      isTrusted = session !== undefined && isOurs(account)
      if (session !== undefined && isTrusted) {
        takeBack(account, session)
        Deferred.unsafeDone(greeted, Effect.succeed(account))
      } else send({ type: "exit" })
    } else if (account.type === "frame" && isTrusted) {
      for (const entry of account.entries) {
        if ("type" in entry && entry.type === "run.end") ended = entry.runId
        if ("type" in entry) outbox.send(sessionId, entry)
        else outbox.sendDelta(entry)
      }
      const reached = account.position
      if (reached === undefined) return
      outbox.sendProgress(sessionId, {
        store: () => positions.advance(sessionId, keeperId, reached),
        acknowledge: () => send({ type: "acknowledge", position: reached }),
      })
    } else if (account.type === "vacant" && account.afterRunId === assigned) {
      isVacant = true
      onVacant()
    } else if (account.type === "dismissed") {
      dismissals.shift()?.()
    }
  }

  const dismiss = (sparesJobs: boolean): Effect.Effect<void> =>
    Effect.raceFirst(
      Deferred.await(closed),
      Effect.async<void>((resume) => {
        dismissals.push(() => resume(Effect.void))
        send({ type: "dismiss", sparesJobs })
      }),
    )

  wire.listen(hear, () => Deferred.unsafeDone(closed, Effect.void))
  yield* Effect.addFinalizer(() => Effect.sync(wire.close))
  send({ type: "attach", hostInstanceId: lineage.hostInstanceId, position, credential: hosting.newCredential })

  return {
    process,
    send,
    greeted: Deferred.await(greeted),
    closed: Deferred.await(closed),
    hold: (session) => {
      const more = new EnvironmentShelf()
      const waiting = waitingInputsOf(session)
      for (const inputId of waiting) {
        const environment = environments.ofInput(inputId)
        // A lost one must not pass, with the next host, for one that came with no environment.
        const isHeld =
          environment === undefined
            ? shelf.inputs.has(inputId) || environments.isLost(inputId)
            : environment === shelf.inputs.get(inputId)
        if (!isHeld) more.inputs.set(inputId, environment)
      }
      // A Worker's end may wake those above it, whose own keepers have left by then.
      for (const id of [session.id, ...session.setup.ancestors]) {
        const environment = environments.lastOf(id)
        if (environment !== undefined && environment !== shelf.sessions.get(id)) more.sessions.set(id, environment)
      }
      const isNewRun = session.run?.runId !== heldFor
      const isFollowed = hasRunnableFollowUp(session)
      if (!isNewRun && isFollowed === wasFollowed && more.inputs.size + more.sessions.size === 0) return
      heldFor = session.run?.runId
      wasFollowed = isFollowed
      const packed = more.packed()
      shelf.add(packed)
      if (isNewRun) shelf.keepOnly(waiting)
      send({ type: "hold", activeRunId: heldFor, more: packed, waiting: isNewRun ? waiting : undefined, isFollowed })
    },
    holds: (inputId) => shelf.inputs.has(inputId),
    hasEnded: (runId) => runId === ended,
    isVacant: () => isVacant,
    dismiss: dismiss(false),
    dismissUnlessNeeded: dismiss(true),
  }
})
