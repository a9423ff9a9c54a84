import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import type { AgentProcess } from "../../runtimes/runtime.ts"
import { asObject, asObjects, asOptionalText, asText, type JsonObject } from "../json-values.ts"
import {
  furtherFolders,
  HOST_SERVER,
  hasHostServer,
  instructionsOf,
  type ModelMessage,
  messageOf,
} from "../native/briefing.ts"
import { type Channel, openChannel } from "../native/channel.ts"
import { commandOf, explainingStart, requireVersion } from "../native/installation.ts"
import { programs } from "../native/programs.ts"
import type { Agent, Launch, Prompt } from "../runner.ts"
import { asBun, bridgeSource } from "./bridge.ts"
import { impatientNpm, pluginSource } from "./plugin.ts"
import { configContent, disabledTools, serverOf } from "./settings.ts"
import { initialState, translate } from "./translate.ts"

const program = programs.opencode

/** A failed request can overtake the events that say why it failed. */
const EVENT_LAG_MS = 1000

const startBridge = Effect.fnUntraced(function* (launch: Launch): Effect.fn.Return<AgentProcess, RunFailure> {
  const { place, environment } = launch
  const command = commandOf(launch, program)
  const script = yield* place.provide("opencode/bridge.cjs", bridgeSource)
  const npmSettings = impatientNpm(environment)
  const plugin = yield* place.provide("opencode/plugin.mjs", pluginSource(npmSettings))
  const folders = yield* furtherFolders(launch)
  const unproxied = [environment.no_proxy ?? environment.NO_PROXY, "127.0.0.1"].filter(Boolean).join(",")
  const serve = [...command, "serve", "--hostname=127.0.0.1", "--port=0"]
  // The program's own flags mean nothing to Bun, but those of a wrapper around it must stay.
  const executable = command.slice(0, command.findLastIndex((word) => !word.startsWith("-")) + 1)
  return yield* place.launch([...executable, ...asBun.flags, script, ...serve], {
    ...asBun.variables,
    ...npmSettings,
    NO_PROXY: unproxied,
    no_proxy: unproxied,
    OPENCODE_CONFIG_CONTENT: yield* configContent(environment.OPENCODE_CONFIG_CONTENT, folders, plugin),
  })
})

const openSession = ({ contextId, environment }: Launch, { request }: Channel): Effect.Effect<string, RunFailure> =>
  Effect.map(
    contextId === undefined
      ? // Without a title, it would spend a model call on making one.
        request("POST /session", { title: `Drover ${environment.DROVER_SESSION_ID}` })
      : Effect.mapError(request(`GET /session/${encodeURIComponent(contextId)}`), (failure) =>
          failure.message.endsWith("(HTTP 404)")
            ? runFailure("not_resumable", `OpenCode no longer has the conversation ${contextId}.`)
            : failure,
        ),
    (session) => asText(asObject(session).id),
  )

const modelOf = (name: string): { readonly providerID: string; readonly modelID: string } => {
  const [providerID = "", ...rest] = name.split("/")
  return { providerID, modelID: rest.join("/") }
}

/** A thinking level is a variant of the model. OpenCode would ignore one that the model lacks. */
const variantOf = Effect.fnUntraced(function* (
  { thinking }: Launch,
  { request }: Channel,
  modelName: string | undefined,
): Effect.fn.Return<string | undefined, RunFailure> {
  const variant = thinking === "off" ? "none" : thinking
  if (variant === undefined || variant === "none" || modelName === undefined) return variant
  const { providerID, modelID } = modelOf(modelName)
  const { providers } = asObject(yield* request("GET /config/providers"))
  const model = asObject(asObjects(providers).find(({ id }) => id === providerID)?.models)[modelID]
  const variants = Object.keys(asObject(asObject(model).variants))
  if (model === undefined || variants.includes(variant)) return variant
  const offered = variants.join(", ") || "no choice"
  return yield* runFailure("agent_error", `${modelName} has no thinking level "${variant}". It offers ${offered}.`)
})

/** Tools are named SERVER_TOOL, so a server whose name starts the same way could pass for the host's. */
const hostToolCheck = (launch: Launch, config: JsonObject): ((tool: string) => boolean) => {
  const servers = [...Object.keys(asObject(config.mcp)), ...launch.mcpServers.map(({ name }) => name)]
  const others = servers.filter((name) => name !== HOST_SERVER).map((name) => `${name.replace(/[^\w-]/g, "_")}_`)
  return (tool) =>
    hasHostServer(launch) && tool.startsWith(`${HOST_SERVER}_`) && !others.some((other) => tool.startsWith(other))
}

const partsOf = (droverInput: string, { text, images }: ModelMessage): ReadonlyArray<JsonObject> => [
  { type: "text", text, metadata: { droverInput } },
  ...images.map(({ mediaType, data }) => ({ type: "file", mime: mediaType, url: `data:${mediaType};base64,${data}` })),
]

export const open = (launch: Launch): Effect.Effect<Agent, RunFailure, Scope> =>
  Effect.gen(function* () {
    const state = initialState()
    const channel = yield* openChannel(yield* startBridge(launch), launch, {
      steers: state.steers,
      frame: (id, method, params) => ({ id, method, params }),
      translate: (message) => translate(state, message),
      // A steer that stayed in the history would reach the model a second time, when the queue brings it again.
      withdraw: (request, unread) =>
        Effect.all(unread.map(({ key }) => request(`DELETE /session/${state.sessionId}/message/${key}`))),
    })
    const { request, turn, steering, duringTurn, ownTurns, gone } = channel
    yield* requireVersion(launch, program, asText(asObject(yield* request("GET /global/health")).version))
    const config = asObject(yield* request("GET /config"))
    const sessionId = yield* openSession(launch, channel)
    state.sessionId = sessionId
    state.isTrustedTool = hostToolCheck(launch, config)
    for (const server of launch.mcpServers) yield* request("POST /mcp", { name: server.name, config: serverOf(server) })

    const session = `/session/${sessionId}`
    // A steer repeats these, or the rest of the turn would go without them.
    const settings = {
      model: launch.model === undefined ? undefined : modelOf(launch.model),
      variant: yield* variantOf(launch, channel, launch.model ?? asOptionalText(config.model)),
      system: instructionsOf(launch),
      tools: disabledTools(config),
    }

    /** It is answered when the work is done. The events say how that went, unless the work never began. */
    const begin = (prompt: Prompt): Effect.Effect<unknown, RunFailure> =>
      Effect.flatMap(messageOf(prompt), (message) => {
        state.ending = "completed"
        state.isPrompting = true
        launch.emit({ type: "context", contextId: sessionId, resumable: true })
        return request(`POST ${session}/message`, { ...settings, parts: partsOf(prompt.inputId, message) })
      }).pipe(
        Effect.tapError(() => Effect.sleep(EVENT_LAG_MS)),
        Effect.tapError(() => Effect.sync(() => (state.isPrompting = false))),
        Effect.mapError((failure) => (typeof state.ending === "string" ? failure : state.ending)),
      )

    return {
      turn: (prompt) => turn(begin(prompt)),
      // With `noReply` it is only stored: work in progress finds it, and it never starts more.
      steer: steering((message, steer) => {
        const parts = partsOf(steer.inputId, message)
        return Effect.map(request(`POST ${session}/message`, { ...settings, noReply: true, parts }), (stored) => {
          steer.key = asText(asObject(asObject(stored).info).id)
          return "taken"
        })
      }),
      cancel: duringTurn(() => request(`POST ${session}/abort`)),
      ownTurns,
      gone,
    } satisfies Agent
  }).pipe(explainingStart(launch, program))
