import { parseArgs, stripVTControlCharacters } from "node:util"
import * as Args from "@effect/cli/Args"
import * as CliConfig from "@effect/cli/CliConfig"
import * as HelpDoc from "@effect/cli/HelpDoc"
import * as Options from "@effect/cli/Options"
import type { ValidationError } from "@effect/cli/ValidationError"
import * as Effect from "effect/Effect"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import type { Command, Flags } from "./command.ts"
import type { Flag } from "./flags.ts"
import { didYouMean } from "./suggest.ts"

// Given a whole command line, @effect/cli takes an unknown flag for an operand, reads `--text --help` as a call for help,
// and lets a switch swallow an operand such as `true`. So the line is split here, and each parser sees only its own words.

export interface Words {
  /** The values given for each flag. A switch has one empty list for each time that it is typed. */
  readonly flags: ReadonlyMap<string, ReadonlyArray<ReadonlyArray<string>>>
  readonly operands: ReadonlyArray<string>
}

export const usageError = (message: string): Refusal => refusal("invalid_usage", message)

/** `--color` alone means `--color always`. */
const withColorValue = (argv: ReadonlyArray<string>): Array<string> =>
  argv.map((word, index) =>
    word === "--color" && !["auto", "always", "never"].some((value) => value === argv[index + 1])
      ? "--color=always"
      : word,
  )

export const splitWords = (argv: ReadonlyArray<string>, flags: Flags): Words => {
  const options = Object.fromEntries(
    Object.values(flags).map(({ name, placeholder }) => [name, { type: placeholder ? "string" : "boolean" } as const]),
  )
  const args = withColorValue(argv)
  const { tokens } = parseArgs({ args, options, strict: false, tokens: true })
  const given = new Map<string, Array<ReadonlyArray<string>>>()
  const operands: Array<string> = []
  for (const token of tokens) {
    // The original word is taken, since a task or a value may itself be "--color".
    const word = argv[token.index]
    if (word === undefined) continue
    if (token.kind === "positional") operands.push(word)
    if (token.kind !== "option") continue
    const value = token.inlineValue === false ? argv[token.index + 1] : token.value
    const name = token.rawName.startsWith("--") ? token.rawName : word
    given.set(name, [...(given.get(name) ?? []), value === undefined ? [] : [value]])
  }
  return { flags: given, operands }
}

const config = CliConfig.make({ isCaseSensitive: true })

/** None of the parsers here reads a file or prompts, so the platform services that their types ask for are never used. */
const explained = <A>(
  parsing: Effect.Effect<A, ValidationError, unknown>,
  subject: string,
): Effect.Effect<A, Refusal> =>
  Effect.mapError(parsing as Effect.Effect<A, ValidationError>, ({ error }) =>
    usageError(`${subject}${stripVTControlCharacters(HelpDoc.toAnsiText(error)).trim()}`),
  )

const parseFlag = (
  spec: Flag<unknown>,
  given: ReadonlyArray<ReadonlyArray<string>> | undefined,
): Effect.Effect<unknown, Refusal> => {
  const name = `--${spec.name}`
  if (given === undefined)
    return "isRequired" in spec ? usageError(`${name} ${spec.placeholder} is required.`) : Effect.succeed(spec.absent)
  if (given.some((values) => values.length !== (spec.placeholder ? 1 : 0))) {
    return usageError(
      spec.placeholder ? `${name} needs a value: ${name} ${spec.placeholder}` : `${name} takes no value.`,
    )
  }
  if (given.length > 1 && spec.placeholder && !spec.isRepeatable) return usageError(`${name} is given more than once.`)
  const parser = spec.parser()
  return Effect.forEach(given, (values) =>
    explained(Options.processCommandLine(parser, [name, ...values], config), `${name}: `),
  ).pipe(Effect.map((results) => (spec.isRepeatable ? results.map(([, , value]) => value) : results[0]?.[2])))
}

export const parseFlags = (words: Words, flags: Flags): Effect.Effect<Record<string, unknown>, Refusal> =>
  Effect.gen(function* () {
    const names = Object.values(flags).map(({ name }) => `--${name}`)
    const unknown = [...words.flags.keys()].find((name) => !names.includes(name))
    if (unknown !== undefined) {
      const hint = /\s/.test(unknown) ? ' Put "--" before text that begins with a dash.' : didYouMean(unknown, names)
      return yield* usageError(`Unknown flag ${unknown.slice(0, 80)}.${hint}`)
    }
    const values: Record<string, unknown> = {}
    for (const [key, spec] of Object.entries(flags))
      values[key] = yield* parseFlag(spec, words.flags.get(`--${spec.name}`))
    return values
  })

export const parseOperands = (
  words: Words,
  { operands = {} }: Command,
): Effect.Effect<Record<string, unknown>, Refusal> =>
  Effect.gen(function* () {
    const values: Record<string, unknown> = {}
    let rest = words.operands
    for (const [key, { usage, parser }] of Object.entries(operands)) {
      if (rest.length === 0 && !usage.startsWith("["))
        return yield* usageError(`${usage.replace("...", "")} is missing.`)
      const [left, value] = yield* explained(Args.validate(parser(), rest, config), `${usage}: `)
      rest = left
      values[key] = value
    }
    const [extra] = rest
    return extra === undefined
      ? values
      : yield* usageError(`Unexpected operand "${extra.slice(0, 80)}". Put text with spaces in quotes.`)
  })
