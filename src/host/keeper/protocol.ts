import type { Bulletin } from "../../domain/decisions/bulletins.ts"
import type { InputId, RequestId, RunId, SessionId } from "../../domain/ids.ts"
import type { Delta } from "../../domain/operations/views.ts"
import type { AgentDefinition, Attachment } from "../../domain/values.ts"
import type { Settings } from "../os/config.ts"
import type { RunEnvironment } from "./run-environment.ts"
import type { AgentRequest, Answer } from "./runners/runner.ts"
import type { SessionAtWork } from "./runtimes/runtime.ts"

// What a host and a keeper say to each other. A host attaches to the keepers of earlier releases, so these shapes only gain
// optional fields, and each side passes over a message that it does not know. Any message may be sent twice.

export const KEEPER_PROTOCOL = 1

export interface Assignment {
  readonly runId: RunId
  readonly session: SessionAtWork
  readonly definition: AgentDefinition
  readonly environment: RunEnvironment
  readonly settings: Settings
}

/** An input with its text. Its attachments are in the home's store. */
export interface Handoff {
  readonly inputId: InputId
  readonly text: string
  readonly attachments: ReadonlyArray<Attachment>
}

/** Environments hold secrets, so no file has them. The keeper holds them for the next host. */
export interface HeldEnvironments {
  readonly environments: ReadonlyArray<RunEnvironment>
  /** Each gives its place in that list. An input that came with no environment has null. */
  readonly inputs: ReadonlyArray<readonly [InputId, number | null]>
  readonly sessions: ReadonlyArray<readonly [SessionId, number]>
}

export interface Attach {
  readonly type: "attach"
  readonly hostInstanceId: string
  /** The last frame that this host's log has. */
  readonly position: number
  /** For the agent's calls to the host. A keeper keeps the first that it is given. */
  readonly credential: string
}

export type Order =
  | Attach
  | { readonly type: "acknowledge"; readonly position: number }
  /** `waiting` lists the inputs whose environments are still needed, where that has shrunk. */
  | {
      readonly type: "hold"
      readonly activeRunId: RunId | undefined
      readonly more: HeldEnvironments
      readonly waiting?: ReadonlyArray<InputId> | undefined
      /** A queued input would start if the active run ended. */
      readonly isFollowed: boolean
    }
  /** Gets the agent ready. Its prompt follows once the workspace has been recorded. */
  | { readonly type: "run"; readonly assignment: Assignment }
  /** Gives the turn that the agent began by itself to this run. */
  | { readonly type: "join"; readonly runId: RunId }
  | { readonly type: "prompt" | "steer"; readonly runId: RunId; readonly handoff: Handoff }
  | { readonly type: "stop"; readonly runId: RunId }
  | { readonly type: "answer"; readonly requestId: RequestId; readonly answer: Answer }
  /** Raises a request as if the agent had. Its answer is for the host alone. */
  | { readonly type: "ask"; readonly requestId: RequestId; readonly request: AgentRequest }
  | { readonly type: "store text" }
  /** Ends an agent that is between runs, and the session's jobs unless it `sparesJobs`. */
  | { readonly type: "dismiss"; readonly sparesJobs: boolean }
  /** Another host is about to take over, so there is no hurry to start one. */
  | { readonly type: "leave" }
  | { readonly type: "exit" }

export interface Greeting {
  readonly type: "greeting"
  readonly protocol: number
  readonly version: string
  /** A keeper whose origin is not its host's is replaced once it is idle. */
  readonly origin: string
  readonly homePath: string
  readonly previousHost: string | undefined
  /** The log's position must lie between these. */
  readonly acknowledged: number
  readonly sent: number
  readonly credential: string
  readonly held: HeldEnvironments
  readonly latestRun: { readonly runId: RunId; readonly stage: "assigned" | "prompted" | "ended" } | undefined
  readonly openRequestIds: ReadonlyArray<RequestId>
  readonly agent: "none" | "replaceable" | "irreplaceable"
}

export type Account =
  | Greeting
  /** One that has a bulletin is numbered, and is sent again until it is acknowledged. Deltas are sent once. */
  | { readonly type: "frame"; readonly position: number | undefined; readonly entries: ReadonlyArray<Bulletin | Delta> }
  /** It has neither an agent nor a job, and is done with this run. */
  | { readonly type: "vacant"; readonly afterRunId: RunId | undefined }
  | { readonly type: "dismissed" }

/** One end of a connection. What is sent after it has closed is dropped. */
export interface Wire<Outgoing, Incoming> {
  readonly send: (message: Outgoing) => void
  /** Call it once. */
  readonly listen: (onMessage: (message: Incoming) => void, onClose: () => void) => void
  readonly close: () => void
}

export type WireToKeeper = Wire<Order, Account>
export type WireToHost = Wire<Account, Order>
