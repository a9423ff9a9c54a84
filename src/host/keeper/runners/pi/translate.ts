import { isRecord } from "effect/Predicate"
import { asCount, asObject, asObjects, asStrings, asText, type JsonObject } from "../json-values.ts"
import { programs } from "../native/programs.ts"
import { cutShort, modelFailure, type Signals, type TurnEnding, textSignals, wholeText } from "../native/signals.ts"
import { UnreadSteers } from "../native/steers.ts"
import { outputOf, toolStarted } from "../native/tool-calls.ts"
import { translateDialog } from "./dialogs.ts"
import { markers } from "./extension.ts"

export interface State {
  readonly steers: UnreadSteers
  /** Pi's version. The extension gives it, so it also shows that tool calls are guarded. */
  version: string | undefined
  contextId: string | undefined
  queuedSteers: number
  /** The first user message of a turn is its prompt, even if a steer has the same text. */
  awaitsPrompt: boolean
  /** A prompt has been sent and not yet accepted, so work that settles now is Pi's own. */
  isPrompting: boolean
  /** How the latest model call ended. Pi may try again after an error. */
  ending: TurnEnding
}

export const initialState = (): State => ({
  steers: new UnreadSteers(),
  version: undefined,
  contextId: undefined,
  queuedSteers: 0,
  awaitsPrompt: true,
  isPrompting: false,
  ending: "completed",
})

export const isSignInError = (message: string): boolean =>
  /^401\b|No API key|No models? (available|selected)|Authentication failed|\/login\b/i.test(message)

const usageSignals = (usage: unknown): Signals => {
  if (!isRecord(usage) || asCount(usage.totalTokens) === 0) return []
  const counts = {
    input_tokens: asCount(usage.input),
    output_tokens: asCount(usage.output),
    cache_read_tokens: asCount(usage.cacheRead),
    cache_write_tokens: asCount(usage.cacheWrite),
    // A model that has no price is reported as free.
    cost_usd: asCount(asObject(usage.cost).total) || null,
  }
  return [{ type: "usage", usage: counts, cumulative: false }]
}

/** A steer has no id. It is known by its text in the queue, where templates and skills have been expanded. */
const noteQueue = (state: State, queue: ReadonlyArray<string>): void => {
  const newest = state.steers.find(({ key }) => key === undefined)
  if (newest !== undefined && queue.length > state.queuedSteers) newest.key = queue.at(-1)
  state.queuedSteers = queue.length
}

const userSignals = (state: State, { content }: JsonObject): Signals => {
  const text = typeof content === "string" ? content : asText(asObjects(content)[0]?.text)
  const steer = state.awaitsPrompt ? undefined : state.steers.find(({ key }) => key === text)
  state.awaitsPrompt = false
  return state.steers.advance(steer, "read")
}

const assistantSignals = (state: State, { stopReason, errorMessage, usage }: JsonObject): Signals => {
  const cause = asText(errorMessage)
  // A turn that an extension began may have no prompt.
  state.awaitsPrompt = false
  state.ending = stopReason === "error" ? modelFailure(programs.pi, cause, isSignInError(cause)) : "completed"
  if (stopReason === "length") state.ending = cutShort(programs.pi)
  const { contextId } = state
  const context: Signals = contextId === undefined ? [] : [{ type: "context", contextId, resumable: true }]
  return [{ type: "text.end" }, ...usageSignals(usage), ...context]
}

const messageSignals = (state: State, message: JsonObject): Signals => {
  if (message.role === "user") return userSignals(state, message)
  // A tool's result has usage if the tool called a model.
  return message.role === "assistant" ? assistantSignals(state, message) : usageSignals(message.usage)
}

/** Translates one message of the RPC mode, and keeps `state` current. */
export const translate = (state: State, message: JsonObject): Signals => {
  const callId = asText(message.toolCallId)
  const tool = asText(message.toolName)
  switch (message.type) {
    case "message_update": {
      const { type, delta } = asObject(message.assistantMessageEvent)
      if (type === "text_delta") return textSignals("assistant_message", asText(delta))
      return type === "thinking_delta" ? textSignals("reasoning", asText(delta)) : []
    }
    case "message_end":
      return messageSignals(state, asObject(message.message))
    case "tool_execution_start":
      return [toolStarted(callId, tool, message.args)]
    case "tool_execution_end": {
      const output = outputOf(asObject(message.result).content)
      return [{ type: "tool.completed", callId, tool, output, failed: message.isError === true }]
    }
    case "queue_update":
      noteQueue(state, asStrings(message.steering))
      return []
    case "compaction_end": {
      const { summary, usage } = asObject(message.result)
      return [...wholeText("summary", asText(summary)), ...usageSignals(usage)]
    }
    case "agent_start":
      return [{ type: "work.begin" }]
    case "agent_settled":
      state.awaitsPrompt = true
      if (state.isPrompting) return []
      return [{ type: "turn.end", ending: message.aborted === true ? "cancelled" : state.ending }]
    case "extension_ui_request":
      if (message.statusKey === markers.ready) state.version = asText(message.statusText)
      return message.method === "notify" ? wholeText("system", asText(message.message)) : translateDialog(message)
    case "response": {
      if (message.command === "prompt") state.isPrompting = false
      const error = message.success === true ? undefined : asText(message.error)
      return [{ type: "response", id: message.id, result: message.data, error }]
    }
    default:
      return []
  }
}
