import type { SessionId } from "../ids.ts"
import type { creationOperations, sessionOperations } from "../operations/control.ts"
import type { InputOf, OutcomeOf } from "../operations/index.ts"
import type { exportCommands } from "../operations/portability.ts"
import type { workerCommands } from "../operations/workers.ts"
import type { InputText, KeptEnvironment } from "../values.ts"
import type { Blueprint, Decision } from "./decision.ts"

export type SessionCommandName =
  | keyof typeof sessionOperations
  | keyof typeof creationOperations
  | keyof typeof workerCommands
  | keyof typeof exportCommands

/** A message whose attachments the host has read. */
export interface PreparedMessage {
  readonly content: InputText
  readonly bytes: number
  readonly sha256: string
}

export interface MergePlan {
  /** The worktree's files, as a git tree. */
  readonly tree: string
  /** The name under which the session's store has it pinned. */
  readonly checkpoint: string
}

/** Another session's transcript, cut to fit one input. */
export interface Handover {
  readonly fromSessionId: SessionId
  readonly text: string
  readonly bytes: number
  readonly leftOutItems: number
}

/** What the host reads from the world for the commands that need it. */
export interface Prepared {
  readonly create: { readonly blueprint: Blueprint }
  readonly launch: { readonly blueprint: Blueprint; readonly handover?: Handover | undefined }
  readonly spawn: { readonly blueprint: Blueprint }
  readonly report: { readonly targetId?: SessionId | undefined }
  readonly merge: { readonly plan: MergePlan }
  readonly "delegations-accept": { readonly plan?: MergePlan }
}

/** An operation's input as a decider gets it: files are read, and the environment's secrets are gone. */
export type CommandOf<Name extends SessionCommandName> = {
  readonly [Field in keyof InputOf<Name>]: Field extends "message"
    ? PreparedMessage
    : Field extends "environment"
      ? KeptEnvironment | undefined
      : InputOf<Name>[Field]
} & (Name extends keyof Prepared ? Prepared[Name] : unknown)

/** The part of an outcome that differs between commands. */
export type ResultOf<Name extends SessionCommandName> = Omit<OutcomeOf<Name>, "sessionId" | "afterSequence"> & {
  readonly sessionId?: SessionId
}

export type Decider<Name extends SessionCommandName> = (decision: Decision, command: CommandOf<Name>) => ResultOf<Name>
