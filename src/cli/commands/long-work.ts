import * as Effect from "effect/Effect"
import type { InputOf, OutcomeOf } from "../../domain/operations/index.ts"
import { refusal } from "../../domain/refusal.ts"
import { Client, commandKey, stream } from "../client/client.ts"
import type { Text } from "../output/output.ts"
import { withProgress } from "../output/progress.ts"
import { respond } from "../output/records.ts"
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
      const key = name === "projections-verify" ? undefined : yield* commandKey
      const onLines = (lines: ReadonlyArray<string>): Action<unknown> =>
        Effect.forEach(lines, (line) => {
          const { kind, ...rest } = JSON.parse(line)
          if (kind === "result") result = rest
          return kind === "progress" ? show(describe(rest)) : Effect.void
        })
      yield* stream(name, input, onLines, undefined, key)
      return result ?? (yield* refusal("internal_error", "The host ended its answer early."))
    }),
  )

export const DONE_EARLIER = "Done earlier under this key. "

/** Prints the outcome of work that keeps a receipt. The envelope is a command's only where the user gave a key. */
export const respondOnce = <Outcome extends { readonly replayed?: boolean | undefined }>(
  operation: string,
  { replayed = false, ...outcome }: Outcome,
  human: () => Text,
): Action<void> =>
  Effect.flatMap(Client, ({ options: { idempotencyKey } }) =>
    respond(operation, { outcome, idempotencyKey, replayed }, () => [replayed ? DONE_EARLIER : "", human()]),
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
