import { pathToFileURL } from "node:url"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import { asObject, type JsonObject, parseObject } from "../json-values.ts"
import { HOST_SERVER, HOST_TOOL_TIMEOUT_SECONDS } from "../native/briefing.ts"
import type { McpEndpoint } from "../runner.ts"

/** The stars keep these names apart from the user's own, which they would otherwise replace. */
const rulesFor = (folders: ReadonlyArray<string>): JsonObject => ({
  "edit**": "ask",
  "bash**": "ask",
  // An MCP tool is named SERVER_TOOL, and asks with a pattern of one character.
  "**_**": { "?": "ask" },
  "external_directory**": Object.fromEntries(folders.map((folder) => [`${folder}/*`, "allow"])),
})

/**
 * OpenCode allows everything by default, and its last matching rule wins. Drover's rules must follow those defaults
 * and come before the user's, and OpenCode puts first the rules that are also named under `tools`.
 */
export const configContent = (
  usersContent: string | undefined,
  folders: ReadonlyArray<string>,
  pluginFile: string,
): Effect.Effect<string, RunFailure> => {
  const users = parseObject(usersContent || "{}")
  if (users === undefined)
    return runFailure("agent_error", "OPENCODE_CONFIG_CONTENT must be plain JSON, since Drover adds its rules to it.")
  const rules = rulesFor(folders)
  const permission = typeof users.permission === "string" ? { "*": users.permission } : asObject(users.permission)
  const tools = { ...Record.map(rules, () => true), ...asObject(users.tools) }
  const plugin = [users.plugin ?? [], pathToFileURL(pluginFile).href].flat()
  return Effect.succeed(JSON.stringify({ ...users, tools, plugin, permission: { ...rules, ...permission } }))
}

/** The tools that the user turned off under `tools`. Those rules can come before Drover's, so each prompt repeats them. */
export const disabledTools = ({ tools, permission }: JsonObject): JsonObject =>
  Object.fromEntries(
    Object.keys(Record.filter(asObject(tools), (isOn) => isOn === false))
      .map((name) => (name === "write" || name === "patch" ? "edit" : name))
      .filter((name) => asObject(permission)[name] === "deny")
      .map((name) => [name, false]),
  )

export const serverOf = (server: McpEndpoint): JsonObject => ({
  timeout: server.name === HOST_SERVER ? HOST_TOOL_TIMEOUT_SECONDS * 1000 : undefined,
  ...("url" in server
    ? { type: "remote", url: server.url, headers: server.headers }
    : { type: "local", command: server.command, environment: server.env }),
})
