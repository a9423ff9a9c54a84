import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type { Scope } from "effect/Scope"
import type { Variables } from "../../../../domain/values.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import { asCount, asObject, asText, type JsonObject } from "../json-values.ts"
import {
  HOST_SERVER,
  HOST_TOOL_TIMEOUT_SECONDS,
  instructionsOf,
  type ModelMessage,
  messageOf,
} from "../native/briefing.ts"
import { openChannel } from "../native/channel.ts"
import { commandOf, explainingStart, requireVersion } from "../native/installation.ts"
import { programs } from "../native/programs.ts"
import { signInFailure } from "../native/signals.ts"
import type { Agent, Launch, McpEndpoint } from "../runner.ts"
import { extensionSource, SERVERS_VARIABLE } from "./extension.ts"
import { initialState, isSignInError, translate } from "./translate.ts"

const program = programs.pi

/** Pi expands `$NAME` in these values, and runs one that starts with "!" as a command. */
const literally = (values: Variables): Variables => Record.map(values, (value) => value.replace(/^!|\$/g, "$$$&"))

const serverOf = (server: McpEndpoint): JsonObject => ({
  exposure: "direct",
  timeout: server.name === HOST_SERVER ? HOST_TOOL_TIMEOUT_SECONDS : undefined,
  ...("url" in server
    ? { url: server.url, headers: literally(server.headers) }
    : { command: server.command[0], args: server.command.slice(1), env: literally(server.env) }),
})

const flag = (name: string, value: string | undefined): ReadonlyArray<string> =>
  value === undefined ? [] : [name, value]

const flagsOf = (launch: Launch): Effect.Effect<ReadonlyArray<string>, RunFailure> =>
  Effect.map(
    launch.place.provide("pi/drover.js", extensionSource(HOST_SERVER, instructionsOf(launch))),
    (extension) => [
      ...["--mode", "rpc", "--extension", extension],
      ...flag("--model", launch.model),
      ...flag("--thinking", launch.thinking),
      ...flag("--session-id", launch.contextId),
    ],
  )

const inputOf = ({ text, images }: ModelMessage): JsonObject => ({
  message: text,
  images: images.map(({ mediaType, data }) => ({ type: "image", mimeType: mediaType, data })),
})

const explained = (failure: RunFailure): RunFailure =>
  isSignInError(failure.message) ? signInFailure(program, failure.message) : failure

export const open = (launch: Launch): Effect.Effect<Agent, RunFailure, Scope> =>
  Effect.gen(function* () {
    const state = initialState()
    const servers = Object.fromEntries(launch.mcpServers.map((server) => [server.name, serverOf(server)]))
    const process = yield* launch.place.launch([...commandOf(launch, program), ...(yield* flagsOf(launch))], {
      [SERVERS_VARIABLE]: JSON.stringify(servers),
    })
    const { request, act, turn, steering, duringTurn, ownTurns, gone } = yield* openChannel(process, launch, {
      steers: state.steers,
      frame: (id, type, params) => ({ id, type, ...params }),
      translate: (message) => translate(state, message),
      // What stays in Pi's queue would reach the model with the next prompt.
      withdraw: (request) => request("clear_queue"),
    })
    const { sessionId, messageCount } = asObject(yield* request("get_state"))
    if (state.version === undefined)
      return yield* runFailure("agent_error", "Pi did not load Drover's extension, so it would run tools unasked.")
    yield* requireVersion(launch, program, state.version)
    // Given an id that it does not know, Pi begins a new conversation.
    if (launch.contextId !== undefined && asCount(messageCount) === 0)
      return yield* runFailure("not_resumable", `Pi no longer has the conversation ${launch.contextId}.`)
    state.contextId = asText(sessionId)

    const begin = (message: ModelMessage): Effect.Effect<void, RunFailure> =>
      Effect.gen(function* () {
        state.isPrompting = true
        state.ending = "completed"
        const { disposition } = asObject(yield* request("prompt", { ...inputOf(message), streamingBehavior: "steer" }))
        // An extension's command has run by now, and may have started work.
        if (disposition === "handled" && asObject(yield* request("get_state")).isStreaming !== true)
          act([{ type: "turn.end", ending: state.ending }])
        else act([{ type: "turn.begin" }])
      }).pipe(Effect.mapError(explained))

    return {
      turn: (prompt) => turn(Effect.flatMap(messageOf(prompt), begin)),
      steer: steering((message) =>
        Effect.map(request("steer", inputOf(message)), (result) =>
          asObject(result).disposition === "handled" ? "handled" : "taken",
        ),
      ),
      // Without `clear_queue`, a waiting steer would enter the history although no model saw it.
      cancel: duringTurn(() => Effect.all([request("clear_queue"), request("abort")])),
      ownTurns,
      gone,
    } satisfies Agent
  }).pipe(explainingStart(launch, program))
