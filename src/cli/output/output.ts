import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import { constVoid } from "effect/Function"

const codes = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const
export type Style = keyof typeof codes

/** Text with styles. Only a style can put an escape sequence on a terminal: whatever is in a string is shown, not obeyed. */
export type Text = string | { readonly style: Style; readonly text: string } | ReadonlyArray<Text> | undefined

export const styled = (style: Style, text: string): Text => ({ style, text })

export interface OutputStream {
  /** Returns once the text has been taken, so that a slow reader slows the command and loses nothing. */
  readonly write: (text: Text) => Effect.Effect<void>
  /** Resolves once a write has found the reader gone. From then on writes are dropped, and the exit code is unchanged. */
  readonly closed: Effect.Effect<void>
  readonly isTerminal: () => boolean
  /** Infinite where it is not a terminal. */
  readonly columns: () => number
  /** Writes what must not be altered: an escape sequence of Drover's own, or bytes for a pipe. */
  readonly raw: (content: string | Uint8Array) => Effect.Effect<void>
}

export interface OutputService {
  readonly isJson: boolean
  readonly out: OutputStream
  readonly err: OutputStream
}

export class Output extends Context.Tag("Output")<Output, OutputService>() {}

// biome-ignore lint/suspicious/noControlCharactersInRegex: finding them is the point
const CONTROL = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)/g

/** The escapes are JSON's, so that JSON on a terminal stays JSON. */
export const escapeControls = (text: string): string =>
  text.replace(CONTROL, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`)

type Color = "auto" | "always" | "never"

const channel = (open: () => NodeJS.WriteStream, color: Color): OutputStream => {
  let opened: NodeJS.WriteStream | undefined
  const closed = Deferred.unsafeMake<void>(FiberId.none)
  // Opening a standard stream costs a millisecond, so it waits until there is something to say.
  const stream = (): NodeJS.WriteStream => (opened ??= open().on("error", constVoid))
  const isTerminal = (): boolean => stream().isTTY === true
  const hasColor = (): boolean =>
    color === "always" || (color === "auto" && isTerminal() && !process.env.NO_COLOR && process.env.TERM !== "dumb")
  const render = (whole: Text): string => {
    const isEscaped = isTerminal()
    const isColored = hasColor()
    let rendered = ""
    const add = (text: Text): void => {
      if (text === undefined) return
      if (typeof text === "string") rendered += isEscaped ? escapeControls(text) : text
      else if (!("style" in text)) text.forEach(add)
      else {
        if (isColored) rendered += `\x1b[${codes[text.style]}m`
        add(text.text)
        if (isColored) rendered += "\x1b[0m"
      }
    }
    add(whole)
    return rendered
  }
  const put = (raw: () => string | Uint8Array): Effect.Effect<void> =>
    Effect.async((resume) => {
      stream().write(raw(), (error?: NodeJS.ErrnoException | null) => {
        if (error && error.code !== "EPIPE") process.exit(1)
        resume(error ? Effect.asVoid(Deferred.succeed(closed, undefined)) : Effect.void)
      })
    })
  return {
    write: (text) => put(() => render(text)),
    raw: (content) => put(() => content),
    closed: Deferred.await(closed),
    isTerminal,
    columns: () => (isTerminal() && stream().columns) || Number.POSITIVE_INFINITY,
  }
}

export const makeOutput = (isJson: boolean, color: Color): OutputService => ({
  isJson,
  out: channel(() => process.stdout, color),
  err: channel(() => process.stderr, color),
})

/** For long or endless output: it stops, with nothing, once stdout has no reader. */
export const whileRead = <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A | undefined, E, R | Output> =>
  Effect.flatMap(Output, ({ out }) => Effect.raceFirst(work, Effect.as(out.closed, undefined)))

export const print = (...text: ReadonlyArray<Text>): Effect.Effect<void, never, Output> =>
  Effect.flatMap(Output, ({ out }) => out.write([text, "\n"]))

/** For what a person should see and a script should not parse. */
export const note = (...text: ReadonlyArray<Text>): Effect.Effect<void, never, Output> =>
  Effect.flatMap(Output, ({ err }) => err.write([text, "\n"]))
