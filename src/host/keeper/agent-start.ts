import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { variableOf } from "../../domain/bindings.ts"
import { AGENT_RUN_VARIABLE, CREDENTIAL_VARIABLE } from "../../domain/protocol.ts"
import { messageOf } from "../../domain/refusal.ts"
import type { Secrets } from "../../domain/secrets.ts"
import type { AgentDefinition, Variables } from "../../domain/values.ts"
import { Home } from "../os/home.ts"
import { maskInHostLog } from "../os/host-log.ts"
import type { Assignment } from "./protocol.ts"
import { locateRequest } from "./recorder/permissions.ts"
import type { Recorder } from "./recorder/recorder.ts"
import { type RunFailure, runFailure } from "./run-failure.ts"
import { type Agent, type Launch, type McpEndpoint, Runners } from "./runners/runner.ts"
import { variablesFor } from "./runtimes/contained/variables.ts"
import type { SessionAtWork } from "./runtimes/runtime.ts"
import { type Place, Runtimes } from "./runtimes/runtime.ts"
import { openToolPipes } from "./tools/pipes.ts"
import type { Valve } from "./valve.ts"

export type Starting = Runners | Runtimes | Home

/** What a keeper gives each of its agents. */
export interface Surroundings {
  readonly keeperId: string
  readonly valve: Valve
  readonly credential: () => string | undefined
  readonly patience: Launch["patience"]
  readonly onOwnTurn: Launch["onOwnTurn"]
}

export interface StartedAgent {
  readonly agent: Agent
  readonly place: Place
}

export const maskFailure = (secrets: Secrets, { code, message }: RunFailure): RunFailure =>
  runFailure(code, secrets.maskExcerpt(message))

/** Whatever the work fails with, a defect included, may quote the agent. */
const maskingFailures = <A, R>(
  secrets: Secrets,
  work: Effect.Effect<A, RunFailure, R>,
): Effect.Effect<A, RunFailure, R> =>
  work.pipe(
    Effect.mapErrorCause(Cause.map((failure) => maskFailure(secrets, failure))),
    Effect.catchAllDefect((defect) => Effect.dieMessage(secrets.maskExcerpt(messageOf(defect)))),
  )

const withMaskedFailures = (secrets: Secrets, { agent, place }: StartedAgent): StartedAgent => {
  const { turn, steer, ownTurns } = agent
  const { beforeRun, afterRun } = place
  return {
    agent: {
      ...agent,
      turn: (prompt) => maskingFailures(secrets, turn(prompt)),
      ...(steer && { steer: (prompt) => maskingFailures(secrets, steer(prompt)) }),
      ...(ownTurns && { ownTurns: { ...ownTurns, join: maskingFailures(secrets, ownTurns.join) } }),
    },
    place: {
      ...place,
      ...(beforeRun && { beforeRun: maskingFailures(secrets, beforeRun) }),
      ...(afterRun && { afterRun: maskingFailures(secrets, afterRun) }),
    },
  }
}

const withAdviceOnResuming = (failure: RunFailure): RunFailure =>
  failure.code === "not_resumable"
    ? runFailure(
        failure.code,
        `${failure.message}\nEach input tries again. If the session began with another HOME or other settings of the agent, send from there.`,
      )
    : failure

/** What a program wrote to stderr is often the only account of why it failed. */
export const withStderr = (place: Place, failure: RunFailure): RunFailure =>
  place.stderr() === "" ? failure : runFailure(failure.code, `${failure.message}\nstderr: ${place.stderr()}`)

const agentEnvironment = ({ id, setup }: SessionAtWork, variables: Variables): Variables => ({
  ...Object.fromEntries(Object.entries(variables).filter(([name]) => name !== "DROVER_PROFILE")),
  ...Object.fromEntries(setup.bindings.map((binding) => [variableOf(binding), binding.path])),
  PWD: setup.workspace.path,
  DROVER_SESSION_ID: id,
  [AGENT_RUN_VARIABLE]: "1",
})

const mcpEndpoints = ({ mcpServers = {} }: AgentDefinition, variables: Variables): ReadonlyArray<McpEndpoint> =>
  Object.entries(mcpServers).map(([name, server]): McpEndpoint => {
    if ("command" in server) {
      return {
        name,
        command: server.command,
        env: Object.fromEntries(server.env.map((key) => [key, variables[key] ?? ""])),
      }
    }
    const headers: Variables = server.bearerTokenEnv
      ? { Authorization: `Bearer ${variables[server.bearerTokenEnv]}` }
      : {}
    return { name, url: server.url, headers }
  })

const mcpSecretNames = ({ mcpServers = {} }: AgentDefinition): ReadonlyArray<string> =>
  Object.values(mcpServers).flatMap((server) => ("command" in server ? server.env : (server.bearerTokenEnv ?? [])))

/** Drover's own tools, with a credential that works only while its keeper lives. A contained agent cannot reach the socket. */
const ownMcpServer = Effect.fnUntraced(function* (
  { session: { setup }, environment: { umask } }: Assignment,
  surroundings: Surroundings,
  secrets: Secrets,
): Effect.fn.Return<ReadonlyArray<McpEndpoint>, RunFailure, Runners | Home | Scope> {
  const credential = surroundings.credential()
  if (credential === undefined || setup.runtime !== "local" || !(yield* Runners)[setup.runner].capabilities.mcpServers)
    return []
  const env = { DROVER_HOME: (yield* Home).path, [CREDENTIAL_VARIABLE]: credential }
  secrets.add(env, [CREDENTIAL_VARIABLE])
  return [{ name: "drover", command: yield* openToolPipes(surroundings.keeperId, umask), env }]
})

/** Time that the agent spends waiting for a caller, as for a sign-in, is not held against it. */
const startTimeout = Effect.fnUntraced(function* (
  seconds: number,
  recorder: Recorder,
): Effect.fn.Return<never, RunFailure> {
  const STEPS = 10
  for (let step = 0; step < STEPS; step = recorder.isAsking() ? 0 : step + 1)
    yield* Effect.sleep((seconds * 1000) / STEPS)
  return yield* runFailure(
    "agent_start_timeout",
    `The agent was not ready after ${seconds} s (agentStartSeconds in config.json).`,
  )
})

const openAgent = Effect.fnUntraced(function* (
  assignment: Assignment,
  surroundings: Surroundings,
  recorder: Recorder,
  secrets: Secrets,
): Effect.fn.Return<StartedAgent, RunFailure, Starting | Scope> {
  const { session, definition, environment: caller, settings } = assignment
  const { keeperId, valve, patience, onOwnTurn } = surroundings
  const runners = yield* Runners
  const runtimes = yield* Runtimes
  const { setup, thinking, context } = session
  // A contained agent gets only some of these, but its runtime may use and quote others, such as E2B's key.
  secrets.add(caller.variables, mcpSecretNames(definition))
  yield* maskInHostLog(secrets)
  const variables = variablesFor(session, caller)
  const environment = agentEnvironment(session, variables)
  const tell = (text: string): void => {
    recorder.emit({ type: "text", kind: "system", text })
    recorder.emit({ type: "text.end" })
  }
  const site = { session, definition, environment, caller, settings, keeperId, tell }
  // Before the place, so that the pipes outlast the processes that use them.
  const ownServers = yield* ownMcpServer(assignment, surroundings, secrets)
  const bare = yield* runtimes[setup.runtime].open(site)
  const place: Place = {
    ...bare,
    launch: (...command) => Effect.map(bare.launch(...command), (started) => valve.fit(started)),
  }
  const opening = runners[setup.runner].open({
    place,
    definition,
    workspace: setup.workspace.path,
    bindings: setup.bindings,
    environment,
    model: setup.model,
    thinking,
    mcpServers: [...mcpEndpoints(definition, variables), ...ownServers],
    contextId: context?.contextId,
    patience,
    onOwnTurn,
    emit: recorder.emit,
    ask: (request) => recorder.ask(locateRequest(request, setup.workspace.path)),
  })
  const agent = yield* Effect.raceFirst(opening, startTimeout(settings.agentStartSeconds, recorder)).pipe(
    Effect.mapError((failure) => withAdviceOnResuming(withStderr(place, failure))),
  )
  return withMaskedFailures(secrets, { agent, place })
})

/**
 * Starts a session's agent in its runtime, from its saved context if it has one. It lives as long as the scope.
 * `secrets` learns what the agent is given before the agent can say anything.
 */
export const startAgent: typeof openAgent = (assignment, surroundings, recorder, secrets) =>
  maskingFailures(secrets, openAgent(assignment, surroundings, recorder, secrets))
