import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

/** After `stopped`, watchers give up. After the others, they start the next host and carry on. */
export type ExitReason = "stopped" | "idle" | "superseded"

export interface LifetimeService {
  /** New work is refused, and the host exits once its runs have ended. */
  readonly isDraining: () => boolean
  /** Begins the drain. The first reason stands. */
  readonly drain: (reason: ExitReason) => Effect.Effect<void>
  readonly draining: Effect.Effect<ExitReason>
  /** Keeps the host from exiting while some work other than a run goes on. */
  readonly hold: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  /** The runs are being cancelled, rather than waited for. */
  readonly forced: Effect.Latch
  readonly isHeld: () => boolean
  readonly released: Effect.Effect<void>
}

const make = Effect.map(Deferred.make<ExitReason>(), (reason): LifetimeService => {
  let isDraining = false
  let holds = 0
  const free = Effect.unsafeMakeLatch(true)
  const count = (change: number): Effect.Effect<void> =>
    Effect.suspend(() => {
      holds += change
      return holds > 0 ? free.close : free.open
    })
  return {
    hold: (work) =>
      Effect.acquireUseRelease(
        count(1),
        () => work,
        () => count(-1),
      ),
    forced: Effect.unsafeMakeLatch(),
    isHeld: () => holds > 0,
    released: free.await,
    isDraining: () => isDraining,
    drain: (why) =>
      Effect.suspend(() => {
        isDraining = true
        return Deferred.succeed(reason, why)
      }),
    draining: Deferred.await(reason),
  }
})

export class Lifetime extends Context.Tag("Lifetime")<Lifetime, LifetimeService>() {
  static readonly layer: Layer.Layer<Lifetime> = Layer.effect(Lifetime, make)
}
