import * as Effect from "effect/Effect"
import type { Refusal } from "../../domain/refusal.ts"
import { usageError } from "./parse.ts"

type Sources<A> = Readonly<Record<string, Effect.Effect<A, Refusal> | false | undefined>>

/** The one source that was given. The keys say how each is typed. */
export const exactlyOne = <A>(what: string, sources: Sources<A>): Effect.Effect<A, Refusal> => {
  const [first, second] = Object.entries(sources).filter(([, source]) => source)
  if (first?.[1] && second === undefined) return first[1]
  return usageError(
    first && second
      ? `Give the ${what} once: both ${first[0]} and ${second[0]} give it.`
      : `The ${what} is missing. Give one of: ${Object.keys(sources).join(", ")}.`,
  )
}

export const given = <A, B>(
  value: A | undefined,
  read: (value: A) => Effect.Effect<B, Refusal>,
): Effect.Effect<B, Refusal> | undefined => (value === undefined ? undefined : read(value))

/** Refuses flags that rule each other out. The keys say how each is typed. */
export const atMostOne = (flags: Readonly<Record<string, unknown>>): Effect.Effect<void, Refusal> => {
  const [first, second] = Object.keys(flags).filter((name) => flags[name] !== undefined && flags[name] !== false)
  return second === undefined ? Effect.void : usageError(`Give ${first} or ${second}, not both.`)
}
