import { closest, distance } from "fastest-levenshtein"

/** ` Did you mean "x"?` if one of the choices is near enough to be what was meant. */
export const didYouMean = (typed: string, choices: ReadonlyArray<string>): string => {
  if (choices.length === 0 || typed.length > 64) return ""
  const best = choices.find((choice) => typed.length > 3 && choice.startsWith(typed)) ?? closest(typed, choices)
  return best.startsWith(typed) || distance(typed, best) <= Math.min(2, typed.length / 2)
    ? ` Did you mean "${best}"?`
    : ""
}
