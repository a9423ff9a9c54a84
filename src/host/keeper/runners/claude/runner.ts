import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { ThinkingLevel } from "../../../../domain/vocabulary.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import { asObject, asStrings, asText, type JsonObject } from "../json-values.ts"
import { furtherFolders, hasHostServer, instructionsOf, type ModelMessage, messageOf } from "../native/briefing.ts"
import { openChannel } from "../native/channel.ts"
import { commandOf, explainingStart, requireVersion } from "../native/installation.ts"
import { programs } from "../native/programs.ts"
import { wholeText } from "../native/signals.ts"
import type { Agent, Launch, McpEndpoint } from "../runner.ts"
import { hooks } from "./requests.ts"
import { initialState, type State, translate } from "./translate.ts"

const program = programs.claude

const thinkingFlags = (level: ThinkingLevel | undefined): ReadonlyArray<string> => {
  if (level === undefined) return []
  return level === "off" ? ["--thinking=disabled"] : [`--effort=${level === "minimal" ? "low" : level}`]
}

const flagsOf = ({ model, thinking, contextId }: Launch, folders: ReadonlyArray<string>): ReadonlyArray<string> => [
  ...["--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose"],
  ...["--include-partial-messages", "--permission-prompt-tool=stdio", "--permission-mode=manual"],
  ...(model === undefined ? [] : [`--model=${model}`]),
  ...(contextId === undefined ? [] : [`--resume=${contextId}`]),
  ...thinkingFlags(thinking),
  ...folders.map((folder) => `--add-dir=${folder}`),
]

const serverOf = (server: McpEndpoint): JsonObject =>
  "url" in server
    ? { type: "http", url: server.url, headers: server.headers }
    : { type: "stdio", command: server.command[0], args: server.command.slice(1), env: server.env }

const userMessage = (uuid: string, { text, images }: ModelMessage): JsonObject => {
  const pictures = images.map(({ mediaType, data }) => ({
    type: "image",
    source: { type: "base64", media_type: mediaType, data },
  }))
  const content = [...pictures, { type: "text", text }]
  return { type: "user", uuid, parent_tool_use_id: null, message: { role: "user", content } }
}

/** Claude Code says why it cannot start in a result, and then exits. */
const startFailure = ({ ending }: State, exit: RunFailure): RunFailure => {
  if (typeof ending === "string") return exit
  return /^No conversation found/.test(ending.message) ? runFailure("not_resumable", ending.message) : ending
}

export const open = (launch: Launch): Effect.Effect<Agent, RunFailure, Scope> =>
  Effect.gen(function* () {
    const state = initialState(hasHostServer(launch))
    let isReady = false
    const command = [...commandOf(launch, program), ...flagsOf(launch, yield* furtherFolders(launch))]
    const process = yield* launch.place.launch(command, { CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS: "1" })
    const { request, send, act, turn, steering, cancelling, ownTurns, gone } = yield* openChannel(process, launch, {
      steers: state.steers,
      frame: (id, subtype, params) => ({ type: "control_request", request_id: id, request: { subtype, ...params } }),
      // Until it is ready, the only id that it can name is that of a conversation which failed to start.
      translate: (message) => translate(state, message).filter(({ type }) => isReady || type !== "context"),
    })

    const hello = yield* request("initialize", { hooks, appendSystemPrompt: instructionsOf(launch) }).pipe(
      Effect.mapError((failure) => startFailure(state, failure)),
    )
    yield* requireVersion(launch, program, asText(asObject(hello).claude_code_version))
    const { effective } = asObject(yield* request("get_settings"))
    state.allowRules = asStrings(asObject(asObject(effective).permissions).allow)
    if (launch.mcpServers.length > 0) {
      const servers = Object.fromEntries(launch.mcpServers.map((server) => [server.name, serverOf(server)]))
      const { errors } = asObject(yield* request("mcp_set_servers", { servers }))
      for (const [name, why] of Object.entries(asObject(errors)))
        act(wholeText("system", `The MCP server ${name} did not start: ${asText(why)}`))
    }
    isReady = true

    return {
      turn: (prompt) =>
        turn(
          Effect.map(messageOf(prompt), (message) => {
            state.waitingPrompt = randomUUID()
            state.ending = "completed"
            send(userMessage(state.waitingPrompt, message))
          }),
        ),
      steer: steering((message, steer) => {
        steer.key = randomUUID()
        send(userMessage(steer.key, message))
        return Effect.succeed(undefined)
      }),
      cancel: cancelling(() => {
        state.isCancelling = true
        return request("interrupt", { cancel_queued: true })
      }),
      ownTurns,
      tasks: () => [...state.tasks.values()],
      gone,
    } satisfies Agent
  }).pipe(explainingStart(launch, program))
