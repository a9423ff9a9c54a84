import { asCount, asObject, asObjects, asStrings, asText, type JsonObject } from "../json-values.ts"
import { programs } from "../native/programs.ts"
import { modelFailure, type Signals, type TurnEnding, textSignals, wholeText } from "../native/signals.ts"
import { UnreadSteers } from "../native/steers.ts"
import { outputOf, toolStarted } from "../native/tool-calls.ts"
import { type Trust, translateRequest } from "./requests.ts"

export interface State extends Trust {
  readonly steers: UnreadSteers
  /** The tool of each call that has no result yet. */
  readonly calls: Map<string, string>
  /** The id of the turn's prompt, until Claude Code starts on it. Work of its own may end before that. */
  waitingPrompt: string | undefined
  /** The message whose text has come as deltas. */
  streamedId: unknown
  contextId: string | undefined
  isSignedOut: boolean
  isCancelling: boolean
  isIdle: boolean
  /** The description of each task in the background, by its id. Claude Code takes a turn when one ends. */
  tasks: ReadonlyMap<string, string>
  /** How the latest result ended. A steer or a background agent can bring another. */
  ending: TurnEnding
}

export const initialState = (hasHostServer: boolean): State => ({
  hasHostServer,
  allowRules: [],
  folders: new Map(),
  steers: new UnreadSteers(),
  calls: new Map(),
  waitingPrompt: undefined,
  streamedId: undefined,
  contextId: undefined,
  isSignedOut: false,
  isCancelling: false,
  isIdle: true,
  tasks: new Map(),
  ending: "completed",
})

/** The id is given once there is a reply to save. `/clear` changes it. */
const contextSignals = (state: State, { session_id }: JsonObject): Signals => {
  const contextId = asText(session_id)
  if (contextId === "" || contextId === state.contextId) return []
  state.contextId = contextId
  return [{ type: "context", contextId, resumable: true }]
}

const streamSignals = (state: State, event: JsonObject): Signals => {
  const delta = asObject(event.delta)
  if (event.type === "message_start") state.streamedId = asObject(event.message).id
  if (event.type === "message_stop") return [{ type: "text.end" }]
  const messageId = asText(state.streamedId)
  if (delta.type === "text_delta") return textSignals("assistant_message", asText(delta.text), messageId)
  return delta.type === "thinking_delta" ? textSignals("reasoning", asText(delta.thinking), messageId) : []
}

/** A sub-agent's tool calls are shown. Its text is not, since that comes back as a result. */
const assistantSignals = (state: State, { message, error, parent_tool_use_id }: JsonObject): Signals => {
  const { id, content } = asObject(message)
  if (!parent_tool_use_id) state.isSignedOut = error === "authentication_failed"
  const hasNewText = !parent_tool_use_id && !error && id !== state.streamedId
  return asObjects(content).flatMap((block) => {
    if (block.type === "tool_use") {
      state.calls.set(asText(block.id), asText(block.name))
      return toolStarted(asText(block.id), asText(block.name), block.input)
    }
    if (!hasNewText) return []
    return [...wholeText("reasoning", asText(block.thinking)), ...wholeText("assistant_message", asText(block.text))]
  })
}

const toolResults = ({ calls, folders }: State, { content }: JsonObject): Signals =>
  asObjects(content).flatMap((block) => {
    const callId = asText(block.tool_use_id)
    const tool = calls.get(callId)
    if (block.type !== "tool_result" || tool === undefined) return []
    calls.delete(callId)
    folders.delete(callId)
    return { type: "tool.completed", callId, tool, output: outputOf(block.content), failed: block.is_error === true }
  })

/** The running totals can fall behind when a process is killed, so the result's own share is preferred. */
const usageSignals = ({ model_usage_since_last_result: share, modelUsage: totals }: JsonObject): Signals => {
  const models = asObjects(Object.values(asObject(share ?? totals)))
  const sum = (field: string): number => models.reduce((total, model) => total + asCount(model[field]), 0)
  const usage = {
    input_tokens: sum("inputTokens"),
    output_tokens: sum("outputTokens"),
    cache_read_tokens: sum("cacheReadInputTokens"),
    cache_write_tokens: sum("cacheCreationInputTokens"),
    cost_usd: sum("costUSD") || null,
  }
  return models.length === 0 ? [] : [{ type: "usage", usage, cumulative: !share }]
}

const endingOf = (state: State, result: JsonObject): TurnEnding => {
  if (asText(result.terminal_reason).startsWith("aborted")) return "cancelled"
  // A failed model call has the subtype "success".
  if (result.is_error !== true) return "completed"
  const cause = asText(result.result) || asStrings(result.errors).join("\n")
  return modelFailure(programs.claude, cause, state.isSignedOut || result.api_error_status === 401)
}

const resultSignals = (state: State, result: JsonObject): Signals => {
  state.ending = endingOf(state, result)
  // After a cancel, "idle" would wait for the agents in the background.
  const end: Signals = state.isCancelling ? [{ type: "turn.end", ending: "cancelled" }] : []
  return [...contextSignals(state, result), ...usageSignals(result), ...end]
}

const lifecycleSignals = (state: State, { command_uuid: key, state: stage }: JsonObject): Signals => {
  const steer = state.steers.find((unread) => unread.key === key)
  if (stage === "queued") return state.steers.advance(steer, "taken")
  if (key === state.waitingPrompt) {
    state.waitingPrompt = undefined
    return [{ type: "turn.begin" }]
  }
  if (stage === "started") return state.steers.advance(steer, "read")
  if (stage === "completed") return state.steers.advance(steer, "handled")
  state.steers.drop(steer)
  return []
}

const activitySignals = (state: State, activity: unknown): Signals => {
  const wasIdle = state.isIdle
  state.isIdle = activity === "idle"
  if (!state.isIdle) return wasIdle ? [{ type: "work.begin" }] : []
  // "Idle" follows the last queued message and the last agent in the background. A steer that crosses it starts more work.
  if (state.waitingPrompt !== undefined || state.steers.all.length > 0) return []
  return [{ type: "turn.end", ending: state.isCancelling ? "cancelled" : state.ending }]
}

const systemSignals = (state: State, message: JsonObject): Signals => {
  switch (message.subtype) {
    case "local_command_output":
      return wholeText("system", asText(message.content))
    case "session_state_changed":
      return activitySignals(state, message.state)
    case "background_tasks_changed":
      state.tasks = new Map(asObjects(message.tasks).map((task) => [asText(task.task_id), asText(task.description)]))
      return [{ type: "work.promised", promises: state.tasks }]
    default:
      return []
  }
}

/** Translates one message of the stream-json protocol, and keeps `state` current. */
export const translate = (state: State, message: JsonObject): Signals => {
  switch (message.type) {
    case "stream_event":
      return message.parent_tool_use_id
        ? []
        : [...contextSignals(state, message), ...streamSignals(state, asObject(message.event))]
    case "assistant":
      return assistantSignals(state, message)
    case "user":
      return toolResults(state, asObject(message.message))
    case "result":
      return resultSignals(state, message)
    case "command_lifecycle":
      return lifecycleSignals(state, message)
    case "system":
      return systemSignals(state, message)
    case "control_request":
      return translateRequest(state, message.request_id, asObject(message.request))
    case "control_cancel_request":
      return [{ type: "withdraw", id: message.request_id }]
    case "control_response": {
      const { request_id: id, subtype, response, error } = asObject(message.response)
      return [{ type: "response", id, result: response, error: subtype === "error" ? asText(error) : undefined }]
    }
    default:
      return []
  }
}
