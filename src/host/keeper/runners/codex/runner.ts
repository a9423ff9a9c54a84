import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { VERSION } from "../../../../domain/protocol.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import { asObject, asText, type JsonObject } from "../json-values.ts"
import {
  HOST_SERVER,
  HOST_TOOL_TIMEOUT_SECONDS,
  instructionsOf,
  type ModelMessage,
  messageOf,
} from "../native/briefing.ts"
import { type Channel, openChannel } from "../native/channel.ts"
import { commandOf, explainingStart, requireVersion } from "../native/installation.ts"
import { programs } from "../native/programs.ts"
import { signInFailure } from "../native/signals.ts"
import type { Agent, Launch, McpEndpoint } from "../runner.ts"
import { initialState, translate } from "./translate.ts"

const program = programs.codex

/** A required server is connected before the first model call. Others get a moment, and may be left out of it. */
const serverOf = (server: McpEndpoint): JsonObject => ({
  required: true,
  ...("url" in server
    ? { url: server.url, http_headers: server.headers }
    : { command: server.command[0], args: server.command.slice(1), env: server.env }),
  ...(server.name === HOST_SERVER && {
    default_tools_approval_mode: "approve",
    tool_timeout_sec: HOST_TOOL_TIMEOUT_SECONDS,
  }),
})

const hasSecretsInEnvironment = ({ mcpServers, environment }: Launch): boolean =>
  mcpServers.some((server) =>
    "url" in server
      ? Object.keys(server.headers).length > 0
      : Object.keys(server.env).some((name) => name in environment),
  )

/** It names no `cwd`, because Codex would then mark the folder as trusted in the user's config.toml. */
const threadSettings = (launch: Launch, userConfig: JsonObject): JsonObject => {
  const { model, workspace, bindings, mcpServers } = launch
  const instructions = instructionsOf(launch)
  return {
    model,
    // Under any other policy, Codex runs commands in its sandbox unasked.
    approvalPolicy: "untrusted",
    approvalsReviewer: "user",
    sandbox: userConfig.sandbox_mode || userConfig.default_permissions ? undefined : "workspace-write",
    runtimeWorkspaceRoots: [workspace, ...bindings.map(({ path }) => path)],
    developerInstructions: instructions && `${asText(userConfig.developer_instructions)}\n\n${instructions}`.trim(),
    config: {
      "features.default_mode_request_user_input": true,
      // A snapshot is a file with the whole environment in it.
      ...(hasSecretsInEnvironment(launch) && { "features.shell_snapshot": false }),
      ...Object.fromEntries(mcpServers.map((server) => [`mcp_servers.${server.name}`, serverOf(server)])),
    },
  }
}

const openThread = Effect.fnUntraced(function* (
  launch: Launch,
  { request }: Channel,
): Effect.fn.Return<string, RunFailure> {
  const { account, requiresOpenaiAuth } = asObject(yield* request("account/read", {}))
  if (requiresOpenaiAuth === true && !account) return yield* signInFailure(program, "it has no account.")
  const { config } = asObject(yield* request("config/read", { cwd: launch.workspace }))
  const settings = threadSettings(launch, asObject(config))
  const opened = yield* launch.contextId === undefined
    ? request("thread/start", { ...settings, experimentalRawEvents: true })
    : Effect.mapError(
        request("thread/resume", { ...settings, threadId: launch.contextId, excludeTurns: true }),
        (failure) =>
          /rollout|thread not found/i.test(failure.message)
            ? runFailure("not_resumable", `Codex cannot load its conversation: ${failure.message}`)
            : failure,
      )
  return asText(asObject(asObject(opened).thread).id)
})

const inputOf = ({ text, images }: ModelMessage): ReadonlyArray<JsonObject> => [
  { type: "text", text, text_elements: [] },
  ...images.map(({ mediaType, data }) => ({ type: "image", url: `data:${mediaType};base64,${data}` })),
]

/** Codex stores a goal with its conversation, and would take the cancelled work up again after the next input. */
const pauseGoal = Effect.fnUntraced(function* (
  { request }: Channel,
  threadId: string,
): Effect.fn.Return<void, RunFailure> {
  const { goal } = asObject(yield* request("thread/goal/get", { threadId }))
  if (asObject(goal).status === "active") yield* request("thread/goal/set", { threadId, status: "paused" })
})

export const open = (launch: Launch): Effect.Effect<Agent, RunFailure, Scope> =>
  Effect.gen(function* () {
    const state = initialState()
    const process = yield* launch.place.launch([...commandOf(launch, program), "app-server"])
    const channel = yield* openChannel(process, launch, {
      steers: state.steers,
      frame: (id, method, params) => ({ id, method, params }),
      translate: (message) => translate(state, message),
    })
    const { request, turn, steering, cancelling, ownTurns, gone } = channel
    const hello = yield* request("initialize", {
      clientInfo: { name: "drover", title: "Drover", version: VERSION },
      capabilities: { experimentalApi: true },
    })
    yield* requireVersion(launch, program, asText(asObject(hello).userAgent))
    channel.send({ method: "initialized" })
    const threadId = yield* openThread(launch, channel)
    state.threadId = threadId
    const effort = launch.thinking === "off" ? "none" : launch.thinking

    const begin = (message: ModelMessage): Effect.Effect<unknown, RunFailure> => {
      state.isPrompting = true
      return Effect.tapError(request("turn/start", { threadId, input: inputOf(message), effort }), () =>
        Effect.sync(() => (state.isPrompting = false)),
      )
    }

    // An interrupt leaves commands running. Ending them through Codex lets its sandbox remove its mount points.
    const interrupt = cancelling(() =>
      Effect.forEach([...state.working], ([threadId, turnId]) =>
        Effect.zipRight(
          Effect.ignore(request("turn/interrupt", { threadId, turnId })),
          Effect.suspend(() => request("thread/backgroundTerminals/clean", { threadId })),
        ),
      ),
    )

    return {
      turn: (prompt) => turn(Effect.flatMap(messageOf(prompt), begin)),
      steer: steering((message, { inputId: clientUserMessageId }) => {
        const expectedTurnId = state.working.get(threadId)
        const steer = { threadId, expectedTurnId, clientUserMessageId, input: inputOf(message) }
        return Effect.as(request("turn/steer", steer), "taken")
      }),
      cancel: Effect.zipRight(Effect.ignore(interrupt), pauseGoal(channel, threadId)),
      ownTurns,
      tasks: () => [...state.lastingCommands.values()],
      gone,
    } satisfies Agent
  }).pipe(explainingStart(launch, program))
