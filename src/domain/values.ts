import * as Schema from "effect/Schema"
import { about } from "./about.ts"
import { RunId, SessionId } from "./id-schemas.ts"
import { runnerNames } from "./runner-names.ts"
import {
  authorizationModes,
  capabilities,
  delegationStates,
  exportFormats,
  exportScopes,
  type ItemKind,
  roleOfItemKind,
  runtimeNames,
  thinkingLevels,
  workspaceModes,
} from "./vocabulary.ts"

// The shapes that events, commands and replies share.

export const Mode = Schema.Literal(...authorizationModes)
export const Thinking = Schema.Literal(...thinkingLevels)
export const Runner = Schema.Literal(...runnerNames)
export const Runtime = Schema.Literal(...runtimeNames)
export const Kind = Schema.Literal(...(Object.keys(roleOfItemKind) as Array<ItemKind>))

export const ExportFormat = Schema.Literal(...exportFormats)
export const ExportScope = Schema.Literal(...exportScopes)
export const DelegationStateName = Schema.Literal(...delegationStates)

export const Strings = Schema.Array(Schema.String)
export const Variables = Schema.Record({ key: Schema.String, value: Schema.String })
export type Variables = typeof Variables.Type

export const Cursor = Schema.Struct({
  hostInstanceId: about(
    "The host that gave the cursor out, by which a later one checks that it has the same history",
    Schema.String,
  ),
  sequence: about("The last event that the cursor is past", Schema.NonNegativeInt),
})
export type Cursor = typeof Cursor.Type

export const Workspace = Schema.Struct({
  path: Schema.String,
  branch: Schema.optional(Schema.String),
  baseCommit: about("The commit that the session began from", Schema.optional(Schema.String)),
})
export type Workspace = typeof Workspace.Type

/** A checkout that Drover made for one session. */
export const Worktree = Schema.Struct({
  path: Schema.String,
  origin: about("The checkout that it was made from, and that it merges into", Schema.String),
  gitDirectory: Schema.String,
  /** The full name of the branch that it began from, if it began from one. */
  baseBranch: Schema.optional(Schema.String),
})
export type Worktree = typeof Worktree.Type

export const Binding = Schema.Struct({ name: Schema.String, path: Schema.String })
export type Binding = typeof Binding.Type

export const Attachment = Schema.Struct({
  name: Schema.String,
  mediaType: Schema.String,
  bytes: Schema.Number,
  sha256: about(
    "The hash of the content, which is also its file's name in the store",
    Schema.String.pipe(Schema.pattern(/^[0-9a-f]{64}$/)),
  ),
})
export type Attachment = typeof Attachment.Type

export const InputText = Schema.Struct({ text: Schema.String, attachments: Schema.optional(Schema.Array(Attachment)) })
export type InputText = typeof InputText.Type

export const Umask = Schema.Int.pipe(Schema.between(0, 0o777))

/** All that the log holds of an environment: `PATH`, `HOME`, the locale, the umask and a connection's name. */
export const KeptEnvironment = Schema.Struct({
  variables: Variables,
  connection: Schema.optional(Schema.String),
  umask: Schema.optional(Umask),
})
export type KeptEnvironment = typeof KeptEnvironment.Type

export const Question = Schema.Struct({
  text: Schema.String,
  options: Schema.optional(Strings),
  multiple: about("More than one option may be chosen", Schema.Boolean),
  closed: about("Set where the agent takes nothing but the options", Schema.optional(Schema.Literal(true))),
})
export type Question = typeof Question.Type

const Route = Schema.Struct({ from: Schema.String, to: Schema.String })

/** All that decides what a permission allows. */
export const PermissionDetails = Schema.Struct({
  tool: Schema.String,
  title: Schema.String,
  command: Schema.optional(Schema.String),
  directory: about("The folder that a command runs in, with its links resolved", Schema.optional(Schema.String)),
  leavesSandbox: about(
    "The agent asks to act outside its own sandbox, or to widen it",
    Schema.optional(Schema.Boolean),
  ),
  mayLeaveSandbox: about(
    "The agent has not asked to leave its sandbox, but once it is allowed, it can do so without asking again",
    Schema.optional(Schema.Boolean),
  ),
  background: about("The command goes on after the call has returned", Schema.optional(Schema.Boolean)),
  rights: about(
    "What the agent gains besides, such as a host to reach or a folder to write to",
    Schema.optional(Strings),
  ),
  paths: Schema.optional(Strings),
  moves: Schema.optional(Schema.Array(Route)),
  deletions: Schema.optional(Strings),
  links: about("Where those of the paths lead that pass through a symbolic link", Schema.optional(Schema.Array(Route))),
  diff: Schema.optional(Schema.String),
  arguments: about("As JSON, the call's arguments that no other field shows", Schema.optional(Schema.String)),
  reason: about("Why the agent asks, in its own words", Schema.optional(Schema.String)),
})
export type PermissionDetails = typeof PermissionDetails.Type

export const RequestKind = Schema.Literal("permission", "question", "authentication")
export type RequestKind = typeof RequestKind.Type

export const RequestDetails = Schema.Union(
  PermissionDetails,
  Schema.Struct({ questions: Schema.Array(Question) }),
  Schema.Struct({ url: Schema.optional(Schema.String), instructions: Schema.String }),
)
export type RequestDetails = typeof RequestDetails.Type

/** `cancelled` means that nobody decided: the run ended, or the agent took the request back. */
export const Resolution = Schema.Literal("allowed", "denied", "answered", "cancelled")
export type Resolution = typeof Resolution.Type

export const Answers = Schema.Array(Strings)
export type Answers = typeof Answers.Type

export const PauseReason = Schema.Literal("requested", "run_failed", "run_cancelled", "host_lost", "host_stopped")
export type PauseReason = typeof PauseReason.Type

export const HeldReason = Schema.Literal("environment_required", "profile_revoked")
export type HeldReason = typeof HeldReason.Type

export const StopReason = Schema.Literal(
  "interrupted",
  "ancestor_interrupted",
  "replaced",
  "time_limit",
  "host_stopped",
  "profile_revoked",
)
export type StopReason = typeof StopReason.Type

export const ReturnedSteer = Schema.Struct({ runId: RunId, idempotencyKey: Schema.String })
export type ReturnedSteer = typeof ReturnedSteer.Type

export const RunError = Schema.Struct({ code: Schema.String, message: Schema.String })
export type RunError = typeof RunError.Type

export const Usage = Schema.Struct({
  input_tokens: Schema.Number,
  output_tokens: Schema.Number,
  cache_read_tokens: Schema.Number,
  cache_write_tokens: Schema.Number,
  cost_usd: about("Null where the agent reports no cost", Schema.NullOr(Schema.Number)),
})
export type Usage = typeof Usage.Type

export const McpServer = Schema.Union(
  Schema.Struct({ command: Strings, env: Strings }),
  Schema.Struct({ url: Schema.String, bearerTokenEnv: Schema.optional(Schema.String) }),
)
export type McpServer = typeof McpServer.Type

/** An agent as a built-in or a definition file describes it. A session keeps a snapshot. */
export const AgentDefinition = Schema.Struct({
  name: Schema.String,
  source: Schema.Literal("built-in", "user", "project", "imported"),
  file: Schema.optional(Schema.String),
  runner: Runner,
  command: Schema.optional(Strings),
  description: Schema.optional(Schema.String),
  version: Schema.optional(Schema.String),
  model: Schema.optional(Schema.String),
  thinking: Schema.optional(Thinking),
  authorization: Schema.optional(Mode),
  workspace: Schema.optional(Schema.Literal(...workspaceModes)),
  runtime: Schema.optional(Runtime),
  image: Schema.optional(Schema.String),
  network: Schema.optional(Schema.String),
  memory: Schema.optional(Schema.String),
  cpus: Schema.optional(Schema.Number),
  hostDocker: Schema.optional(Schema.Boolean),
  env: Schema.optional(Strings),
  mcpServers: Schema.optional(Schema.Record({ key: Schema.String, value: McpServer })),
  instructions: Schema.optional(Schema.String),
})
export type AgentDefinition = typeof AgentDefinition.Type

export const RunnerCapabilities = Schema.Struct({
  steering: Schema.Boolean,
  questions: Schema.Boolean,
  attachments: Schema.Boolean,
  models: Schema.Boolean,
  thinking: Schema.Boolean,
  mcpServers: Schema.Boolean,
  cost: Schema.Boolean,
})
export type RunnerCapabilities = typeof RunnerCapabilities.Type

/** What a session is locked to when it is created, and the settings that it starts with. */
export const SessionSetup = Schema.Struct({
  agent: Schema.String,
  runner: Runner,
  model: Schema.optional(Schema.String),
  runtime: Runtime,
  projectPath: about("The repository, or the folder itself outside one", Schema.String),
  checkoutPath: about("The checkout that the session was started from", Schema.String),
  workspace: Workspace,
  bindings: Schema.Array(Binding),
  ancestors: about("For a Worker, the sessions above it, from the root down to its parent", Schema.Array(SessionId)),
  ceiling: about(
    "For a Worker, the mode that its parent's run had, above which it may not be set",
    Schema.optional(Mode),
  ),
  worktree: Schema.optional(Worktree),
  thinking: Schema.optional(Thinking),
  authorization: Mode,
  requiredVariables: about("The variables without which the agent is not started", Strings),
  hostDocker: about("The container gets this machine's Docker", Schema.optional(Schema.Boolean)),
  steering: about("The agent can take a message during a run", Schema.Boolean),
})
export type SessionSetup = typeof SessionSetup.Type

/** What a profile may do. */
export const Policy = Schema.Struct({
  capabilities: Schema.Array(Schema.Literal(...capabilities)),
  scope: Schema.Union(
    Schema.Struct({ kind: Schema.Literal("all") }),
    Schema.Struct({ kind: Schema.Literal("projects"), paths: Strings }),
    Schema.Struct({ kind: Schema.Literal("sessions"), ids: Schema.Array(SessionId) }),
  ),
  cap: about("The highest mode under which its text may run", Mode),
  agents: about("The agents that it may give work to. Without a list it may use any.", Schema.optional(Strings)),
  connection: about("The env file, by its name in config.json, that its runs get", Schema.optional(Schema.String)),
  attachmentRoots: about("The folders from which it may attach files", Strings),
  exportRoots: about("The folders into which it may export", Strings),
})
export type Policy = typeof Policy.Type
