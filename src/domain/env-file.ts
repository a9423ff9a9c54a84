import { parse } from "dotenv"
import { refusal } from "./refusal.ts"
import type { Variables } from "./values.ts"

/** The variables of an env file. A line that sets none is refused, because skipping it would hide a typo. */
export const parseEnvFile = (text: string, name: string): Variables => {
  const variables = parse(text)
  const continuations = new Set(Object.values(variables).flatMap((value) => value.split("\n").slice(1, -1)))
  const closings = Object.values(variables).flatMap((value) => value.split("\n").slice(1).slice(-1))
  const stray = text.split("\n").findIndex((line) => {
    if (/^\s*(#|$)/.test(line) || Object.keys(parse(line)).length > 0 || continuations.has(line)) return false
    return !closings.some((last) => line.startsWith(last) && /^["'`]/.test(line.slice(last.length)))
  })
  // The line itself is not shown, since it may hold a secret.
  if (stray >= 0) throw refusal("file_unreadable", `${name}, line ${stray + 1}: expected NAME=VALUE.`)
  return variables
}
