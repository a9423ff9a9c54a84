import type { creationOperations, sessionOperations } from "../operations/control.ts"
import type { InputOf, OutcomeOf } from "../operations/index.ts"
import type { InputText, KeptEnvironment } from "../values.ts"
import type { Decision } from "./decision.ts"

export type SessionCommandName = keyof typeof sessionOperations | keyof typeof creationOperations

/** A message whose attachments the host has read. */
export interface PreparedMessage {
  readonly content: InputText
  readonly bytes: number
  readonly sha256: string
}

/** An operation's input as a decider gets it: files are read, and the environment's secrets are gone. */
export type CommandOf<Name extends SessionCommandName> = {
  readonly [Field in keyof InputOf<Name>]: Field extends "message"
    ? PreparedMessage
    : Field extends "environment"
      ? KeptEnvironment
      : InputOf<Name>[Field]
}

/** The part of an outcome that differs between commands. */
export type ResultOf<Name extends SessionCommandName> = Omit<OutcomeOf<Name>, "sessionId" | "afterSequence">

export type Decider<Name extends SessionCommandName> = (decision: Decision, command: CommandOf<Name>) => ResultOf<Name>
