import type * as Effect from "effect/Effect"
import type { Refusal } from "../../domain/refusal.ts"
import type { Client } from "../client/client.ts"
import type { Output } from "../output/output.ts"
import type { OutputHabits } from "../output/records.ts"
import { type Flag, flag, type Operand } from "./flags.ts"

/** What a command does. It gives its exit code, or nothing for 0. */
// biome-ignore lint/suspicious/noConfusingVoidType: most commands end with an effect that gives nothing
export type Action<A = number | void> = Effect.Effect<A, Refusal, Client | Output>

export type Flags = Readonly<Record<string, Flag<unknown>>>
export type Operands = Readonly<Record<string, Operand<unknown>>>

export type ValuesOf<Specs> = {
  readonly [Name in keyof Specs]: Specs[Name] extends { readonly absent: infer A }
    ? A
    : Specs[Name] extends Operand<infer A>
      ? A
      : never
}

export interface Command<F extends Flags = Flags, O extends Operands = Operands> extends OutputHabits {
  readonly summary: string
  readonly details?: string
  readonly examples?: ReadonlyArray<string>
  readonly operands?: O
  readonly flags?: F
  run(values: ValuesOf<F> & ValuesOf<O>): Action
}

export const command = <F extends Flags, O extends Operands>(declaration: Command<F, O>): Command =>
  declaration as Command

/** Commands by the words that name them, such as "sessions queue list". */
export type Commands = Readonly<Record<string, Command>>

/** Every command takes these. */
export const commonFlags = {
  json: flag.switch("json", "Print JSON"),
  jsonl: flag.switch("jsonl", "Print JSON, one record a line"),
  color: flag.choice("color", "WHEN", ["auto", "always", "never"], "Use colour"),
  noColor: flag.switch("no-color", "Use no colour"),
  profile: flag.text("profile", "NAME", "Act as this profile (or set DROVER_PROFILE)"),
  profileCredentialFile: flag.text("profile-credential-file", "FILE", "Where its credential is, if not in the store"),
  noStart: flag.switch("no-start", "Exit 8 rather than start the host"),
}
