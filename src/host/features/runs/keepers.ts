import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type { SessionId } from "../../../domain/ids.ts"
import { VERSION } from "../../../domain/protocol.ts"
import { messageOf } from "../../../domain/refusal.ts"
import type { Session } from "../../../domain/session.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import { isDiskFull } from "../../../eventlog/storage-faults.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import { Agents, type AgentsService } from "../../core/agents.ts"
import { Changes } from "../../core/changes.ts"
import { Outbox } from "../../core/outbox.ts"
import { type RunFailure, runFailure } from "../../keeper/run-failure.ts"
import { Runtimes, reapAll } from "../../keeper/runtimes/runtime.ts"
import { ownOrigin } from "../../os/origin.ts"
import { type KeeperProcess, KeeperProcesses } from "./keeper-processes.ts"
import { answerIn, type Link, type Linking, linkTo } from "./link.ts"

/** Idle agents are large processes. Past this many, the one idle longest is closed early. */
const WARM_AGENTS = 32

/** The longest that a sound keeper takes to end its agent, which is an E2B sandbox's closing steps. After that it is killed. */
export const KEEPER_PATIENCE_MS = 40_000

/** How long a start waits for the keepers that it finds. A slower one is taken up when it answers. */
const ATTACH_PATIENCE_MS = 2000

export interface Kept extends Link {
  /** Resolves once the keeper has gone, and every process of its agent with it. */
  readonly buried: Effect.Effect<void>
}

export interface KeepersService extends AgentsService {
  /** Attaches to the keepers that earlier hosts left, and ends what the dead ones left. Call it once, before serving. */
  readonly takeUpFound: Effect.Effect<void>
  readonly of: (sessionId: SessionId) => Kept | undefined
  /** The session's keeper, which is started if need be. It does not wait, so the keeper holds the run before its caller hears of it. */
  readonly keeperFor: (session: Session) => Effect.Effect<Kept, RunFailure>
  /** Call it after each change of a session's run. It lets a keeper go that has nothing left to keep. */
  readonly review: (sessionId: SessionId) => void
  readonly hasJobs: () => boolean
  /** Ends every agent and keeper. */
  readonly dismissAll: Effect.Effect<void>
  /** Leaves the keepers to the next host. */
  readonly leaveAll: Effect.Effect<void>
}

const make = Effect.gen(function* () {
  const processes = yield* KeeperProcesses
  const runtimes = yield* Runtimes
  const states = yield* SessionStates
  const log = yield* EventLog
  const changes = yield* Changes
  const outbox = yield* Outbox
  const fork = yield* FiberSet.makeRuntime<Linking>()
  const links = new Map<SessionId, Kept>()
  const departing = new Set<Kept>()
  /** In the order in which they became idle. */
  const idle = new Set<Kept>()
  let isLeaving = false

  const retire = (link: Kept): Effect.Effect<void> =>
    Effect.suspend(() => {
      if (links.get(link.process.sessionId) === link) links.delete(link.process.sessionId)
      departing.add(link)
      link.send({ type: "exit" })
      return link.buried
    })

  const patiently = (link: Kept, work: Effect.Effect<void>): Effect.Effect<void> =>
    Effect.flatMap(Effect.timeoutOption(Effect.interruptible(work), KEEPER_PATIENCE_MS), (done) =>
      Option.isSome(done) ? Effect.void : Effect.zipRight(link.process.kill, link.buried),
    )

  const isIdle = (link: Kept): boolean =>
    links.get(link.process.sessionId) === link && states.getUnlessQuarantined(link.process.sessionId)?.run === undefined

  const settleIdle = Effect.fnUntraced(function* (link: Kept): Effect.fn.Return<void> {
    const greeting = yield* Effect.raceFirst(link.greeted, Effect.zipRight(link.closed, Effect.interrupt))
    const { version, origin, agent } = greeting
    const isOutdated = link.process.isFound && (version !== VERSION || origin !== ownOrigin)
    if (isOutdated && agent !== "irreplaceable" && isIdle(link) && !link.isVacant()) yield* link.dismissUnlessNeeded
    yield* outbox.flushed(link.process.sessionId)
    if (isIdle(link) && link.isVacant()) yield* patiently(link, retire(link))
  })

  const review = (sessionId: SessionId): void => {
    const link = links.get(sessionId)
    if (link === undefined || isLeaving) return
    idle.delete(link)
    if (!isIdle(link)) return
    idle.add(link)
    fork(settleIdle(link))
    for (const oldest of [...idle].slice(0, -WARM_AGENTS)) {
      idle.delete(oldest)
      fork(oldest.dismissUnlessNeeded)
    }
  }

  /** A keeper that exits in order has ended its agent. One that dies has not. */
  const bury = Effect.fnUntraced(function* (link: Kept): Effect.fn.Return<void> {
    const { sessionId, keeperId, kill } = link.process
    const hasDied = links.get(sessionId) === link
    idle.delete(link)
    departing.add(link)
    if (hasDied) {
      links.delete(sessionId)
      yield* Effect.logWarning(`The keeper ${keeperId} has died, or was not this log's.`)
    }
    yield* kill
    yield* reapAll(runtimes, (owner) => owner === keeperId)
    if (hasDied) outbox.send(sessionId, { type: "jobs.lose", runId: undefined })
    departing.delete(link)
  })

  /** It runs to its end at once, so that the link exists before anything else happens. */
  const attach = (process: KeeperProcess): Effect.Effect<Kept> =>
    Effect.async((resume) => {
      const life = Effect.gen(function* () {
        const buried = yield* Deferred.make<void>()
        const link: Kept = {
          ...(yield* linkTo(process, () => review(process.sessionId))),
          buried: Deferred.await(buried),
        }
        const earlier = links.get(process.sessionId)
        if (earlier !== undefined) fork(retire(earlier))
        links.set(process.sessionId, link)
        resume(Effect.succeed(link))
        yield* link.closed
        if (isLeaving) return
        yield* bury(link)
        yield* Deferred.succeed(buried, undefined)
      })
      fork(Effect.scoped(life))
    })

  const takeUpFound = Effect.gen(function* () {
    const found = yield* Effect.forEach(processes.find(), attach)
    const living = new Set<string | undefined>(found.map(({ process }) => process.keeperId))
    yield* reapAll(runtimes, (keeperId) => !living.has(keeperId))
    // An outdated keeper leaves before a new run can be given to it.
    const settle = (link: Kept): Effect.Effect<unknown> =>
      isIdle(link) ? Fiber.await(fork(settleIdle(link))) : Effect.raceFirst(link.greeted, link.buried)
    const settled = Effect.forEach(found, settle, { concurrency: "unbounded", discard: true })
    if (found.length > 0) yield* Effect.timeoutOption(settled, ATTACH_PATIENCE_MS)
    for (const { process } of found) review(process.sessionId)
  })

  return Keepers.of({
    takeUpFound,
    of: (sessionId) => links.get(sessionId),
    keeperFor: Effect.fnUntraced(function* (session) {
      const start = Effect.try({
        try: () => processes.start(session.id),
        catch: (cause) =>
          runFailure(
            isDiskFull(cause) ? "storage_full" : "internal_error",
            `Cannot start a keeper: ${messageOf(cause)}`,
          ),
      })
      const link = links.get(session.id) ?? (yield* Effect.flatMap(start, attach))
      idle.delete(link)
      link.hold(session)
      return link
    }),
    review,
    ask: Effect.fnUntraced(function* (sessionId, requestId, request) {
      const runId = states.getUnlessQuarantined(sessionId)?.run?.runId
      for (let isSent = false; ; isSent = true) {
        const session = states.getUnlessQuarantined(sessionId)
        const answer = session && answerIn(log, session, requestId)
        if (answer !== undefined) return answer
        if (runId === undefined || session?.run?.runId !== runId) return { resolution: "cancelled" }
        if (!isSent) links.get(sessionId)?.send({ type: "ask", requestId, request })
        yield* changes.forHost(log.head(), sessionId)
      }
    }),
    dismiss: (sessionId) =>
      Effect.suspend(() => {
        const link = links.get(sessionId)
        return link ? patiently(link, link.dismiss) : Effect.void
      }),
    storeText: (isWanted) => {
      for (const [sessionId, link] of links)
        if (!idle.has(link) && isWanted(sessionId)) link.send({ type: "store text" })
    },
    isAlive: (sessionId) => links.get(sessionId)?.isVacant() === false,
    hasJobs: () => [...links.keys()].some((sessionId) => states.getUnlessQuarantined(sessionId)?.jobs !== undefined),
    dismissAll: Effect.suspend(() =>
      Effect.forEach(
        [...links.values(), ...departing],
        (link) => patiently(link, Effect.zipRight(link.dismiss, retire(link))),
        {
          concurrency: "unbounded",
          discard: true,
        },
      ),
    ),
    leaveAll: Effect.sync(() => {
      isLeaving = true
      for (const link of links.values()) link.send({ type: "leave" })
    }),
  })
})

/** The keepers that this host is attached to, at most one for each session. */
export class Keepers extends Context.Tag("Keepers")<Keepers, KeepersService>() {
  static readonly layer: Layer.Layer<Keepers | Agents, never, Linking | KeeperProcesses | Runtimes | Changes> =
    Layer.scopedContext(Effect.map(make, (keepers) => Context.add(Context.make(Keepers, keepers), Agents, keepers)))
}
