import { parse } from "dotenv"
import { refusal } from "./refusal.ts"
import type { Variables } from "./values.ts"

const HASH_INSIDE_VALUE = /^[^=#]*=(?!\s*["'`])(?:[^#]*[^\s#])?#/
const OPENING_QUOTE = /^\s*(?:export\s+)?([\w.-]+)\s*=\s*(["'`])/

/** The variables of an env file. A line that sets none, or would set part of its value, is refused. */
export const parseEnvFile = (text: string, name: string): Variables => {
  const variables = parse(text)
  const continuations = new Set(Object.values(variables).flatMap((value) => value.split("\n").slice(1, -1)))
  const closings = Object.values(variables).flatMap((value) => value.split("\n").slice(1).slice(-1))
  const faultOf = (line: string): string | undefined => {
    if (/^\s*(#|$)/.test(line) || continuations.has(line)) return undefined
    if (closings.some((last) => line.startsWith(last) && /^["'`]/.test(line.slice(last.length)))) return undefined
    if (Object.keys(parse(line)).length === 0) return "expected NAME=VALUE"
    if (HASH_INSIDE_VALUE.test(line)) return "put a value that has a # in quotes"
    const [, variable = "", quote] = OPENING_QUOTE.exec(line) ?? []
    return quote && variables[variable]?.startsWith(quote) ? "the quote does not close at the value's end" : undefined
  }
  for (const [index, line] of text.split("\n").entries()) {
    const fault = faultOf(line)
    // The line itself is not shown, since it may hold a secret.
    if (fault !== undefined) throw refusal("file_unreadable", `${name}, line ${index + 1}: ${fault}.`)
  }
  return variables
}
