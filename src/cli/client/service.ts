import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { EnvironmentVariables } from "./home.ts"

/** All that a client knows of the process that it is in, so that one process can hold several that differ. */
export interface ClientOptions {
  /** An absolute path. */
  readonly home: string
  /** They may name the caller, and a host that this client starts inherits them. */
  readonly variables: EnvironmentVariables
  readonly umask: number
  readonly profile: string | undefined
  readonly profileCredentialFile: string | undefined
  /** The folder that holds the host's entry point. */
  readonly programFolder: string
  readonly mayStartHost: boolean
  /** Tells the host this version, for which an older one steps down. Only the CLI does. */
  readonly upgradesHost: boolean
  readonly idempotencyKey: string | undefined
  /** Shared by all of a client's calls. One that has reached a host does not undo a later `host stop` by starting another. */
  readonly memory: { hasReachedHost: boolean }
}

/** The request that the host answered with a refusal. */
export interface RefusedRequest {
  readonly operation: string
  readonly idempotencyKey: string | undefined
}

export interface ClientService {
  readonly options: ClientOptions
  /** The request that was last refused. */
  refused: RefusedRequest | undefined
}

export class Client extends Context.Tag("Client")<Client, ClientService>() {}

export const clientOptions: Effect.Effect<ClientOptions, never, Client> = Effect.map(Client, ({ options }) => options)
