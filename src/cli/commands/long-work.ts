import * as Effect from "effect/Effect"
import type { InputOf, OutcomeOf } from "../../domain/operations/index.ts"
import { refusal } from "../../domain/refusal.ts"
import { stream } from "../client/client.ts"
import { withProgress } from "../output/progress.ts"
import type { Action } from "../parsing/command.ts"

type Long = "projections-rebuild" | "projections-verify" | "import"
type Line<Name extends Long, Kind> = Omit<Extract<OutcomeOf<Name>, { readonly kind: Kind }>, "kind">

/** Runs an operation that answers with lines of progress and then a result. */
export const runLong = <Name extends Long>(
  name: Name,
  input: InputOf<Name>,
  describe: (progress: Line<Name, "progress">) => string,
): Action<Line<Name, "result">> =>
  withProgress((show) =>
    Effect.gen(function* () {
      let result: Line<Name, "result"> | undefined
      yield* stream(name, input, (lines) =>
        Effect.forEach(lines, (line) => {
          const { kind, ...rest } = JSON.parse(line)
          if (kind === "result") result = rest
          return kind === "progress" ? show(describe(rest)) : Effect.void
        }),
      )
      return result ?? (yield* refusal("internal_error", "The host ended its answer early."))
    }),
  )

/** For work that gives no progress of its own, it shows the seconds go by. */
export const whileTicking = <A>(doing: string, work: Action<A>): Action<A> =>
  withProgress((show) => {
    const startedAt = Date.now()
    const tick = Effect.flatMap(Effect.sleep("1 second"), () =>
      show(`${doing}: ${Math.round((Date.now() - startedAt) / 1000)} s`),
    )
    return Effect.raceFirst(work, Effect.forever(tick))
  })
