import { setImmediate as nextTurn } from "node:timers/promises"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

/** How long background work may hold the writer, how much it reads at a time, and how many turns others get in between. */
export class Pace extends Context.Reference<Pace>()("Pace", {
  defaultValue: () => ({ sliceMs: 10, eventsPerPage: 500, turnsBetween: 8 }),
}) {}

/** A command takes several turns of the event loop, and a turn accepts only one connection. Idle turns cost next to nothing. */
export const letOthersIn: Effect.Effect<void> = Effect.flatMap(Pace, ({ turnsBetween }) =>
  turnsBetween === 0
    ? Effect.void
    : Effect.promise(async () => {
        for (let turn = 0; turn < turnsBetween; turn += 1) await nextTurn()
      }),
)
