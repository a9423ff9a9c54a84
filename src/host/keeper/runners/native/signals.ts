import { type RunFailure, runFailure } from "../../run-failure.ts"
import type { JsonObject } from "../json-values.ts"
import type { AgentEvent, AgentRequest, Answer, TextKind } from "../runner.ts"
import type { Program } from "./programs.ts"

export type TurnEnding = "completed" | "cancelled" | RunFailure

/** What one message of a program means. A translator only gives these, and the channel acts on them. */
export type Signal =
  | AgentEvent
  /** The answer to a request of Drover's. */
  | { readonly type: "response"; readonly id: unknown; readonly result: unknown; readonly error: string | undefined }
  | {
      readonly type: "ask"
      readonly id: unknown
      readonly request: AgentRequest
      readonly reply: (answer: Answer) => JsonObject
    }
  | { readonly type: "withdraw"; readonly id: unknown }
  /** A reply that needs no caller's decision. */
  | { readonly type: "send"; readonly message: JsonObject }
  /** The program is at work on the prompt, and can be steered or cancelled. */
  | { readonly type: "turn.begin" }
  /** The program was idle, and is at work again, be it prompted or not. */
  | { readonly type: "work.begin" }
  /** What the program will go on from by itself, such as a command in the background. Each replaces the last. */
  | { readonly type: "work.promised"; readonly promises: ReadonlyMap<string, string> }
  | { readonly type: "turn.end"; readonly ending: TurnEnding }

export type SignalOf<Type extends Signal["type"]> = Extract<Signal, { readonly type: Type }>

export type Signals = ReadonlyArray<Signal>

/** What a model is told when it may not go ahead. */
export const DENIED = "The user did not allow this."
export const UNANSWERED = "The user did not answer."

export const textSignals = (kind: TextKind, text: string, messageId?: string): Signals =>
  text === "" ? [] : [{ type: "text", kind, text, messageId }]

/** An item that comes in one piece. */
export const wholeText = (kind: TextKind, text: string): Signals =>
  text === "" ? [] : [{ type: "text.end" }, { type: "text", kind, text }, { type: "text.end" }]

export const signInFailure = ({ title, signIn }: Program, cause: string): RunFailure =>
  runFailure("authentication_required", `${title} is not signed in: ${cause}\nSign in with: ${signIn}`)

export const modelFailure = (program: Program, cause: string, isSignedOut: boolean): RunFailure =>
  isSignedOut
    ? signInFailure(program, cause)
    : runFailure("agent_error", cause || `${program.title} failed and gave no reason.`)

export const cutShort = ({ title }: Program): RunFailure =>
  runFailure("agent_error", `${title} stopped before it had finished: the model reached its output limit.`)
