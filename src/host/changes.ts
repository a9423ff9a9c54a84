import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import { KiB } from "../domain/limits.ts"
import type { Delta } from "../domain/operations/views.ts"
import { type Refusal, refusal } from "../domain/refusal.ts"
import { EventLog } from "../eventlog/event-log.ts"

/** What a watcher that has stopped reading may hold in deltas. Later ones are dropped. */
const DELTA_BACKLOG_BYTES = 256 * KiB
const DELTA_OVERHEAD_BYTES = 64

export interface DeltaFeed {
  /** Takes the deltas that were published before the log moved past `position`. */
  readonly take: (position: number) => ReadonlyArray<Delta>
  readonly arrival: Effect.Effect<void>
}

export interface ChangesService {
  /**
   * Returns once the log has moved past `after` in one of these sessions, or in any. It may return early.
   * It fails when the host is exiting and nothing is left to read.
   */
  readonly after: (after: number, sessionIds?: ReadonlyArray<string>) => Effect.Effect<void, Refusal>
  readonly publishDelta: (delta: Delta) => void
  readonly deltas: (wants: (sessionId: string) => boolean) => Effect.Effect<DeltaFeed, never, Scope>
  readonly close: Effect.Effect<void>
}

interface Waiter {
  readonly sessionIds: ReadonlyArray<string> | undefined
  readonly resume: (result: Effect.Effect<void, Refusal>) => void
}

const weightOf = ({ text }: Delta): number => text.length + DELTA_OVERHEAD_BYTES

const make = Effect.gen(function* () {
  const log = yield* EventLog
  const waiters = new Set<Waiter>()
  const subscribers = new Set<(delta: Delta) => void>()
  const closing = Effect.fail(refusal("host_closing", "The host is exiting."))
  let isClosed = false

  const wake = (isDue: (waiter: Waiter) => boolean, result: Effect.Effect<void, Refusal>): void => {
    for (const waiter of Array.from(waiters).filter(isDue)) {
      waiters.delete(waiter)
      waiter.resume(result)
    }
  }

  log.onCommit((events) => {
    const touched = new Set(events.map(({ sessionId }) => sessionId))
    wake(({ sessionIds }) => sessionIds?.some((id) => touched.has(id)) ?? true, Effect.void)
  })

  const deltas: ChangesService["deltas"] = (wants) =>
    Effect.gen(function* () {
      const backlog: Array<{ head: number; delta: Delta }> = []
      const hasSome = yield* Effect.makeLatch()
      let weight = 0
      const receive = (delta: Delta): void => {
        if (weight > DELTA_BACKLOG_BYTES || !wants(delta.sessionId)) return
        const last = backlog.at(-1)
        const joins = last?.delta.itemId === delta.itemId && last.delta.offset + last.delta.text.length === delta.offset
        weight += joins ? delta.text.length : weightOf(delta)
        if (joins) last.delta = { ...last.delta, text: last.delta.text + delta.text }
        else backlog.push({ head: log.head(), delta })
        // Chunks that are read in one turn of the event loop go out as one delta.
        if (last === undefined) setImmediate(() => backlog.length > 0 && hasSome.unsafeOpen())
      }
      subscribers.add(receive)
      yield* Effect.addFinalizer(() => Effect.sync(() => subscribers.delete(receive)))
      return {
        arrival: hasSome.await,
        take: (position) => {
          const due = backlog
            .splice(0, backlog.findLastIndex(({ head }) => head <= position) + 1)
            .map(({ delta }) => delta)
          for (const delta of due) weight -= weightOf(delta)
          if (backlog.length === 0) hasSome.unsafeClose()
          return due
        },
      }
    })

  return Changes.of({
    after: (after, sessionIds) =>
      Effect.async<void, Refusal>((resume) => {
        if (log.head() > after) return resume(Effect.void)
        if (isClosed) return resume(closing)
        const waiter = { sessionIds, resume }
        waiters.add(waiter)
        return Effect.sync(() => waiters.delete(waiter))
      }),
    publishDelta: (delta) => {
      for (const receive of subscribers) receive(delta)
    },
    deltas,
    close: Effect.sync(() => {
      isClosed = true
      wake(() => true, Effect.void)
    }),
  })
})

/** Wakes waits and watches. It carries no events: they read those from the log, by cursor. */
export class Changes extends Context.Tag("Changes")<Changes, ChangesService>() {
  static readonly layer: Layer.Layer<Changes, never, EventLog> = Layer.effect(Changes, make)
}
