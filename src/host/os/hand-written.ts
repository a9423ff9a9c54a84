import { basename } from "node:path"
import * as ArrayFormatter from "@effect/schema/ArrayFormatter"
import * as Schema from "@effect/schema/Schema"
import * as Either from "effect/Either"
import { parse as parseYaml } from "yaml"
import { messageOf, type RefusalCode, refusal } from "../../domain/refusal.ts"
import { codingAgents, runnerNames } from "../../domain/runner-names.ts"
import type { AgentDefinition } from "../../domain/values.ts"
import { authorizationModes, runtimeNames, thinkingLevels, workspaceModes } from "../../domain/vocabulary.ts"

// The files that users write by hand. This module is loaded only when there is one to read.

const described = <A, I>(schema: Schema.Schema<A, I>, expected: string): Schema.Schema<A, I> =>
  schema.annotations({ message: () => ({ message: `expected ${expected}`, override: true }) })

const oneOf = <const Values extends ReadonlyArray<string>>(values: Values): Schema.Schema<Values[number]> =>
  described(Schema.Literal(...values), `one of ${values.join(", ")}`)

const matching = (pattern: RegExp, expected: string): Schema.Schema<string> =>
  described(Schema.String.pipe(Schema.pattern(pattern)), expected)

const Text = described(Schema.NonEmptyString, "text")
const Command = described(
  Schema.NonEmptyArray(Schema.String),
  'a program and its arguments as a list of strings, such as ["gemini", "--acp"]',
)
const VariableName = described(
  Schema.String.pipe(Schema.pattern(/^[A-Za-z_]\w*$/)),
  "a variable's name, without its value",
)
const VariableNames = described(
  Schema.Array(VariableName),
  "a list of variable names without their values, such as [API_KEY]",
)

const named = <A, I>(
  value: Schema.Schema<A, I>,
): Schema.Schema<Readonly<Record<string, A>>, Readonly<Record<string, I>>> =>
  Schema.Record({ key: Schema.String, value }).annotations({ message: () => "expected names, each with its value" })

const Seconds = described(Schema.Number.pipe(Schema.between(0.05, 2_000_000)), "seconds, from 0.05 to 2000000")
const Amount = described(Schema.Int.pipe(Schema.positive()), "a whole number above 0")

const ConfigFile = Schema.partial(
  Schema.Struct({
    defaultAgent: Text,
    connections: named(Text),
    containerEngine: Command,
    maxActiveRuns: Amount,
    maxWorkersPerParent: Amount,
    maxDepth: Amount,
    idleExitSeconds: Seconds,
    warmAgentSeconds: Seconds,
    backgroundSeconds: Seconds,
    agentStartSeconds: Seconds,
    heartbeatSeconds: Seconds,
    semantic: described(
      Schema.partial(Schema.Struct({ enabled: Schema.Boolean, model: Text, idleSeconds: Seconds })),
      '{"enabled": true or false, "model": "OWNER/NAME or a folder", "idleSeconds": 60}',
    ),
  }),
)
export type ConfigFile = typeof ConfigFile.Type

const McpServer = described(
  Schema.Union(
    Schema.Struct({ command: Command, env: Schema.optionalWith(Schema.Array(VariableName), { default: () => [] }) }),
    Schema.Struct({ url: Text, bearerTokenEnv: Schema.optional(VariableName) }),
  ),
  "{command: [...], env: [NAME]} or {url: ..., bearerTokenEnv: NAME}",
)

const harmlessKeys = {
  description: Schema.optional(Text),
  version: Schema.optional(Text),
  model: Schema.optional(Text),
  thinking: Schema.optional(oneOf(thinkingLevels)),
  workspace: Schema.optional(oneOf(workspaceModes)),
}

/** A project's definition comes with a repository, so it cannot name a program or raise authority. */
const ProjectFrontMatter = Schema.Struct({ runner: oneOf(codingAgents), ...harmlessKeys })

const UserFrontMatter = Schema.Struct({
  runner: oneOf(runnerNames),
  ...harmlessKeys,
  command: Schema.optional(Command),
  authorization: Schema.optional(oneOf(authorizationModes)),
  runtime: Schema.optional(oneOf(runtimeNames)),
  image: Schema.optional(matching(/^\w\S*$/, "the name of an image or a template")),
  network: Schema.optional(matching(/^\w\S*$/, "none, host or the name of a network")),
  memory: Schema.optional(matching(/^[1-9]\d*(\.\d+)?[mg]b?$/i, "an amount such as 512m or 4g")),
  cpus: Schema.optional(described(Schema.Number.pipe(Schema.between(0.01, 4096)), "a number of cores, such as 1.5")),
  hostDocker: Schema.optional(described(Schema.Boolean, "true or false")),
  env: Schema.optional(VariableNames),
  mcpServers: Schema.optional(named(McpServer)),
})

const decodeFile = <A, I>(schema: Schema.Schema<A, I>, parse: () => unknown, file: string, code: RefusalCode): A => {
  const parsed = Either.try({ try: parse, catch: (cause) => messageOf(cause).split("\n")[0] })
  const decoded = Either.flatMap(parsed, (value) =>
    Either.mapLeft(Schema.decodeUnknownEither(schema, { onExcessProperty: "error" })(value), (error) => {
      const [issue] = ArrayFormatter.formatErrorSync(error)
      return issue?.path.length ? `${issue.path.join(".")}: ${issue.message}` : "expected keys with values"
    }),
  )
  return Either.getOrThrowWith(decoded, (problem) => refusal(code, `${file}: ${problem}`))
}

const parseJson = (text: string): unknown => {
  try {
    return JSON.parse(text.trim() === "" ? "{}" : text)
  } catch (cause) {
    const lineAt = (_: string, position: string): string =>
      `at line ${text.slice(0, Number(position)).split("\n").length}`
    throw new Error(messageOf(cause).replace(/at position (\d+).*/, lineAt))
  }
}

export const parseConfig = (text: string, file: string): ConfigFile =>
  decodeFile(ConfigFile, () => parseJson(text), file, "invalid_config")

const FRONT_MATTER = /^\s*?(---[ \t]*\n(?:.*\n)*?)---[ \t]*(?:\n|$)/

export const parseDefinition = (text: string, file: string, source: "user" | "project"): AgentDefinition => {
  const [head, frontMatter] = FRONT_MATTER.exec(text) ?? []
  if (head === undefined || frontMatter === undefined) {
    throw refusal("invalid_definition", `${file}: a definition begins with YAML front matter between two lines of ---.`)
  }
  const parse = (): unknown => {
    const given = parseYaml(frontMatter, { logLevel: "error" })
    // As a number, version 1.10 would be 1.1.
    if (typeof given?.version === "number")
      given.version = parseYaml(frontMatter, { schema: "failsafe", logLevel: "error" }).version
    return given
  }
  const keys: typeof UserFrontMatter.Type =
    source === "user"
      ? decodeFile(UserFrontMatter, parse, file, "invalid_definition")
      : decodeFile(ProjectFrontMatter, parse, `${file} (a project's definition)`, "invalid_definition")
  if (keys.mcpServers?.drover !== undefined)
    throw refusal("invalid_definition", `${file}: mcpServers.drover: that name is Drover's own`)
  if (keys.runner === "acp" && keys.command === undefined) {
    throw refusal("invalid_definition", `${file}: command: the acp runner needs one, such as ["gemini", "--acp"]`)
  }
  return {
    name: basename(file, ".md"),
    source,
    file,
    ...keys,
    instructions: text.slice(head.length).trim() || undefined,
  }
}
