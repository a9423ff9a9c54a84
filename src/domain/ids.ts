import { type Refusal, refusal } from "./refusal.ts"

/** Sessions and runs, inputs, requests, transcript items, exports, host instances. */
export type IdPrefix = "dr" | "in" | "rq" | "nd" | "ex" | "host"

export type NewId = (prefix: IdPrefix) => string

export const ID_BODY_CHARACTERS = 14

export const isWholeId = (text: string): boolean => text.length === "dr_".length + ID_BODY_CHARACTERS

export const CANDIDATES_SHOWN = 10

export const ambiguousId = (prefix: string, candidates: ReadonlyArray<string>): Refusal => {
  const more = candidates.length > CANDIDATES_SHOWN ? " and more" : ""
  const shown = candidates.slice(0, CANDIDATES_SHOWN).join(", ")
  return refusal("ambiguous_id", `"${prefix}" could be ${shown}${more}. Type more of the id.`)
}

/** The one candidate whose id starts with `prefix`. Throws a refusal if there are several. */
export const pickByPrefix = <A>(
  prefix: string,
  candidates: ReadonlyArray<A>,
  idOf: (candidate: A) => string,
): A | undefined => {
  const matches = candidates.filter((candidate) => idOf(candidate).startsWith(prefix))
  if (matches.length > 1) throw ambiguousId(prefix, matches.map(idOf))
  return matches[0]
}
