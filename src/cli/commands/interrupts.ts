import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"

export const EXIT_INTERRUPTED = 130

/** Catches Ctrl-C from now on, and gives an effect that resolves at the first. A second one ends the command at once. */
export const trapInterrupt: Effect.Effect<Effect.Effect<void>> = Effect.map(Deferred.make<void>(), (pressed) => {
  process.once("SIGINT", () => {
    process.once("SIGINT", () => process.exit(EXIT_INTERRUPTED))
    Deferred.unsafeDone(pressed, Effect.void)
  })
  return Deferred.await(pressed)
})
