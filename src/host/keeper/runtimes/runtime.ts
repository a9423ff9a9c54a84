import type { Readable, Writable } from "node:stream"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { SessionId } from "../../../domain/ids.ts"
import type { Refusal } from "../../../domain/refusal.ts"
import type { Session } from "../../../domain/session.ts"
import type { AgentDefinition, Variables } from "../../../domain/values.ts"
import type { RuntimeName } from "../../../domain/vocabulary.ts"
import type { Settings } from "../../os/config.ts"
import type { RunEnvironment } from "../run-environment.ts"
import type { RunFailure } from "../run-failure.ts"

export interface ProcessExit {
  readonly succeeded: boolean
  /** Such as "exited with status 3" or "was ended by SIGKILL". */
  readonly description: string
}

export interface AgentProcess {
  /** Writing to a process that has gone is harmless. */
  readonly stdin: Writable
  readonly stdout: Readable
  /** Resolves once the process has exited and what it wrote has been read. */
  readonly exited: Effect.Effect<ProcessExit>
}

/** Where one agent lives. Closing its scope ends every process that was launched there, and all that they started. */
export interface Place {
  /** Starts a program in the workspace, with the session's environment and then `variables`. */
  readonly launch: (command: ReadonlyArray<string>, variables?: Variables) => Effect.Effect<AgentProcess, RunFailure>
  /** Writes a scratch file of the session, and gives the path at which the agent can read it. */
  readonly provide: (name: string, content: string | Uint8Array) => Effect.Effect<string, RunFailure>
  /** The end of what the programs here wrote to stderr. */
  readonly stderr: () => string
  /** Notes the processes that exist now, and gives an effect that ends all the others. */
  readonly mark: Effect.Effect<Effect.Effect<void>>
  /** The jobs that no longer descend from a launched program. */
  readonly strays?: {
    /** Their commands, unless the place does not answer. */
    readonly list: Effect.Effect<ReadonlyArray<string> | undefined>
    /** Ends all but them. Where that is not possible, the agent is kept for as long as they last. */
    readonly endOthers?: Effect.Effect<void>
  }
  /** Resolves if the place itself goes away, so that it is not kept warm. */
  readonly lost?: Effect.Effect<RunFailure>
  /** Brings the place up to date with the user's files. */
  readonly beforeRun?: Effect.Effect<void, RunFailure>
  /** Brings home what the run changed. Closing the scope does so too. */
  readonly afterRun?: Effect.Effect<void, RunFailure>
}

/** What a keeper knows of its session. */
export type SessionAtWork = Pick<Session, "id" | "setup" | "thinking" | "context" | "environment">

export interface Site {
  /** It goes in the notes by which a host finds what a dead keeper left. */
  readonly keeperId: string
  readonly session: SessionAtWork
  readonly definition: AgentDefinition
  /** What every process in the place gets. */
  readonly environment: Variables
  /** All that came with the input. An engine's client needs some of what a contained agent must not see. */
  readonly caller: RunEnvironment
  readonly settings: Settings
  /** Puts a note into the transcript. */
  readonly tell: (text: string) => void
}

/** A container or sandbox that carries this home's label. */
export interface Leftover {
  readonly id: string
  readonly sessionId: SessionId | undefined
  /** An agent is in it, or its session will resume in it. Then it may go only with the session. */
  readonly inUse: boolean
  readonly remove: Effect.Effect<void, Refusal>
}

export interface Runtime {
  readonly open: (site: Site) => Effect.Effect<Place, RunFailure, Scope>
  /** Ends what some keepers of this home left running. What a host of 0.1.0 left has no keeper. */
  readonly reap: (isDead: (keeperId: string | undefined) => boolean) => Effect.Effect<void>
  /** Tells the host what a keeper is about to use, where `reap` and `leftovers` need it too. */
  readonly learn?: (site: Pick<Site, "session" | "caller" | "settings">) => Effect.Effect<void>
  /** Asks only the engines and services that this home has used. */
  readonly leftovers: Effect.Effect<ReadonlyArray<Leftover>, Refusal>
}

export class Runtimes extends Context.Tag("Runtimes")<Runtimes, Readonly<Record<RuntimeName, Runtime>>>() {}

export const reapAll = (
  runtimes: Context.Tag.Service<Runtimes>,
  isDead: (keeperId: string | undefined) => boolean,
): Effect.Effect<void> =>
  Effect.forEach(Object.values(runtimes), ({ reap }) => reap(isDead), { concurrency: "unbounded", discard: true })
