import * as Args from "@effect/cli/Args"
import * as HelpDoc from "@effect/cli/HelpDoc"
import * as Options from "@effect/cli/Options"
import * as ValidationError from "@effect/cli/ValidationError"
import * as Effect from "effect/Effect"
import { limits } from "../../domain/limits.ts"
import { didYouMean } from "./suggest.ts"

/** A flag is plain data until it is typed, so that a command pays only for the parsers that it uses. */
export interface Flag<A> {
  readonly name: string
  readonly description: string
  /** What the help shows for its value. A flag without one is a switch. */
  readonly placeholder?: string
  readonly isRepeatable?: boolean
  readonly choices?: ReadonlyArray<string>
  readonly absent: A
  /** Parses one occurrence. */
  readonly parser: () => Options.Options<unknown>
}

export interface Operand<A> {
  readonly usage: string
  readonly choices?: ReadonlyArray<string>
  readonly parser: () => Args.Args<A>
}

const mismatch = (expected: string, text: string, hint = ""): HelpDoc.HelpDoc =>
  HelpDoc.p(`expected ${expected}, and got "${text.slice(0, 80)}".${hint}`)

const oneOf = (values: ReadonlyArray<string>): string => `one of ${values.join(", ")}`

const parsed = <A>(
  name: string,
  placeholder: string,
  description: string,
  expected: string,
  parse: (text: string) => A | undefined,
  hint?: (text: string) => string,
): Flag<A | undefined> => ({
  name,
  placeholder,
  description,
  absent: undefined,
  parser: () =>
    Options.mapEffect(Options.text(name), (text) => {
      const value = parse(text)
      return value === undefined
        ? Effect.fail(ValidationError.invalidValue(mismatch(expected, text, hint?.(text))))
        : Effect.succeed(value)
    }),
})

const MS_PER_UNIT: Readonly<Record<string, number>> = {
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
  w: 604_800_000,
}

const parseDuration = (text: string): number | undefined => {
  const [, amount, unit] = /^(\d+(?:\.\d+)?|\.\d+)(ms|s|m|h|d|w)$/.exec(text) ?? []
  if (unit === undefined) return undefined
  const ms = Math.round(Number(amount) * (MS_PER_UNIT[unit] ?? 0))
  return Number.isSafeInteger(ms) ? ms : undefined
}

const parseCount = (text: string): number | undefined => (/^\d{1,15}$/.test(text) ? Number(text) : undefined)

const within = (value: number | undefined, least: number, most: number): number | undefined =>
  value !== undefined && value >= least && value <= most ? value : undefined

export const flag = {
  switch: (name: string, description: string): Flag<boolean> => ({
    name,
    description,
    absent: false,
    parser: () => Options.boolean(name),
  }),
  text: (name: string, placeholder: string, description: string): Flag<string | undefined> => ({
    name,
    placeholder,
    description,
    absent: undefined,
    parser: () => Options.text(name),
  }),
  list: (name: string, placeholder: string, description: string): Flag<ReadonlyArray<string>> => ({
    name,
    placeholder,
    description,
    isRepeatable: true,
    absent: [],
    parser: () => Options.text(name),
  }),
  choice: <const Value extends string>(
    name: string,
    placeholder: string,
    values: ReadonlyArray<Value>,
    description: string,
    hint = (text: string): string => didYouMean(text, values),
  ): Flag<Value | undefined> => ({
    ...parsed(
      name,
      placeholder,
      `${description}: ${values.join(", ")}`,
      oneOf(values),
      (text) => values.find((value) => value === text),
      hint,
    ),
    choices: values,
  }),
  count: (name: string, description: string): Flag<number | undefined> =>
    parsed(name, "N", description, "a whole number", parseCount),
  /** The size of a page. */
  limit: (description: string): Flag<number | undefined> =>
    parsed("limit", "N", description, `a whole number from 1 to ${limits.pageRecords}`, (text) =>
      within(parseCount(text), 1, limits.pageRecords),
    ),
  /** In milliseconds, like the two below. It needs a unit, since `--older-than 30` could mean seconds or days. */
  duration: (name: string, description: string): Flag<number | undefined> =>
    parsed(name, "DURATION", description, "a duration with its unit, such as 90s, 5m, 12h, 7d or 4w", parseDuration),
  timeLimit: (name: string, description: string): Flag<number | undefined> =>
    parsed(
      name,
      "DURATION",
      description,
      "a duration with its unit, such as 90s or 5m, above zero and at most 24d",
      (text) => within(parseDuration(text), 1, limits.timerMs),
    ),
  seconds: (name: string, description: string): Flag<number | undefined> =>
    parsed(name, "SECONDS", description, "seconds, or a duration such as 5m, of at most 24 days", (text) =>
      within(parseDuration(text.replace(/\d$/, "$&s")), 0, limits.timerMs),
    ),
}

/** A flag that a command cannot do without. */
export interface RequiredFlag<A> extends Flag<A> {
  readonly isRequired: true
}

export const required = <A>(optional: Flag<A | undefined>): RequiredFlag<A> => ({
  ...(optional as Flag<A>),
  isRequired: true,
})

export const repeatable = <A>(single: Flag<A | undefined>): Flag<ReadonlyArray<A>> => ({
  ...single,
  isRepeatable: true,
  absent: [],
})

export const operand = {
  one: (name: string): Operand<string> => ({ usage: name, parser: () => Args.text({ name }) }),
  optional: (name: string): Operand<string | undefined> => ({
    usage: `[${name}]`,
    parser: () => Args.withDefault(Args.text({ name }), undefined),
  }),
  some: (name: string): Operand<ReadonlyArray<string>> => ({
    usage: `${name}...`,
    parser: () => Args.atLeast(Args.text({ name }), 1),
  }),
  any: (name: string): Operand<ReadonlyArray<string>> => ({
    usage: `[${name}...]`,
    parser: () => Args.repeated(Args.text({ name })),
  }),
  choice: <const Value extends string>(name: string, values: ReadonlyArray<Value>): Operand<Value> => ({
    usage: name,
    choices: values,
    parser: () =>
      Args.mapEffect(Args.text({ name }), (text) => {
        const value = values.find((choice) => choice === text)
        return value === undefined
          ? Effect.fail(mismatch(oneOf(values), text, didYouMean(text, values)))
          : Effect.succeed(value)
      }),
  }),
}
