import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Queue from "effect/Queue"
import type { Scope } from "effect/Scope"
import type { InputId, RunId, SessionId } from "../../domain/ids.ts"
import { VERSION } from "../../domain/protocol.ts"
import { Home } from "../os/home.ts"
import { ownOrigin } from "../os/origin.ts"
import type { Starting } from "./agent-start.ts"
import { Frames } from "./frames.ts"
import { EnvironmentShelf } from "./held-environments.ts"
import {
  type Assignment,
  type Attach,
  type Greeting,
  type Handoff,
  KEEPER_PROTOCOL,
  type Order,
  type WireToHost,
} from "./protocol.ts"
import { makeTenancy } from "./tenancy.ts"
import { type Mailbox, takeTurn } from "./turn.ts"
import { Valve } from "./valve.ts"

const ASK_AGAIN_MS = 5000

/** Keeps one session's agent, whatever becomes of the host. It lives until the scope that made it closes. */
export interface Keeper {
  /** Takes a host's connection, in place of any earlier one. */
  readonly accept: (wire: WireToHost) => void
  /** Whether a run, or something unrecorded, waits for a host. */
  readonly needsHost: () => boolean
  /** It has neither an agent nor anything for a host. */
  readonly isSpent: () => boolean
  /** Resolves when a host tells it to go. */
  readonly released: Effect.Effect<void>
}

export interface HostWatcher {
  readonly onAttached: () => void
  /** A host has stored something, and so works. */
  readonly onProgress: () => void
  readonly onDetached: (isPlanned: boolean) => void
}

interface KeptRun {
  readonly runId: RunId
  readonly mailbox: Mailbox
  readonly steered: Set<InputId>
  stage: NonNullable<Greeting["latestRun"]>["stage"]
}

export const makeKeeper = Effect.fnUntraced(function* (
  keeperId: string,
  watcher: HostWatcher,
): Effect.fn.Return<Keeper, never, Starting | Scope> {
  const home = yield* Home
  const fiberId = yield* Effect.fiberId
  const released = yield* Deferred.make<void>()
  const valve = new Valve()
  const frames = new Frames(valve)
  const shelf = new EnvironmentShelf()
  let host: WireToHost | undefined
  let previous: Attach | undefined
  let isLeaving = false
  let activeRunId: RunId | undefined
  let run: KeptRun | undefined
  let latest: Assignment | undefined
  const followed = yield* Effect.makeLatch(false)

  const isAtWork = (): boolean => run !== undefined && run.stage !== "ended"
  const isVacant = (): boolean => !isAtWork() && tenancy.isEmpty()
  const tellIfVacant = (): void => {
    if (!isVacant()) return
    frames.flush()
    host?.send({ type: "vacant", afterRunId: run?.runId })
  }
  const askForRun = (): void => {
    const tenant = tenancy.tenant()
    // An agent that is being ended may still react to the death of its commands.
    if (isAtWork() || tenant === undefined || tenant.isLeaving) return
    if (tenant.lease?.agent.ownTurns?.isWaiting()) frames.post({ type: "run.open", runId: undefined })
  }
  const patience = Effect.suspend(() =>
    Effect.ignore(Effect.timeout(followed.await, (latest?.settings.backgroundSeconds ?? 0) * 1000)),
  )
  const tenancy = yield* makeTenancy(
    frames,
    { keeperId, valve, credential: () => previous?.credential, patience, onOwnTurn: askForRun },
    tellIfVacant,
  )
  const fork = yield* FiberSet.makeRuntime<Home>()
  const oneAtATime = (yield* Effect.makeSemaphore(1)).withPermits(1)

  const begin = (runId: RunId, sessionId: SessionId, assignment?: Assignment): void => {
    const steers = Effect.runSync(Queue.unbounded<Handoff>())
    const mailbox: Mailbox = { prompt: Deferred.unsafeMake(fiberId), steers, stop: Deferred.unsafeMake(fiberId) }
    const kept: KeptRun = { runId, mailbox, steered: new Set(), stage: assignment ? "assigned" : "prompted" }
    if (run !== undefined) Deferred.unsafeDone(run.mailbox.stop, Effect.void)
    run = kept
    const finish = (): void => {
      kept.stage = "ended"
      askForRun()
      tellIfVacant()
    }
    fork(oneAtATime(Effect.map(takeTurn({ runId, sessionId, assignment }, mailbox, tenancy, frames), finish)))
  }

  const evictAll = Effect.all([tenancy.evictAgent, tenancy.evictRemains], { concurrency: "unbounded", discard: true })

  // A host that is draining opens no run, and its stop may be called off.
  fork(
    Effect.forever(
      Effect.delay(
        Effect.sync(() => frames.isSettled && askForRun()),
        ASK_AGAIN_MS,
      ),
    ),
  )

  const greet = (wire: WireToHost, attach: Attach): void => {
    const tenant = tenancy.tenant()
    const credential = previous?.credential ?? attach.credential
    frames.flush()
    wire.send({
      type: "greeting",
      protocol: KEEPER_PROTOCOL,
      version: VERSION,
      origin: ownOrigin,
      homePath: home.path,
      previousHost: previous?.hostInstanceId,
      acknowledged: frames.acknowledged,
      sent: frames.sent,
      credential,
      held: shelf.packed(),
      latestRun: run && { runId: run.runId, stage: run.stage },
      openRequestIds: tenant?.recorder?.openRequestIds() ?? [],
      agent: tenant === undefined ? "none" : tenant.lease?.agent.isIrreplaceable ? "irreplaceable" : "replaceable",
    })
    previous = { ...attach, credential }
    frames.attach(wire, attach.position)
    tellIfVacant()
  }

  const obey = (wire: WireToHost, order: Order): void => {
    const recorder = tenancy.tenant()?.recorder
    const named = "runId" in order && order.runId === run?.runId ? run : undefined
    switch (order.type) {
      case "attach":
        greet(wire, order)
        break
      case "acknowledge":
        frames.acknowledge(order.position)
        watcher.onProgress()
        break
      case "hold":
        activeRunId = order.activeRunId
        if (order.isFollowed) followed.unsafeOpen()
        else followed.unsafeClose()
        shelf.add(order.more)
        if (order.waiting !== undefined) shelf.keepOnly(order.waiting)
        break
      case "run":
        latest = order.assignment
        if (latest.runId !== run?.runId) begin(latest.runId, latest.session.id, latest)
        break
      case "join":
        if (latest !== undefined && order.runId !== run?.runId) begin(order.runId, latest.session.id)
        break
      case "prompt":
        if (named?.stage !== "assigned") break
        named.stage = "prompted"
        Deferred.unsafeDone(named.mailbox.prompt, Effect.succeed(order.handoff))
        break
      case "steer":
        if (named === undefined || named.steered.has(order.handoff.inputId)) break
        named.steered.add(order.handoff.inputId)
        named.mailbox.steers.unsafeOffer(order.handoff)
        break
      case "stop":
        if (named !== undefined) Deferred.unsafeDone(named.mailbox.stop, Effect.void)
        break
      case "answer":
        recorder?.hearAnswer(order.requestId, order.answer)
        break
      case "ask":
        recorder?.raise(order.requestId, order.request)
        break
      case "store text":
        recorder?.storeText()
        break
      case "dismiss":
        fork(
          Effect.map(isAtWork() ? Effect.void : order.sparesJobs ? tenancy.retire : evictAll, () => {
            frames.flush()
            wire.send({ type: "dismissed" })
          }),
        )
        break
      case "leave":
        isLeaving = true
        break
      case "exit":
        Deferred.unsafeDone(released, Effect.void)
        break
    }
  }

  const needsHost = (): boolean => isAtWork() || activeRunId !== undefined || !frames.isSettled

  return {
    accept: (wire) => {
      const replaced = host
      host = wire
      isLeaving = false
      frames.detach()
      replaced?.close()
      watcher.onAttached()
      wire.listen(
        (order) => {
          if (host === wire) obey(wire, order)
        },
        () => {
          if (host !== wire) return
          host = undefined
          frames.detach()
          watcher.onDetached(isLeaving)
        },
      )
    },
    needsHost,
    isSpent: () => isVacant() && !needsHost(),
    released: Deferred.await(released),
  }
})
