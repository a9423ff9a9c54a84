import * as Effect from "effect/Effect"
import { type Caller, inScope, requireAllowedAgent } from "../../../domain/authority.ts"
import { variableOf } from "../../../domain/bindings.ts"
import type { PreparedMessage } from "../../../domain/decisions/command.ts"
import type { Blueprint } from "../../../domain/decisions/decision.ts"
import { titleFrom } from "../../../domain/decisions/inputs.ts"
import type { SessionId } from "../../../domain/ids.ts"
import type { InputOf } from "../../../domain/operations/index.ts"
import { attempt, type Refusal, refusal } from "../../../domain/refusal.ts"
import type { Session } from "../../../domain/session.ts"
import type { AgentDefinition, Binding, SessionSetup, Variables } from "../../../domain/values.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import { type RunnerCatalog, Runners } from "../../keeper/runners/runner.ts"
import { requireHonoured } from "../../keeper/runtimes/definition-keys.ts"
import type { Config } from "../../os/config.ts"
import { checkoutOf, projectOf, requireFolder, resolveLinks, workspaceAt } from "../../os/folders.ts"
import { Home } from "../../os/home.ts"
import { defaultAgent, findAgent } from "../definitions/catalog.ts"
import { worktreeOwnerOf } from "../workspaces/relocation.ts"
import { planWorktree } from "../workspaces/worktrees.ts"

const UNTITLED = "New session"

type Needs = Home | Config | Runners | EventLog | SessionStates

export interface SetupRequest extends Omit<InputOf<"create">, "workspace" | "environment"> {
  readonly workspace?: string | undefined
  readonly caller: Caller
  readonly variables: Variables | undefined
  readonly message: PreparedMessage | undefined
  /** A Worker takes from its parent whatever is not given. */
  readonly parent?: Session | undefined
}

const requiredVariablesOf = ({ env = [], mcpServers = {} }: AgentDefinition): ReadonlyArray<string> => [
  ...new Set([
    ...env,
    ...Object.values(mcpServers).flatMap((server) => ("url" in server ? (server.bearerTokenEnv ?? []) : server.env)),
  ]),
]

/** What a definition alone says of a session. */
export const settingsOf = (
  definition: AgentDefinition,
  runners: RunnerCatalog,
): Omit<SessionSetup, "projectPath" | "checkoutPath" | "workspace" | "bindings" | "ancestors"> => ({
  agent: definition.name,
  runner: definition.runner,
  model: definition.model,
  runtime: definition.runtime ?? "local",
  thinking: definition.thinking,
  authorization: definition.authorization ?? "ask-for-approval",
  requiredVariables: requiredVariablesOf(definition),
  steering: runners[definition.runner].capabilities.steering,
})

/** Scope comes first, so that a caller cannot learn which folders exist outside it. A Worker's folders are its parent's concern. */
const requireFolderInScope = Effect.fnUntraced(function* (
  { caller: { scope }, parent }: SetupRequest,
  given: string,
): Effect.fn.Return<string, Refusal> {
  const path = resolveLinks(given)
  if (parent !== undefined)
    return yield* given === parent.setup.workspace.path ? requireFolder(given) : Effect.succeed(path)
  const projectPath = scope.kind === "projects" ? yield* projectOf(path) : path
  if (inScope(scope, undefined, { projectPath, workspace: { path }, ancestors: [] })) return yield* requireFolder(given)
  return yield* refusal("outside_scope", `${given} is outside this caller's scope.`)
})

const bindingsOf = (request: SetupRequest): Effect.Effect<ReadonlyArray<Binding>, Refusal> => {
  const { bindings, parent } = request
  if (bindings === undefined) return Effect.succeed(parent?.setup.bindings ?? [])
  const twice = bindings.map(variableOf).find((variable, index, all) => all.indexOf(variable) !== index)
  if (twice !== undefined) return refusal("invalid_request", `Two bindings would be ${twice}. Give each its own name.`)
  return Effect.forEach(bindings, ({ name, path }) =>
    Effect.map(requireFolderInScope(request, path), (folder) => ({ name, path: folder })),
  )
}

const definitionOf = Effect.fnUntraced(function* (
  { agent, caller, parent, variables }: SetupRequest,
  checkout: string,
): Effect.fn.Return<AgentDefinition, Refusal, Needs> {
  if (agent !== undefined) yield* attempt(() => requireAllowedAgent(caller, agent))
  const inherited =
    agent === undefined && parent ? (yield* EventLog).text<"session.created">(parent.createdAt)?.definition : undefined
  const definition =
    inherited ??
    (yield* agent === undefined ? defaultAgent(variables?.PATH ?? process.env.PATH) : findAgent(agent, checkout))
  yield* attempt(() => requireAllowedAgent(caller, definition.name))
  return definition
})

/** A Worker that is another agent must not get out of its parent's network by that alone. */
const confinedLike = (
  parent: Session | undefined,
  runtime: SessionSetup["runtime"],
  definition: AgentDefinition,
): Effect.Effect<AgentDefinition, Refusal, EventLog> =>
  Effect.map(EventLog, (log) => {
    if (parent?.setup.runtime !== runtime || definition.network !== undefined) return definition
    const network = log.text<"session.created">(parent.createdAt)?.definition.network
    return network === undefined ? definition : { ...definition, network }
  })

/** With it, a placement shows where a worktree would be, short of the folder that is named after its session. */
const NO_ID_YET = "" as SessionId

/** Reads all that a new session is locked to. */
export const prepareSession = Effect.fnUntraced(function* (
  request: SetupRequest,
): Effect.fn.Return<Blueprint, Refusal, Needs> {
  const { parent, message, baseRef } = request
  const directory = yield* requireFolderInScope(request, request.directory)
  const checkoutPath = parent?.setup.checkoutPath ?? checkoutOf(directory)
  const named = yield* definitionOf(request, checkoutPath)
  const contained = parent?.setup.runtime === "local" ? undefined : parent?.setup.runtime
  const runtime = request.runtime ?? contained ?? named.runtime ?? "local"
  const definition = yield* confinedLike(parent, runtime, named)
  yield* requireHonoured(runtime, definition)

  const wantsWorktree = (request.workspace ?? definition.workspace) === "new-worktree"
  if (baseRef !== undefined && !wantsWorktree)
    return yield* refusal("invalid_request", "--base-ref goes with --workspace new-worktree.")
  const around = parent && worktreeOwnerOf(yield* SessionStates, parent)?.setup.worktree
  const placement = wantsWorktree
    ? yield* planWorktree(yield* Home, directory, around, baseRef)
    : yield* Effect.map(workspaceAt(directory), (workspace) => () => ({ workspace }))

  const setup: Omit<SessionSetup, "workspace"> = {
    ...settingsOf(definition, yield* Runners),
    model: request.model ?? (parent?.setup.agent === definition.name ? parent.setup.model : definition.model),
    runtime,
    projectPath: parent?.setup.projectPath ?? (yield* projectOf(directory)),
    checkoutPath,
    bindings: yield* bindingsOf(request),
    ancestors: parent ? [...parent.setup.ancestors, parent.id] : [],
    thinking: request.thinking ?? definition.thinking,
    hostDocker: definition.hostDocker,
  }
  if (parent === undefined && !inScope(request.caller.scope, undefined, { ...setup, ...placement(NO_ID_YET) }))
    return yield* refusal(
      "outside_scope",
      `A worktree holds all of ${setup.projectPath}, which is outside this caller's scope.`,
    )
  const title = request.title ?? (message && titleFrom(message.content))
  return (id) => ({
    data: { ...setup, ...placement(id), titled: title !== undefined },
    text: { title: title ?? UNTITLED, definition },
  })
})
