import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import type { SessionId } from "../../domain/ids.ts"
import type { Delta } from "../../domain/operations/views.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { EventLog } from "../../eventlog/event-log.ts"
import { DeltaBacklog } from "./delta-backlog.ts"

/** How long a watch of some sessions lets the others' events gather, before it prints a checkpoint past them. */
const CHECKPOINT_DELAY_MS = 200

/** Chunks that come faster than a screen can show them go out as one delta. */
const DELTA_GAP_MS = 10

/** One watcher's view of what is new. */
export interface Subscription {
  /** Like `after`, but it also returns for a delta, and a little while after any other session has moved. */
  readonly next: (position: number) => Effect.Effect<void, Refusal>
  /** Takes the deltas that were published before the log moved past `position`. */
  readonly takeDeltas: (position: number) => ReadonlyArray<Delta>
}

export interface ChangesService {
  /**
   * Returns once the log has moved past `after` in one of these sessions, or in any. It may return early.
   * It fails when the host is exiting and nothing is left to read.
   */
  readonly after: (after: number, sessionIds?: ReadonlyArray<SessionId>) => Effect.Effect<void, Refusal>
  /** The same for the host's own work. An exit is no failure of that, since the next host takes it up. */
  readonly forHost: (after: number, sessionId: SessionId) => Effect.Effect<void>
  readonly subscribe: (
    sessionIds: ReadonlyArray<SessionId> | undefined,
    wantsDelta: ((sessionId: SessionId) => boolean) | undefined,
  ) => Effect.Effect<Subscription, never, Scope>
  readonly publishDelta: (delta: Delta) => void
  readonly close: Effect.Effect<void>
}

interface Waiter {
  readonly after: number
  readonly sessionIds: ReadonlyArray<SessionId> | undefined
  /** Set for a watcher. */
  readonly backlog: DeltaBacklog | undefined
  readonly resume: (result: Effect.Effect<void>) => void
}

const make = Effect.gen(function* () {
  const log = yield* EventLog
  const fork = yield* FiberSet.makeRuntime()
  const waiters = new Set<Waiter>()
  const subscribers = new Set<(delta: Delta) => void>()
  let isClosed = false
  let isCheckpointDue = false
  let areDeltasDue = false

  const wake = (isDue: (waiter: Waiter) => boolean): void => {
    for (const waiter of Array.from(waiters).filter(isDue)) {
      waiters.delete(waiter)
      waiter.resume(Effect.void)
    }
  }

  let deltasSentAt = 0
  const wakeForDeltas = (): void => {
    areDeltasDue = false
    deltasSentAt = performance.now()
    wake(({ backlog }) => backlog?.isEmpty === false)
  }

  const isBehind = ({ backlog, after }: Waiter): boolean => backlog !== undefined && after < log.head()
  const checkpointSoon = Effect.map(Effect.sleep(CHECKPOINT_DELAY_MS), () => {
    isCheckpointDue = false
    return wake(isBehind)
  })

  log.onCommit((events) => {
    const touched = new Set(events.map(({ sessionId }) => sessionId))
    wake(({ sessionIds }) => sessionIds?.some((id) => touched.has(id)) ?? true)
    if (isCheckpointDue || !Array.from(waiters).some(isBehind)) return
    isCheckpointDue = true
    fork(checkpointSoon)
  })

  const waitFor = (
    after: number,
    sessionIds: Waiter["sessionIds"],
    backlog?: DeltaBacklog,
  ): Effect.Effect<void, Refusal> =>
    Effect.async<void, Refusal>((resume) => {
      if (log.head() > after || backlog?.isEmpty === false) return resume(Effect.void)
      if (isClosed) return resume(refusal("host_closing", "The host is exiting."))
      const waiter = { after, sessionIds, backlog, resume }
      waiters.add(waiter)
      return Effect.sync(() => waiters.delete(waiter))
    })

  return Changes.of({
    after: waitFor,
    forHost: (after, sessionId) => Effect.orElse(waitFor(after, [sessionId]), () => Effect.never),
    subscribe: Effect.fnUntraced(function* (sessionIds, wantsDelta) {
      const backlog = new DeltaBacklog()
      const receive = (delta: Delta): unknown => wantsDelta?.(delta.sessionId) && backlog.add(delta, log.head())
      if (wantsDelta !== undefined) subscribers.add(receive)
      yield* Effect.addFinalizer(() => Effect.sync(() => subscribers.delete(receive)))
      return {
        next: (position) => waitFor(position, sessionIds, backlog),
        takeDeltas: (position) => backlog.take(position),
      }
    }),
    publishDelta: (delta) => {
      for (const receive of subscribers) receive(delta)
      if (areDeltasDue || subscribers.size === 0) return
      areDeltasDue = true
      setTimeout(wakeForDeltas, Math.max(0, deltasSentAt + DELTA_GAP_MS - performance.now()))
    },
    close: Effect.sync(() => {
      isClosed = true
      wake(() => true)
    }),
  })
})

/** Wakes waits and watches. It carries no events: they read those from the log, by cursor. */
export class Changes extends Context.Tag("Changes")<Changes, ChangesService>() {
  static readonly layer: Layer.Layer<Changes, never, EventLog> = Layer.scoped(Changes, make)
}
