import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { AgentView } from "../../../domain/operations/administration.ts"
import { refusal } from "../../../domain/refusal.ts"
import type { AgentDefinition } from "../../../domain/values.ts"
import type { Handler } from "../../core/handler.ts"
import { Runners } from "../../keeper/runners/runner.ts"
import type { Config } from "../../os/config.ts"
import { checkoutOf } from "../../os/folders.ts"
import { Home } from "../../os/home.ts"
import { defaultAgent, findAgent, installationCheck, readDefinition, surveyAgents } from "./catalog.ts"

const viewer = Effect.fnUntraced(function* (
  path: string | undefined,
): Effect.fn.Return<(definition: AgentDefinition) => AgentView, never, Config | Home | Runners> {
  const runners = yield* Runners
  const chosen = Option.getOrUndefined(yield* Effect.option(defaultAgent(path)))
  const isInstalled = yield* installationCheck(path)
  return (definition) => ({
    ...definition,
    installed: isInstalled(definition),
    default: definition.name === chosen?.name,
    capabilities: runners[definition.runner].capabilities,
  })
})

const agentsList: Handler<"agents-list", Config | Home | Runners> = ({ directory, path }) =>
  Effect.zipWith(surveyAgents(checkoutOf(directory)), viewer(path), ({ definitions, problems }, view) => ({
    agents: definitions.map(view),
    problems,
  }))

const agentsShow: Handler<"agents-show", Config | Home | Runners> = ({ directory, path, name }) =>
  Effect.zipWith(findAgent(name, checkoutOf(directory)), viewer(path), (definition, view) => ({
    agent: view(definition),
  }))

const agentsValidate: Handler<"agents-validate", Config | Home | Runners> = Effect.fnUntraced(function* ({
  directory,
  name,
  file,
}) {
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

export const definitionHandlers = {
  "agents-list": agentsList,
  "agents-show": agentsShow,
  "agents-validate": agentsValidate,
}
