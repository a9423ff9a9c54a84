import { asCount, asObject, asText, type JsonObject, parseObject } from "../json-values.ts"
import { programs } from "../native/programs.ts"
import { cutShort, modelFailure, type Signals, type TurnEnding, textSignals } from "../native/signals.ts"
import { UnreadSteers } from "../native/steers.ts"
import { toolStarted } from "../native/tool-calls.ts"
import type { TextKind } from "../runner.ts"
import { permissionSignals, questionSignals } from "./requests.ts"

export interface State {
  /** The conversation. Every other session of this server is a sub-agent's. */
  sessionId: string | undefined
  isTrustedTool: (name: string) => boolean
  readonly steers: UnreadSteers
  /** The kind of text in each of the conversation's assistant messages that is still being written. */
  readonly writing: Map<unknown, TextKind>
  /** The text parts that are streaming, with the number of characters that each has had. */
  readonly parts: Map<unknown, { readonly kind: TextKind; length: number }>
  /** The input of each tool call that is running. */
  readonly calls: Map<unknown, unknown>
  /** The permissions that were asked before their call's input was known, by call. */
  readonly early: Map<unknown, JsonObject>
  /** The sub-agents in the background whose results are still to come. */
  readonly background: Set<string>
  /** Whether the conversation has been at work since the last turn ended. */
  isBusy: boolean
  /** A prompt has been sent and not yet stored, so work that ends now is OpenCode's own. */
  isPrompting: boolean
  ending: TurnEnding
}

export const initialState = (): State => ({
  sessionId: undefined,
  isTrustedTool: () => false,
  steers: new UnreadSteers(),
  writing: new Map(),
  parts: new Map(),
  calls: new Map(),
  early: new Map(),
  background: new Set(),
  isBusy: false,
  isPrompting: false,
  ending: "completed",
})

const causeOf = ({ name, data, message }: JsonObject): string => asText(asObject(data).message ?? message ?? name)

const endingOf = (error: JsonObject): TurnEnding => {
  if (error.name === "MessageAbortedError") return "cancelled"
  const isSignedOut = error.name === "ProviderAuthError" || asObject(error.data).statusCode === 401
  return modelFailure(programs.opencode, causeOf(error), isSignedOut)
}

const messageSignals = (state: State, info: JsonObject): Signals => {
  if (info.role !== "assistant" || info.sessionID !== state.sessionId) return []
  if (asObject(info.time).completed !== undefined) {
    if (info.error) state.ending = endingOf(asObject(info.error))
    else if (info.finish === "length") state.ending = cutShort(programs.opencode)
    state.writing.delete(info.id)
    return []
  }
  if (state.writing.has(info.id)) return []
  state.writing.set(info.id, info.summary === true ? "summary" : "assistant_message")
  // A model call after an error means that OpenCode has recovered, as by compacting.
  state.ending = "completed"
  // Ids grow with time, and the model sees all that is stored up to the message that it answers.
  const seen = state.steers.all.filter(({ key }) => key !== undefined && key <= asText(info.parentID))
  return seen.flatMap((steer) => state.steers.advance(steer, "read"))
}

/** A user's text part shows which message a steer became, or brings the result of a sub-agent in the background. */
const noteUserText = ({ steers, background }: State, part: JsonObject): void => {
  const steer = steers.find(({ inputId }) => inputId === asObject(part.metadata).droverInput)
  if (steer !== undefined) steer.key = asText(part.messageID)
  for (const id of part.synthetic ? background : []) if (asText(part.text).includes(id)) background.delete(id)
}

/** An update has the part's whole text so far, and only what the deltas have not brought is new. */
const textPartSignals = (state: State, part: JsonObject): Signals => {
  const messageKind = state.writing.get(part.messageID)
  if (messageKind === undefined) {
    // A plugin may rewrite the prompt, so any text will do.
    state.isPrompting = false
    noteUserText(state, part)
    return []
  }
  const kind = part.type === "reasoning" ? "reasoning" : messageKind
  const text = asText(part.text)
  const length = state.parts.get(part.id)?.length ?? 0
  const fresh = textSignals(kind, text.slice(length), asText(part.id))
  state.parts.set(part.id, { kind, length: Math.max(length, text.length) })
  return fresh
}

/** A tool may ask before its call is announced. An MCP tool gives no details then, and a command omits its folder. */
const askedSignals = (state: State, asked: JsonObject): Signals => {
  const { callID } = asObject(asked.tool)
  const metadata = asObject(asked.metadata)
  const hasDetails = Object.keys(metadata).length > 0 && metadata.command === undefined
  if (hasDetails || callID === undefined || state.calls.has(callID))
    return permissionSignals(asked, state.calls.get(callID), state.isTrustedTool(asText(asked.permission)))
  state.early.set(callID, asked)
  return []
}

const toolSignals = (state: State, part: JsonObject): Signals => {
  const { calls, early, background } = state
  const callId = asText(part.callID)
  const tool = asText(part.tool)
  const { status, input, output, error, metadata, time } = asObject(part.state)
  // A pending call is still streaming its arguments, and a compacted one is an old result that is being dropped.
  if (status === "pending" || asObject(time).compacted) return []
  const started = calls.has(callId) ? [] : [toolStarted(callId, tool, input)]
  calls.set(callId, input)
  const asked = early.get(callId)
  early.delete(callId)
  if (status !== "completed" && status !== "error") return [...started, ...(asked ? askedSignals(state, asked) : [])]
  calls.delete(callId)
  const { background: isBackground, sessionId, exit } = asObject(metadata)
  if (status === "completed" && isBackground === true) background.add(asText(sessionId))
  const failed = status === "error" || asCount(exit) > 0
  return [...started, { type: "tool.completed", callId, tool, output: asText(output ?? error), failed }]
}

const usageSignals = ({ tokens, cost }: JsonObject): Signals => {
  const { input, output, reasoning, cache } = asObject(tokens)
  const usage = {
    input_tokens: asCount(input),
    output_tokens: asCount(output) + asCount(reasoning),
    cache_read_tokens: asCount(asObject(cache).read),
    cache_write_tokens: asCount(asObject(cache).write),
    // A model that has no price is reported as free.
    cost_usd: asCount(cost) || null,
  }
  return [{ type: "usage", usage, cumulative: false }]
}

const partSignals = (state: State, part: JsonObject): Signals => {
  if (part.type === "text" || part.type === "reasoning") return textPartSignals(state, part)
  if (part.type === "tool") return toolSignals(state, part)
  if (part.type !== "step-finish") return []
  return [...(part.sessionID === state.sessionId ? [{ type: "text.end" } as const] : []), ...usageSignals(part)]
}

/** After an error or a cancel the session goes idle twice, the first time before its last message is complete. */
const statusSignals = (state: State, { type }: JsonObject): Signals => {
  if (type !== "idle") {
    const beginning: Signals = state.isBusy ? [] : [{ type: "work.begin" }]
    state.isBusy = true
    return [...beginning, { type: "turn.begin" }]
  }
  const awaitsResults = state.background.size > 0 && state.ending === "completed"
  if (!state.isBusy || state.writing.size > 0 || awaitsResults) return []
  state.isBusy = false
  state.parts.clear()
  return state.isPrompting ? [] : [{ type: "turn.end", ending: state.ending }]
}

const responseSignals = ({ id, status, body }: JsonObject): Signals => {
  const result = parseObject(asText(body))
  const error = asCount(status) < 400 ? undefined : `${causeOf(result ?? {}) || asText(body)} (HTTP ${asCount(status)})`
  return [{ type: "response", id, result, error }]
}

/** Translates one line of the bridge, an event or a response, and keeps `state` current. */
export const translate = (state: State, message: JsonObject): Signals => {
  const event = asObject(message.properties)
  const isMain = event.sessionID === state.sessionId
  switch (message.type) {
    case "message.part.delta": {
      const part = state.parts.get(event.partID)
      if (part === undefined || event.field !== "text") return []
      part.length += asText(event.delta).length
      return textSignals(part.kind, asText(event.delta), asText(event.partID))
    }
    case "message.part.updated":
      return partSignals(state, asObject(event.part))
    case "message.updated":
      return messageSignals(state, asObject(event.info))
    case "session.status":
      return isMain ? statusSignals(state, asObject(event.status)) : []
    case "session.error":
      if (isMain && state.ending === "completed") state.ending = endingOf(asObject(event.error))
      return []
    case "permission.asked":
      return askedSignals(state, event)
    case "question.asked":
      return questionSignals(event)
    case "permission.replied":
    case "question.replied":
    case "question.rejected":
      return [{ type: "withdraw", id: event.requestID }]
    case undefined:
      return responseSignals(message)
    default:
      return []
  }
}
