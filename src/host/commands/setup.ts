import * as Effect from "effect/Effect"
import { type Caller, inScope, requireAllowedAgent } from "../../domain/authority.ts"
import type { PreparedMessage } from "../../domain/decisions/command.ts"
import { Decision, type Facts } from "../../domain/decisions/decision.ts"
import { titleFrom } from "../../domain/decisions/inputs.ts"
import type { InputOf } from "../../domain/operations/index.ts"
import { asRefusal, type Refusal, refusal } from "../../domain/refusal.ts"
import type { AgentDefinition, SessionSetup, Variables } from "../../domain/values.ts"
import { defaultAgent, findAgent } from "../agents/catalog.ts"
import type { Config } from "../config.ts"
import { checkoutOf, projectOf, requireFolder, resolveLinks, workspaceAt } from "../folders.ts"
import type { Home } from "../home.ts"
import { Runners } from "../runners/runner.ts"

const UNTITLED = "New session"

const requiredVariablesOf = ({ env = [], mcpServers = {} }: AgentDefinition): ReadonlyArray<string> => [
  ...new Set([
    ...env,
    ...Object.values(mcpServers).flatMap((server) => ("url" in server ? (server.bearerTokenEnv ?? []) : server.env)),
  ]),
]

/** Scope comes first, so that a caller cannot learn which folders exist outside it. */
const requireFolderInScope = ({ scope }: Caller, given: string): Effect.Effect<string, Refusal> =>
  Effect.gen(function* () {
    const path = resolveLinks(given)
    const projectPath = scope.kind === "projects" ? yield* projectOf(path) : path
    if (inScope(scope, "", { projectPath, workspace: { path }, ancestors: [] })) return yield* requireFolder(given)
    return yield* refusal("outside_scope", `${given} is outside this caller's scope.`)
  })

/** Reads all that a new session is locked to, and gives the start of the decision that creates it. */
export const prepareSession = (
  input: InputOf<"create">,
  caller: Caller,
  variables: Variables | undefined,
  message: PreparedMessage | undefined,
): Effect.Effect<(facts: Facts) => Decision, Refusal, Home | Config | Runners> =>
  Effect.gen(function* () {
    const directory = yield* requireFolderInScope(caller, input.directory)
    if (input.agent !== undefined)
      yield* Effect.try({ try: () => requireAllowedAgent(caller, input.agent ?? ""), catch: asRefusal })
    const checkoutPath = checkoutOf(directory)
    const definition = yield* input.agent === undefined
      ? defaultAgent(variables?.PATH ?? process.env.PATH)
      : findAgent(input.agent, checkoutPath)
    const bindings = yield* Effect.forEach(input.bindings ?? [], ({ name, path }) =>
      Effect.map(requireFolderInScope(caller, path), (folder) => ({ name, path: folder })),
    )
    const twice = bindings.find(({ name }, index) => bindings.findIndex((other) => other.name === name) !== index)
    if (twice !== undefined) return yield* refusal("invalid_request", `The binding "${twice.name}" is given twice.`)

    const setup: SessionSetup = {
      agent: definition.name,
      runner: definition.runner,
      model: input.model ?? definition.model,
      runtime: input.runtime ?? definition.runtime ?? "local",
      projectPath: yield* projectOf(directory),
      checkoutPath,
      workspace: yield* workspaceAt(directory),
      bindings,
      ancestors: [],
      thinking: input.thinking ?? definition.thinking,
      authorization: definition.authorization ?? "ask-for-approval",
      requiredVariables: requiredVariablesOf(definition),
      steering: (yield* Runners)[definition.runner].capabilities.steering,
    }
    const title = input.title ?? (message && titleFrom(message))
    return (facts) =>
      Decision.creating(facts, { ...setup, titled: title !== undefined }, { title: title ?? UNTITLED, definition })
  })
