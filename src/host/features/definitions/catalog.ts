import { existsSync } from "node:fs"
import { basename, join } from "node:path"
import * as Effect from "effect/Effect"
import type { DefinitionProblem } from "../../../domain/operations/administration.ts"
import { homeFiles } from "../../../domain/protocol.ts"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import { codingAgents, type RunnerName, runnerNames } from "../../../domain/runner-names.ts"
import type { Steps } from "../../../domain/steps.ts"
import type { AgentDefinition } from "../../../domain/values.ts"
import { type RunnerCatalog, Runners } from "../../keeper/runners/runner.ts"
import { findEngine } from "../../keeper/runtimes/docker/engine.ts"
import { Config } from "../../os/config.ts"
import { namesIn } from "../../os/folders.ts"
import { Home } from "../../os/home.ts"
import { findProgram } from "../../os/programs.ts"
import { parseSettingsFile } from "../../os/settings-file.ts"

type Lookup<A> = Effect.Effect<A, Refusal, Home | Config | Runners>

const AGENT_NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_.-]{0,63}$/u

const builtIns = (runners: RunnerCatalog): ReadonlyArray<AgentDefinition> =>
  runnerNames.flatMap((runner) => {
    const description = runners[runner].builtIn?.description
    return description === undefined ? [] : { name: runner, source: "built-in", runner, description }
  })

const projectFolder = (checkout: string): string => join(checkout, ".drover", homeFiles.agents)

export const readDefinition = (file: string, source: "user" | "project"): Effect.Effect<AgentDefinition, Refusal> =>
  parseSettingsFile(file, ({ parseDefinition }, text) => parseDefinition(text, file, source))

const agentNamesIn = (folder: string): ReadonlyArray<string> =>
  namesIn(folder)
    .filter((file) => file.endsWith(".md"))
    .map((file) => basename(file, ".md"))
    .filter((name) => AGENT_NAME.test(name))

const allNames = (checkout: string | undefined): Lookup<ReadonlyArray<string>> =>
  Effect.map(Effect.all([Home, Runners]), ([home, runners]) => [
    ...new Set([
      ...builtIns(runners).map(({ name }) => name),
      ...agentNamesIn(home.file("agents")),
      ...(checkout === undefined ? [] : agentNamesIn(projectFolder(checkout))),
    ]),
  ])

/** The user's definitions come first, then the built-ins, and a project's only get the names that are left. */
export const findAgent = Effect.fnUntraced(function* (
  name: string,
  checkout: string | undefined,
): Steps<Lookup<AgentDefinition>> {
  const home = yield* Home
  const runners = yield* Runners
  if (AGENT_NAME.test(name)) {
    const userFile = join(home.file("agents"), `${name}.md`)
    if (existsSync(userFile)) return yield* readDefinition(userFile, "user")
    const builtIn = builtIns(runners).find((definition) => definition.name === name)
    if (builtIn !== undefined) return builtIn
    const projectFile = checkout && join(projectFolder(checkout), `${name}.md`)
    if (projectFile && existsSync(projectFile)) return yield* readDefinition(projectFile, "project")
  }
  const known = (yield* allNames(checkout)).join(", ")
  return yield* refusal(
    "agent_not_found",
    `There is no agent "${name.slice(0, 80)}". The agents are ${known}. See: drover agents list`,
  )
})

const isOnPath = (
  runners: RunnerCatalog,
  definition: Pick<AgentDefinition, "runner" | "command">,
  path: string | undefined,
): boolean => {
  const program = definition.command?.[0] ?? runners[definition.runner].builtIn?.program
  return program !== undefined && findProgram(program, path) !== undefined
}

/** A contained agent's program is in its image, so only what this machine needs for the runtime is looked for. */
export const installationCheck = Effect.fnUntraced(function* (
  path: string | undefined,
): Effect.fn.Return<(definition: AgentDefinition) => boolean, never, Config | Runners> {
  const config = yield* Config
  const runners = yield* Runners
  const settings = yield* Effect.orElseSucceed(config.refresh, config.current)
  const hasEngine = yield* Effect.isSuccess(findEngine(settings, { PATH: path }))
  return (definition) =>
    definition.runtime === "docker" ? hasEngine : definition.runtime === "e2b" || isOnPath(runners, definition, path)
})

/** `defaultAgent` of config.json, else the first coding agent on the caller's PATH. It is never a project's, nor `shell` unasked. */
export const defaultAgent = Effect.fnUntraced(function* (path: string | undefined): Steps<Lookup<AgentDefinition>> {
  const config = yield* Config
  const runners = yield* Runners
  const name =
    (yield* config.refresh).defaultAgent ?? codingAgents.find((runner) => isOnPath(runners, { runner }, path))
  if (name !== undefined)
    return yield* Effect.mapError(findAgent(name, undefined), (error) =>
      error.is("agent_not_found") ? refusal("agent_not_found", `defaultAgent in config.json: ${error.message}`) : error,
    )
  const install = (runner: RunnerName): string => `\n  ${runner}: ${runners[runner].builtIn?.install}`
  return yield* refusal(
    "agent_not_found",
    `No coding agent is on your PATH. Name an agent (drover run shell TASK needs no model), or install one:${codingAgents.map(install).join("")}`,
  )
})

export interface Survey {
  readonly definitions: ReadonlyArray<AgentDefinition>
  readonly problems: ReadonlyArray<DefinitionProblem>
}

/** Every agent that can be named from a checkout, and every definition that is broken or shadowed. */
export const surveyAgents = Effect.fnUntraced(function* (checkout: string | undefined): Steps<Lookup<Survey>> {
  const home = yield* Home
  const definitions: Array<AgentDefinition> = []
  const problems: Array<DefinitionProblem> = []
  for (const name of yield* allNames(checkout)) {
    const userFile = join(home.file("agents"), `${name}.md`)
    const projectFile = checkout && join(projectFolder(checkout), `${name}.md`)
    const found = yield* Effect.either(findAgent(name, checkout))
    if (found._tag === "Left") {
      problems.push({
        file: projectFile && !existsSync(userFile) ? projectFile : userFile,
        message: found.left.message,
      })
      continue
    }
    definitions.push(found.right)
    if (projectFile && projectFile !== found.right.file && existsSync(projectFile)) {
      const message = `${projectFile}: it is ignored, because a project cannot take the name of another agent.`
      problems.push({ file: projectFile, message })
    }
  }
  return { definitions, problems }
})
