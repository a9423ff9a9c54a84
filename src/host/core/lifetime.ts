import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

/**
 * After `stopped`, watchers give up. After the others, they start the next host and carry on. The first outranks the rest.
 * A host that is `replaced` by a better one or `restarted` exits at once, and leaves its runs to their keepers.
 */
const exitReasons = ["stopped", "moved", "restarted", "replaced", "idle"] as const
export type ExitReason = (typeof exitReasons)[number]

export const isHandover = (reason: ExitReason | undefined): boolean => reason === "restarted" || reason === "replaced"

/**
 * Why this host was started. One `on-demand` exits when idle, and a `service` does not.
 * One that is `settling` only finishes the forced stop of a host that could not.
 */
export class Purpose extends Context.Reference<Purpose>()("Purpose", {
  defaultValue: (): "on-demand" | "service" | "settling" => "on-demand",
}) {}

export interface LifetimeService {
  readonly purpose: Context.Tag.Service<Purpose>
  /** New work is refused, and the host exits once its runs have ended. */
  readonly isDraining: () => boolean
  /** It is draining because it was told to stop. */
  readonly isStopping: () => boolean
  readonly drain: (reason: ExitReason) => Effect.Effect<void>
  /** Takes back a stop, and says whether it did. It cannot once the runs are being cancelled, or the host is closing. */
  readonly callOffStop: Effect.Effect<boolean>
  /** Waits until the host is not draining. */
  readonly serving: Effect.Effect<void>
  /** Waits for a drain that lasts until `quiet`. After that nothing keeps the host from exiting. */
  readonly drained: <E, R>(quiet: Effect.Effect<void, E, R>) => Effect.Effect<ExitReason, E, R>
  /** Keeps the host from exiting while some work other than a run goes on. */
  readonly hold: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  /** The runs are being cancelled, rather than waited for. */
  readonly forced: Effect.Effect<void>
  readonly force: Effect.Effect<void>
  readonly isHeld: () => boolean
  readonly released: Effect.Effect<void>
}

const make = Effect.map(Purpose, (purpose): LifetimeService => {
  const reasons = new Set<ExitReason>()
  const draining = Effect.unsafeMakeLatch(false)
  const serving = Effect.unsafeMakeLatch(true)
  const forced = Effect.unsafeMakeLatch(false)
  let isFinal = false
  const announce = (): void => {
    const isDraining = reasons.size > 0
    const opening = isDraining ? draining : serving
    const closing = isDraining ? serving : draining
    closing.unsafeClose()
    opening.unsafeOpen()
  }

  const topReason = (): ExitReason | undefined => exitReasons.find((one) => reasons.has(one))

  let holds = 0
  const free = Effect.unsafeMakeLatch(true)
  const count = (change: number): Effect.Effect<void> =>
    Effect.suspend(() => {
      holds += change
      return holds > 0 ? free.close : free.open
    })

  return {
    purpose,
    isDraining: () => reasons.size > 0 && !isHandover(topReason()),
    isStopping: () => reasons.has("stopped"),
    drain: (reason) =>
      Effect.sync(() => {
        reasons.add(reason)
        announce()
      }),
    callOffStop: Effect.sync(() => {
      if (isFinal || !reasons.delete("stopped")) return false
      announce()
      return true
    }),
    serving: serving.await,
    drained: Effect.fnUntraced(function* (quiet) {
      while (true) {
        yield* draining.await
        const isQuiet =
          isHandover(topReason()) || (yield* Effect.raceFirst(Effect.as(quiet, true), Effect.as(serving.await, false)))
        const reason = topReason()
        if (!isQuiet || reason === undefined) continue
        isFinal = true
        return reason
      }
    }),
    hold: (work) =>
      Effect.acquireUseRelease(
        count(1),
        () => work,
        () => count(-1),
      ),
    forced: forced.await,
    force: Effect.suspend(() => {
      isFinal = true
      return forced.open
    }),
    isHeld: () => holds > 0,
    released: free.await,
  }
})

export class Lifetime extends Context.Tag("Lifetime")<Lifetime, LifetimeService>() {
  static readonly layer: Layer.Layer<Lifetime> = Layer.effect(Lifetime, make)
}
