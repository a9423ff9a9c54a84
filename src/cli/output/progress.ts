import * as Effect from "effect/Effect"
import { Output, styled } from "./output.ts"

const ERASE_LINE = "\r\x1b[2K"

/** Away from a terminal each update is a line of its own, so there are fewer. */
const LOGGED_EVERY_MS = 2000

export type ShowProgress = (text: string) => Effect.Effect<void>

/** Runs long work with one line of progress on stderr, which is gone when the work ends. JSON output has none. */
export const withProgress = <A, E, R>(
  work: (show: ShowProgress) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R | Output> =>
  Effect.flatMap(Output, ({ err, isJson }) => {
    let shownAtMs: number | undefined
    const show: ShowProgress = (text) =>
      Effect.suspend(() => {
        if (isJson || (!err.isTerminal() && Date.now() - (shownAtMs ?? 0) < LOGGED_EVERY_MS)) return Effect.void
        shownAtMs = Date.now()
        return err.isTerminal()
          ? Effect.zipRight(err.raw(ERASE_LINE), err.write(styled("dim", text)))
          : err.write(`${text}\n`)
      })
    const erase = Effect.suspend(() =>
      shownAtMs !== undefined && err.isTerminal() ? err.raw(ERASE_LINE) : Effect.void,
    )
    return Effect.ensuring(work(show), erase)
  })
