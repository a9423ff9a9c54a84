import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { SteerProgress } from "../../../domain/decisions/steering.ts"
import type { InputId } from "../../../domain/ids.ts"
import type { RunnerName } from "../../../domain/runner-names.ts"
import type {
  AgentDefinition,
  Answers,
  Binding,
  PermissionDetails,
  Question,
  Resolution,
  RunnerCapabilities,
  Usage,
  Variables,
} from "../../../domain/values.ts"
import type { ThinkingLevel } from "../../../domain/vocabulary.ts"
import type { RunFailure } from "../run-failure.ts"
import type { Place } from "../runtimes/runtime.ts"

export type TextKind = "assistant_message" | "reasoning" | "summary" | "system"

/** What an agent did, in Drover's terms. Every runner translates its program's messages into these. */
export type AgentEvent =
  /** Text joins the open item while its kind and `messageId` stay the same. */
  | { readonly type: "text"; readonly kind: TextKind; readonly text: string; readonly messageId?: string | undefined }
  | { readonly type: "text.end" }
  | {
      readonly type: "tool.started"
      readonly callId: string
      readonly tool: string
      readonly title: string
      readonly input?: unknown
    }
  | {
      readonly type: "tool.completed"
      readonly callId: string
      readonly tool: string
      readonly output: string
      readonly failed: boolean
    }
  /** With `cumulative`, the fields given are the conversation's running totals, and the host takes the differences. */
  | { readonly type: "usage"; readonly usage: Partial<Usage>; readonly cumulative: boolean }
  | { readonly type: "steer"; readonly inputId: InputId; readonly progress: SteerProgress }
  /** Send it once the agent has saved enough to resume from `contextId`. */
  | { readonly type: "context"; readonly contextId: string; readonly resumable: boolean }

export type AgentRequest =
  /** `edit` says that the call only writes the files in `details.paths`, which is what `accept-edits` may allow. */
  | { readonly kind: "permission"; readonly details: PermissionDetails; readonly edit?: boolean }
  | { readonly kind: "question"; readonly details: { readonly questions: ReadonlyArray<Question> } }
  | { readonly kind: "authentication"; readonly details: { readonly url?: string; readonly instructions: string } }

export interface Answer {
  readonly resolution: Resolution
  /** One array for each question, where the resolution is `answered`. */
  readonly answers?: Answers | undefined
}

export interface PromptAttachment {
  readonly name: string
  readonly mediaType: string
  /** Where the agent can read it. */
  readonly path: string
  readonly content: Effect.Effect<Buffer, RunFailure>
}

export interface Prompt {
  readonly inputId: InputId
  readonly text: string
  readonly attachments: ReadonlyArray<PromptAttachment>
}

/** An MCP server with its secrets filled in. They must not go on a command line or into a file. */
export type McpEndpoint = { readonly name: string } & (
  | { readonly command: ReadonlyArray<string>; readonly env: Variables }
  | { readonly url: string; readonly headers: Variables }
)

export interface Launch {
  readonly place: Place
  readonly definition: AgentDefinition
  readonly workspace: string
  readonly bindings: ReadonlyArray<Binding>
  /** What `place` gives every process. A runner reads it only to add to a variable that the user may have set. */
  readonly environment: Variables
  readonly model: string | undefined
  readonly thinking: ThinkingLevel | undefined
  readonly mcpServers: ReadonlyArray<McpEndpoint>
  /** The conversation to resume. If it is gone, fail with `not_resumable`, and never begin a fresh one. */
  readonly contextId: string | undefined
  readonly emit: (event: AgentEvent) => void
  /**
   * Asks for every permission, whatever the mode: the host answers those that the mode decides.
   * Interrupting it withdraws the request. It resolves as `cancelled` when the run stops.
   */
  readonly ask: (request: AgentRequest) => Effect.Effect<Answer>
  /** Resolves when a run should wait no longer for an agent that has said that it will go on by itself. */
  readonly patience: Effect.Effect<void>
  /** Call it when `ownTurns.isWaiting` becomes true. */
  readonly onOwnTurn: () => void
}

/** One running agent. It may serve many runs, one at a time, until the scope that opened it closes. */
export interface Agent {
  /**
   * Works on one input until the agent is done with it, its sub-agents included.
   * When it returns, each steer has been reported as read or handled, or the agent will never read it.
   */
  readonly turn: (prompt: Prompt) => Effect.Effect<"completed" | "cancelled", RunFailure>
  /** Hands a steer over, and reports its progress through `emit`. One that comes too late is left unreported. */
  readonly steer?: (prompt: Prompt) => Effect.Effect<void, RunFailure>
  /** Asks the turn to end. The host ends the processes afterwards, whether or not this works. */
  readonly cancel?: Effect.Effect<void, RunFailure>
  /** Set on an agent that can begin a turn unprompted. What it does then waits for `join`, or for the next `turn`. */
  readonly ownTurns?: {
    readonly isWaiting: () => boolean
    readonly join: Effect.Effect<"completed" | "cancelled", RunFailure>
  }
  /** The commands that it says it has running in the background. They end with it. */
  readonly tasks?: () => ReadonlyArray<string>
  /** Its conversation lives only in this process, so a cancel that it obeys ends just what the turn started. */
  readonly isIrreplaceable?: boolean
  /** Resolves when the agent can take no more turns, after all that it said has been emitted. It must, once a turn has failed with `agent_exited`. */
  readonly gone: Effect.Effect<RunFailure>
}

export interface Runner {
  readonly capabilities: RunnerCapabilities
  /** Set on a runner that is an agent by itself, with no definition. */
  readonly builtIn?: { readonly description: string; readonly program: string; readonly install?: string }
  /** Starts the agent, and returns when it is ready for a turn. The host bounds the wait and adds stderr to a failure. */
  readonly open: (launch: Launch) => Effect.Effect<Agent, RunFailure, Scope>
}

export type RunnerCatalog = Readonly<Record<RunnerName, Runner>>

export class Runners extends Context.Tag("Runners")<Runners, RunnerCatalog>() {}
