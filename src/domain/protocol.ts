import type { OperationName, OutcomeOf } from "./operations/index.ts"
import type { RefusalBody, RefusalKind } from "./refusal.ts"

// What the CLI and the host agree on besides the operations.

/** Both are set by the build. */
declare const DROVER_VERSION: string
declare const DROVER_PROTOCOL_REVISION: number

export const VERSION: string = DROVER_VERSION
export const PROTOCOL_REVISION: number = DROVER_PROTOCOL_REVISION

export const routeOf = (name: OperationName): `/${string}` => `/v2/${name}`

/** Where a keeper posts each MCP request of its agent, for one JSON-RPC message in reply. Later hosts must keep serving it. */
export const TOOLS_ROUTE = "/keeper/mcp"

/** MCP clients commonly give up on a call after a minute. */
export const LONGEST_TOOL_CALL_MS = 50_000

export const headers = {
  idempotencyKey: "idempotency-key",
  version: "drover-version",
  protocolRevision: "drover-protocol",
  // What a client says of its process. They are headers, because an older host refuses a field that it does not know.
  umask: "drover-umask",
  path: "drover-path",
  allowance: "drover-allowance",
  /** How long ago a keeper first tried the request that it now sends again. */
  elapsedMs: "drover-elapsed-ms",
} as const

export const httpStatusOfKind: Readonly<Record<RefusalKind, number>> = {
  usage: 400,
  authentication: 401,
  authorization: 403,
  not_found: 404,
  timeout: 408,
  conflict: 409,
  resync_required: 410,
  internal: 500,
  host_unavailable: 503,
}

export interface Reply<Name extends OperationName> {
  readonly outcome: OutcomeOf<Name>
  /** Only a command's reply has these two. */
  readonly idempotencyKey?: string
  readonly replayed?: boolean
}

/** The body of any reply whose status is not 200, and the last line of a stream that fails. */
export interface ErrorReply {
  readonly error: RefusalBody
}

/** Paths inside a home. They are relative, because a socket's whole path may be too long to bind or dial. */
export const homeFiles = {
  log: "log.db",
  config: "config.json",
  agents: "agents",
  attachments: "attachments",
  worktrees: "worktrees",
  checkpoints: "checkpoints",
  journals: "journals",
  scratch: "scratch",
  credentials: "credentials",
  logins: "logins",
  runtimes: "runtimes",
  search: "search",
  hostLog: "host.log",
  /** These three are outside `run`, which people delete when they take it for stale. */
  lock: "host.lock",
  hostRecord: "host.pid",
  keepers: "keepers",
  run: "run",
  socket: "run/host.sock",
  /** The only lock that Drover 0.1.0 knows. */
  firstLock: "run/host.lock",
  ownerSecret: "run/owner.secret",
  /** Left by `host stop`, so that a client which finds its host gone does not start another. */
  stopped: "run/stopped",
  /** Holds the version that an older host made way for, so that its watchers do not start the old one again. */
  successor: "run/successor",
  processes: "run/processes",
  staging: "run/staging",
} as const

/** Set for every hosted agent. Under it the CLI refuses to act as the owner. */
export const AGENT_RUN_VARIABLE = "DROVER_AGENT_RUN"

/** Marks every process that descends from one agent, so that all of them can be found and ended. */
export const PROCESS_FAMILY_VARIABLE = "DROVER_PROCESS_FAMILY"

/** The host's entry point answers on this descriptor, once it is serving or has done its task. */
export const STARTUP_DESCRIPTOR = 3
export type StartupNotice<Result> = { readonly done: Result } | ErrorReply

/** A credential names its holder, so that the host has one verifier to compare it with. */
export const credentialFor = (holder: string, secret: string): string => `drover.${holder}.${secret}`

export const holderOf = (credential: string): string | undefined => /^drover\.([\w:-]+)\.[\w-]+$/.exec(credential)?.[1]

/** A credential given without a file, as a hosted agent's MCP server gets its own. */
export const CREDENTIAL_VARIABLE = "DROVER_CREDENTIAL"
