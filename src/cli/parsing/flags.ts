import * as Args from "@effect/cli/Args"
import * as HelpDoc from "@effect/cli/HelpDoc"
import * as Options from "@effect/cli/Options"
import * as ValidationError from "@effect/cli/ValidationError"
import * as Effect from "effect/Effect"
import { limits } from "../../domain/limits.ts"

/** A flag is plain data until it is typed, so that a command pays only for the parsers that it uses. */
export interface Flag<A> {
  readonly name: string
  readonly description: string
  /** What the help shows for its value. A flag without one is a switch. */
  readonly placeholder?: string
  readonly isRepeatable?: boolean
  readonly absent: A
  /** Parses one occurrence. */
  readonly parser: () => Options.Options<unknown>
}

export interface Operand<A> {
  readonly usage: string
  readonly parser: () => Args.Args<A>
}

const parsed = <A>(
  name: string,
  placeholder: string,
  description: string,
  expected: string,
  parse: (text: string) => A | undefined,
): Flag<A | undefined> => ({
  name,
  placeholder,
  description,
  absent: undefined,
  parser: () =>
    Options.mapEffect(Options.text(name), (text) => {
      const value = parse(text)
      return value === undefined
        ? Effect.fail(ValidationError.invalidValue(HelpDoc.p(`expected ${expected}, and got "${text}"`)))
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
  const [, amount, unit = "s"] = /^(\d+(?:\.\d+)?|\.\d+)(ms|s|m|h|d|w)?$/.exec(text) ?? []
  const ms = Math.round(Number(amount) * (MS_PER_UNIT[unit] ?? 0))
  return Number.isSafeInteger(ms) ? ms : undefined
}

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
  ): Flag<Value | undefined> => ({
    name,
    placeholder,
    description: `${description}: ${values.join(", ")}`,
    absent: undefined,
    parser: () => Options.choice(name, values),
  }),
  count: (name: string, description: string): Flag<number | undefined> =>
    parsed(name, "N", description, "a whole number", (text) => (/^\d{1,15}$/.test(text) ? Number(text) : undefined)),
  /** In milliseconds. A bare number is seconds. */
  duration: (name: string, description: string): Flag<number | undefined> =>
    parsed(name, "DURATION", description, "a duration such as 90s, 5m, 12h, 7d or 4w", parseDuration),
  /** A duration that a timer has to hold. */
  delay: (name: string, placeholder: string, description: string): Flag<number | undefined> =>
    parsed(name, placeholder, description, "seconds, or a duration such as 5m, of at most 24 days", (text) => {
      const ms = parseDuration(text)
      return ms !== undefined && ms <= limits.timerMs ? ms : undefined
    }),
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
    parser: () =>
      Args.choice(
        values.map((value): [string, Value] => [value, value]),
        { name },
      ),
  }),
}
