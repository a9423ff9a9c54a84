import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import type { Bulletin } from "../../domain/decisions/bulletins.ts"
import type { RunId, SessionId } from "../../domain/ids.ts"
import { MiB } from "../../domain/limits.ts"
import type { Delta } from "../../domain/operations/views.ts"
import type { Refusal } from "../../domain/refusal.ts"
import type { Urgency } from "../../eventlog/writer.ts"
import { Writer } from "../../eventlog/writer.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { Changes } from "./changes.ts"
import { Lifetime } from "./lifetime.ts"
import { Pipeline } from "./pipeline.ts"

const RETRY_MS = 250

/** So much of a run's waiting output may go into the reserve with its end. */
const OUTPUT_FROM_RESERVE_CHARACTERS = MiB / 4

/** How far a keeper's frames have come. It is stored in the commit of the bulletins before it. */
export interface Progress {
  readonly store: () => void
  readonly acknowledge: () => void
}

type Posting = Bulletin | ({ readonly type: "progress"; readonly runId?: undefined } & Progress)

export interface OutboxService {
  /** Commits a bulletin after those sent before it. While storage fails, it waits here and nothing is lost. */
  readonly send: (sessionId: SessionId, bulletin: Bulletin) => void
  readonly sendProgress: (sessionId: SessionId, progress: Progress) => void
  /** Publishes a delta once the bulletins before it are committed, so that a watcher sees things in order. */
  readonly sendDelta: (delta: Delta) => void
  /** Returns once everything sent so far is committed. */
  readonly flushed: (sessionId: SessionId) => Effect.Effect<void>
  readonly isBlocked: () => boolean
  /** Whether the stop or the end of some work waits for room that not even the reserve has. */
  readonly isStuck: () => boolean
  /** Hears of each run that is to stop, but whose stop cannot be committed for now. */
  readonly onUnrecordedStop: (listener: (runId: RunId | undefined) => void) => void
}

interface Tray {
  readonly bulletins: Array<Posting>
  /** Those that are being committed. They came before `bulletins`. */
  held: ReadonlyArray<Posting>
  readonly deltas: Array<Delta>
  readonly emptied: Deferred.Deferred<void>
  blockage?: Refusal | undefined
  isStuck?: boolean
}

const isStorageFault = (refusal: Refusal): boolean => refusal.is("storage_full") || refusal.is("storage_unwritable")

/** Those that may wait while a stop overtakes them. A keeper sends all of them again after a crash, and only the others are harmless twice. */
const isOutput = (posting: Posting): boolean =>
  "text" in posting ||
  posting.type === "progress" ||
  posting.type === "usage.add" ||
  posting.type.startsWith("request.")

const isEnd = ({ type }: Posting): boolean => type === "run.end" || type.endsWith(".finish")

const isStopOrEnd = (bulletin: Posting): boolean => bulletin.type === "run.stop" || isEnd(bulletin)

const isLittle = (bulletins: ReadonlyArray<Posting>): boolean => {
  let characters = 0
  return bulletins.every((bulletin) => {
    characters += JSON.stringify(bulletin).length
    return characters <= OUTPUT_FROM_RESERVE_CHARACTERS
  })
}

const make = Effect.gen(function* () {
  const writer = yield* Writer
  const pipeline = yield* Pipeline
  const changes = yield* Changes
  const fiberId = yield* Effect.fiberId
  const lifetime = yield* Lifetime
  const states = yield* SessionStates
  const stopListeners: Array<(runId: RunId | undefined) => void> = []
  const fork = yield* FiberSet.makeRuntime()
  const trays = new Map<string, Tray>()

  const post = (
    sessionId: SessionId,
    postings: ReadonlyArray<Posting>,
    urgency?: Urgency,
  ): Effect.Effect<void, Refusal> => {
    const progress = postings.findLast((posting) => posting.type === "progress")
    const bulletins = postings.filter((posting) => posting.type !== "progress")
    return Effect.map(pipeline.post(sessionId, bulletins, urgency, progress?.store), () => progress?.acknowledge())
  }

  /**
   * What of a blocked tray may use the reserve: the stop of a run, its end, and the end of work that a draining host waits for.
   * A stopping run's output that is too long for it is overtaken, and is stored once there is room.
   */
  const urgentAmong = (sessionId: SessionId, waiting: ReadonlyArray<Posting>): ReadonlyArray<Posting> => {
    const isStopping = states.getUnlessQuarantined(sessionId)?.run?.stopping !== undefined
    const hasStop = waiting.some(({ type }) => type === "run.stop")
    const hasEnd = waiting.some(isEnd)
    if (!hasStop && !(hasEnd && (isStopping || lifetime.isDraining()))) return []
    if (isLittle(waiting)) return waiting
    // A run that ended by itself is not over until its whole reply is stored.
    const endsFirst = waiting.find(isStopOrEnd)?.type !== "run.stop"
    return endsFirst && !isStopping ? [] : waiting.filter((bulletin) => !isOutput(bulletin))
  }

  const commitUrgent = Effect.fnUntraced(function* (sessionId: SessionId, tray: Tray): Effect.fn.Return<void> {
    const waiting = [...tray.held, ...tray.bulletins]
    const urgent = urgentAmong(sessionId, waiting)
    const isStored = urgent.length > 0 && (yield* Effect.isSuccess(post(sessionId, urgent, "urgent")))
    tray.isStuck = !isStored && waiting.some(isStopOrEnd)
    if (isStored) {
      const stored = new Set(urgent)
      tray.held = [...tray.held, ...tray.bulletins.splice(0)].filter((bulletin) => !stored.has(bulletin))
      return
    }
    for (const { type, runId } of urgent) if (type === "run.stop") for (const hear of stopListeners) hear(runId)
  })

  const commit = Effect.fnUntraced(function* (
    sessionId: SessionId,
    tray: Tray,
    bulletins: ReadonlyArray<Posting>,
  ): Effect.fn.Return<void> {
    let count = bulletins.length
    tray.held = bulletins
    while (tray.held.length > 0) {
      const batch = tray.held.slice(0, count)
      const result = yield* Effect.either(post(sessionId, batch))
      const fault = Either.isLeft(result) ? result.left : undefined
      if (fault !== undefined && tray.blockage === undefined)
        yield* Effect.logWarning(`${sessionId} cannot record its run: ${fault.code}`)
      tray.blockage = fault
      if (fault !== undefined && isStorageFault(fault)) {
        yield* commitUrgent(sessionId, tray)
        if (tray.held.length > 0) yield* Effect.sleep(RETRY_MS)
      } else if (fault !== undefined && batch.length > 1) {
        // One bulletin that cannot be stored must not take the end of the run down with it.
        count = 1
      } else {
        tray.held = tray.held.slice(count)
        if (fault !== undefined || count > 1) count = tray.held.length
      }
    }
    tray.blockage = undefined
  })

  const empty = Effect.fnUntraced(function* (sessionId: SessionId, tray: Tray): Effect.fn.Return<void> {
    // What an agent says in one breath goes into one commit.
    yield* Effect.yieldNow()
    while (tray.bulletins.length > 0) {
      const bulletins = tray.bulletins.splice(0)
      let deltas = tray.deltas.splice(0)
      yield* commit(sessionId, tray, bulletins)
      if (tray.bulletins.length === 0) deltas = deltas.concat(tray.deltas.splice(0))
      deltas.forEach(changes.publishDelta)
    }
    trays.delete(sessionId)
    yield* Deferred.succeed(tray.emptied, undefined)
  })

  const send = (sessionId: SessionId, posting: Posting): void => {
    const waiting = trays.get(sessionId)
    if (waiting !== undefined) return void waiting.bulletins.push(posting)
    const tray: Tray = { bulletins: [posting], held: [], deltas: [], emptied: Deferred.unsafeMake(fiberId) }
    trays.set(sessionId, tray)
    fork(empty(sessionId, tray))
  }

  return Outbox.of({
    send,
    sendProgress: (sessionId, progress) => send(sessionId, { type: "progress", ...progress }),
    sendDelta: (delta) => {
      const tray = trays.get(delta.sessionId)
      if (tray === undefined) changes.publishDelta(delta)
      else if (tray.blockage === undefined && !writer.isHeld()) tray.deltas.push(delta)
    },
    flushed: (sessionId) => Effect.suspend(() => trays.get(sessionId)?.emptied ?? Effect.void),
    isBlocked: () => [...trays.values()].some(({ blockage }) => blockage !== undefined),
    isStuck: () => [...trays.values()].some(({ blockage, isStuck }) => blockage !== undefined && isStuck),
    onUnrecordedStop: (listener) => void stopListeners.push(listener),
  })
})

/** Carries what agents did into the log, in order. */
export class Outbox extends Context.Tag("Outbox")<Outbox, OutboxService>() {
  static readonly layer: Layer.Layer<Outbox, never, Writer | Pipeline | Changes | Lifetime | SessionStates> =
    Layer.scoped(Outbox, make)
}
