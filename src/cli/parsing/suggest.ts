import { closest, distance } from "fastest-levenshtein"

/** ` Did you mean "x"?` if one of the choices is near enough to be what was meant. */
export const didYouMean = (typed: string, choices: ReadonlyArray<string>): string => {
  if (choices.length === 0 || typed.length > 64) return ""
  const best = choices.find((choice) => typed.length > 3 && choice.startsWith(typed)) ?? closest(typed, choices)
  const slips = /\w/.exec(typed)?.[0] === /\w/.exec(best)?.[0] ? 2 : 1
  return best.startsWith(typed) || distance(typed, best) <= Math.min(slips, typed.length / 2)
    ? ` Did you mean "${best}"?`
    : ""
}
