import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { AgentView } from "../../domain/operations/administration.ts"
import { refusal } from "../../domain/refusal.ts"
import type { AgentDefinition } from "../../domain/values.ts"
import type { Handler } from "../api/handler.ts"
import { Config } from "../config.ts"
import { checkoutOf } from "../folders.ts"
import { Home } from "../home.ts"
import { Runners } from "../runners/runner.ts"
import { findEngine } from "../runtimes/docker/engine.ts"
import type { Services } from "../services.ts"
import { defaultAgent, findAgent, isInstalled, readDefinition, surveyAgents } from "./catalog.ts"

const viewer = (path: string | undefined): Effect.Effect<(definition: AgentDefinition) => AgentView, never, Services> =>
  Effect.gen(function* () {
    const runners = yield* Runners
    const chosen = Option.getOrUndefined(yield* Effect.option(defaultAgent(path)))
    const config = yield* Config
    const settings = yield* Effect.orElseSucceed(config.refresh, config.current)
    const hasEngine = yield* Effect.isSuccess(findEngine(settings, { PATH: path }))
    // A contained agent's program is in its image, so only what this machine needs for the runtime is looked for.
    const isAtHand = (definition: AgentDefinition): boolean =>
      definition.runtime === "docker"
        ? hasEngine
        : definition.runtime === "e2b" || isInstalled(runners, definition, path)
    return (definition) => ({
      ...definition,
      installed: isAtHand(definition),
      default: definition.name === chosen?.name,
      capabilities: runners[definition.runner].capabilities,
    })
  })

export const agentsList: Handler<"agents-list"> = ({ directory, path }) =>
  Effect.zipWith(surveyAgents(checkoutOf(directory)), viewer(path), ({ definitions, problems }, view) => ({
    agents: definitions.map(view),
    problems,
  }))

export const agentsShow: Handler<"agents-show"> = ({ directory, path, name }) =>
  Effect.zipWith(findAgent(name, checkoutOf(directory)), viewer(path), (definition, view) => ({
    agent: view(definition),
  }))

export const agentsValidate: Handler<"agents-validate"> = ({ directory, name, file }) =>
  Effect.gen(function* () {
    if (file !== undefined) {
      const isProjects = file.includes("/.drover/agents/") && !file.startsWith((yield* Home).file("agents"))
      return { valid: [(yield* readDefinition(file, isProjects ? "project" : "user")).name] }
    }
    if (name !== undefined) return { valid: [(yield* findAgent(name, checkoutOf(directory))).name] }
    const { definitions, problems } = yield* surveyAgents(checkoutOf(directory))
    if (problems.length > 0)
      return yield* refusal("invalid_definition", problems.map(({ message }) => message).join("\n"))
    return { valid: definitions.map((definition) => definition.name) }
  })
