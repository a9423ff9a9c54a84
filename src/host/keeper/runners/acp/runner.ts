import { pathToFileURL } from "node:url"
import * as acp from "@agentclientprotocol/sdk"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { VERSION } from "../../../../domain/protocol.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import type { Agent, Launch, McpEndpoint, Prompt } from "../runner.ts"
import { type Connection, connect } from "./connection.ts"
import { withSignIn } from "./sign-in.ts"
import { announceRemaining, translateTurnUsage } from "./translate.ts"

interface Conversation {
  readonly sessionId: string
  readonly configOptions?: ReadonlyArray<acp.SessionConfigOption> | null | undefined
}

const pairs = (record: Readonly<Record<string, string>>): Array<{ name: string; value: string }> =>
  Object.entries(record).map(([name, value]) => ({ name, value }))

const mcpServerOf = (server: McpEndpoint): acp.McpServer =>
  "url" in server
    ? { type: "http", name: server.name, url: server.url, headers: pairs(server.headers) }
    : { name: server.name, command: server.command[0] ?? "", args: server.command.slice(1), env: pairs(server.env) }

const canResume = ({ loadSession, sessionCapabilities }: acp.AgentCapabilities): boolean =>
  Boolean(sessionCapabilities?.resume) || loadSession === true

const openConversation = (
  launch: Launch,
  { request, muted }: Connection,
  able: acp.AgentCapabilities,
): Effect.Effect<Conversation, RunFailure> => {
  const { workspace, bindings, mcpServers, definition, contextId: sessionId } = launch
  const { additionalDirectories, systemPrompt, resume } = able.sessionCapabilities ?? {}
  const { instructions } = definition
  const remote = mcpServers.find((server) => "url" in server)
  if (remote !== undefined && !able.mcpCapabilities?.http)
    return runFailure("agent_error", `The agent takes no MCP server by URL. Give "${remote.name}" a command instead.`)
  const params: acp.NewSessionRequest = {
    cwd: workspace,
    mcpServers: mcpServers.map(mcpServerOf),
    additionalDirectories: additionalDirectories ? bindings.map(({ path }) => path) : undefined,
    systemPrompt:
      systemPrompt && instructions ? { mode: "append", content: [{ type: "text", text: instructions }] } : undefined,
  }
  if (sessionId === undefined) return request((agent) => agent.request("session/new", params))
  if (!canResume(able)) return runFailure("not_resumable", "The agent no longer offers to load a conversation.")
  return muted(
    request((agent) => agent.request(resume ? "session/resume" : "session/load", { ...params, sessionId })),
  ).pipe(
    Effect.map((loaded) => ({ ...loaded, sessionId })),
    Effect.mapError((failure) =>
      failure.code === "agent_error"
        ? runFailure("not_resumable", `The agent cannot load its conversation: ${failure.message}`)
        : failure,
    ),
  )
}

/** Sets the option of a category to a value. An agent that offers no such choice fails the run, rather than ignore it. */
const choose = (
  { request }: Connection,
  conversation: Conversation,
  category: "model" | "thought_level",
  value: string | undefined,
): Effect.Effect<Conversation, RunFailure> => {
  if (value === undefined) return Effect.succeed(conversation)
  const { sessionId } = conversation
  const option = conversation.configOptions?.find((candidate) => candidate.category === category)
  const choices =
    option?.type === "select" ? option.options.flatMap((entry) => ("options" in entry ? entry.options : entry)) : []
  const choice = choices.find((candidate) => candidate.value === value || candidate.name === value)
  if (option === undefined || choice === undefined) {
    const offered = choices.map((candidate) => candidate.value).join(", ") || "no choice"
    return runFailure(
      "agent_error",
      `The agent has no ${category === "model" ? "model" : "thinking level"} "${value}". It offers ${offered}.`,
    )
  }
  return request((agent) =>
    agent.request("session/set_config_option", { sessionId, configId: option.id, value: choice.value }),
  ).pipe(Effect.map(({ configOptions }) => ({ sessionId, configOptions })))
}

const blocksOf = (
  { text, attachments }: Prompt,
  able: acp.AgentCapabilities,
): Effect.Effect<Array<acp.ContentBlock>, RunFailure> =>
  Effect.forEach(
    attachments,
    ({ name, mediaType: mimeType, path, content }): Effect.Effect<acp.ContentBlock, RunFailure> =>
      able.promptCapabilities?.image && mimeType.startsWith("image/")
        ? Effect.map(content, (bytes) => ({ type: "image", mimeType, data: bytes.toString("base64") }))
        : Effect.succeed({ type: "resource_link", name, mimeType, uri: pathToFileURL(path).href }),
  ).pipe(Effect.map((blocks) => [{ type: "text", text }, ...blocks]))

const endOfTurn = ({ stopReason }: acp.PromptResponse): Effect.Effect<"completed" | "cancelled", RunFailure> => {
  if (stopReason === "end_turn") return Effect.succeed("completed")
  if (stopReason === "cancelled") return Effect.succeed("cancelled")
  return runFailure("agent_error", `The agent stopped before it had finished: ${stopReason}.`)
}

export const open = Effect.fnUntraced(function* (launch: Launch): Effect.fn.Return<Agent, RunFailure, Scope> {
  const connection = yield* connect(yield* launch.place.launch(launch.definition.command ?? []), launch)
  const { request, calls } = connection
  const hello = yield* request((agent) =>
    agent.request("initialize", {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientInfo: { name: "drover", version: VERSION },
      clientCapabilities: { elicitation: { form: {}, url: {} } },
    }),
  )
  if (hello.protocolVersion !== acp.PROTOCOL_VERSION) {
    return yield* runFailure(
      "agent_error",
      `The agent speaks ACP ${hello.protocolVersion}, and Drover speaks ${acp.PROTOCOL_VERSION}.`,
    )
  }
  const able = hello.agentCapabilities ?? {}
  const { sessionId } = yield* withSignIn(
    launch,
    connection,
    hello.authMethods ?? [],
    openConversation(launch, connection, able),
  ).pipe(
    Effect.flatMap((conversation) => choose(connection, conversation, "model", launch.model)),
    Effect.flatMap((conversation) => choose(connection, conversation, "thought_level", launch.thinking)),
  )

  // An agent with no system prompt gets the instructions ahead of its first input.
  let preamble =
    launch.contextId === undefined && !able.sessionCapabilities?.systemPrompt
      ? launch.definition.instructions
      : undefined
  return {
    turn: Effect.fnUntraced(function* (input) {
      const prompt: Array<acp.ContentBlock> = [
        ...(preamble ? [{ type: "text", text: preamble } as const] : []),
        ...(yield* blocksOf(input, able)),
      ]
      preamble = undefined
      launch.emit({ type: "context", contextId: sessionId, resumable: canResume(able) })
      const response = yield* request<acp.PromptResponse>((agent) =>
        agent.request("session/prompt", { sessionId, prompt }),
      )
      for (const event of [...announceRemaining(calls), ...translateTurnUsage(response)]) launch.emit(event)
      return yield* endOfTurn(response)
    }),
    cancel: request((agent) => agent.notify("session/cancel", { sessionId })),
    isIrreplaceable: !canResume(able),
    gone: connection.gone,
  }
})
