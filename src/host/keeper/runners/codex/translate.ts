import type { Usage } from "../../../../domain/values.ts"
import { asCount, asObject, asObjects, asStrings, asText, type JsonObject, parseObject } from "../json-values.ts"
import { programs } from "../native/programs.ts"
import { modelFailure, type Signals, type TurnEnding, textSignals, wholeText } from "../native/signals.ts"
import { UnreadSteers } from "../native/steers.ts"
import { callCompleted, callOf, callStarted } from "./items.ts"
import { type Calls, translateRequest } from "./requests.ts"

export interface State extends Calls {
  /** The conversation. Every other thread is a sub-agent's. */
  threadId: string | undefined
  readonly steers: UnreadSteers
  /** The ids of the open items whose text has come as deltas. */
  readonly streamed: Set<unknown>
  /** The turn of each thread that is at work. A sub-agent that has only been spawned has none yet. */
  readonly working: Map<string, string | undefined>
  /** For each thread that has had a turn, the tokens that it last reported. */
  readonly tokensSeen: Map<string, number>
  /** The commands that have outlasted their turn, by item. */
  readonly lastingCommands: Map<unknown, string>
  goalReports: number
  /** A prompt has been sent and not yet accepted, so a turn that ends now may be one of Codex's own. */
  isPrompting: boolean
  lastEndedTurnId: unknown
  ending: TurnEnding
}

export const initialState = (): State => ({
  threadId: undefined,
  steers: new UnreadSteers(),
  items: new Map(),
  commandArguments: new Map(),
  streamed: new Set(),
  working: new Map(),
  tokensSeen: new Map(),
  lastingCommands: new Map(),
  goalReports: 0,
  isPrompting: false,
  lastEndedTurnId: undefined,
  ending: "completed",
})

/** Codex counts cached tokens as input too. */
const usageOf = (tokens: JsonObject): Partial<Usage> => {
  const read = asCount(tokens.cachedInputTokens)
  const written = asCount(tokens.cacheWriteInputTokens)
  return {
    input_tokens: asCount(asCount(tokens.inputTokens) - read - written),
    output_tokens: asCount(tokens.outputTokens),
    cache_read_tokens: read,
    cache_write_tokens: written,
  }
}

/** It counts call by call, because a thread's total includes the turns that were taken outside Drover. */
const usageSignals = (state: State, threadId: string, { total, last }: JsonObject): Signals => {
  const tokens = asCount(asObject(total).totalTokens)
  const seen = state.tokensSeen.get(threadId)
  // A resumed thread reports its old total before its first turn, and any thread may repeat itself.
  if (seen !== undefined || threadId === (state.threadId ?? threadId)) state.tokensSeen.set(threadId, tokens)
  if (seen === undefined || seen === tokens) return []
  return [{ type: "usage", usage: usageOf(asObject(last)), cumulative: false }]
}

const endingOf = ({ status, error }: JsonObject): TurnEnding => {
  if (status === "completed") return "completed"
  if (status === "interrupted") return "cancelled"
  const { message, codexErrorInfo: info } = asObject(error)
  const isSignedOut =
    info === "unauthorized" || asObjects(Object.values(asObject(info))).some((how) => how.httpStatusCode === 401)
  return modelFailure(programs.codex, asText(message), isSignedOut)
}

const stopSignals = (state: State, threadId: string): Signals => {
  if (!state.working.delete(threadId) || state.working.size > 0) return []
  state.streamed.clear()
  state.commandArguments.clear()
  for (const [id, item] of state.items)
    if (item.type === "commandExecution") state.lastingCommands.set(id, asText(item.command))
  return state.isPrompting ? [] : [{ type: "turn.end", ending: state.ending }]
}

/** A prompt may join a turn that Codex began by itself. No other is announced then, and that one may be over already. */
const acceptanceSignals = (state: State, turnId: unknown): Signals => {
  if (!state.isPrompting || turnId === undefined) return []
  state.isPrompting = false
  if (turnId === state.lastEndedTurnId && state.working.size === 0) return [{ type: "turn.end", ending: state.ending }]
  return [...state.working.values()].some((id) => id === turnId) ? [{ type: "turn.begin" }] : []
}

/** A sub-agent's first turn may start only after its parent's has ended. */
const expectSubAgents = ({ working, tokensSeen }: State, item: JsonObject): void => {
  const isSpawn = item.tool === "spawnAgent" ? item.status === "completed" : item.kind === "started"
  for (const threadId of isSpawn ? asStrings(item.receiverThreadIds ?? [item.agentThreadId]) : [])
    if (!tokensSeen.has(threadId)) working.set(threadId, undefined)
}

const completedText = (state: State, item: JsonObject): Signals => {
  if (state.streamed.delete(item.id)) return [{ type: "text.end" }]
  if (item.type === "agentMessage" || item.type === "plan") return wholeText("assistant_message", asText(item.text))
  if (item.type === "reasoning") return wholeText("reasoning", asStrings(item.summary).join("\n\n"))
  // The summary itself is not in the protocol.
  return item.type === "contextCompaction" ? wholeText("summary", "Codex compacted the conversation.") : []
}

const itemCompleted = (state: State, threadId: string, item: JsonObject): Signals => {
  const wasStarted = state.items.delete(item.id)
  const call = callOf(item)
  state.lastingCommands.delete(item.id)
  expectSubAgents(state, item)
  if (call !== undefined) return [...(wasStarted ? [] : [callStarted(item, call)]), callCompleted(item, call)]
  if (threadId !== state.threadId) return []
  if (item.type !== "userMessage") return completedText(state, item)
  const steer = state.steers.find(({ inputId }) => inputId === item.clientId)
  return [{ type: "context", contextId: threadId, resumable: true }, ...state.steers.advance(steer, "read")]
}

/** Codex takes turn after turn while a goal is active. Each report is a new promise, so it holds the run that hears it. */
const goalSignals = (state: State, { status, objective }: JsonObject): Signals => {
  state.goalReports += 1
  const promises = new Map(status === "active" ? [[`goal ${state.goalReports}`, asText(objective)]] : [])
  return [{ type: "work.promised", promises }]
}

const notificationSignals = (state: State, method: unknown, params: JsonObject): Signals => {
  const threadId = asText(params.threadId)
  const item = asObject(params.item)
  const delta = (kind: "assistant_message" | "reasoning", text = asText(params.delta)): Signals => {
    if (threadId !== state.threadId) return []
    state.streamed.add(params.itemId)
    return textSignals(kind, text, asText(params.itemId))
  }
  switch (method) {
    case "item/agentMessage/delta":
      return delta("assistant_message")
    case "item/reasoning/summaryTextDelta":
    case "item/reasoning/textDelta":
      return delta("reasoning")
    case "item/reasoning/summaryPartAdded":
      return state.streamed.has(params.itemId) ? delta("reasoning", "\n\n") : []
    case "item/started": {
      const call = callOf(item)
      if (call === undefined) return []
      state.items.set(item.id, item)
      return [callStarted(item, call)]
    }
    case "item/completed":
      return itemCompleted(state, threadId, item)
    case "rawResponseItem/completed":
      if (item.name === "exec_command")
        state.commandArguments.set(item.call_id, parseObject(asText(item.arguments)) ?? {})
      return []
    case "thread/tokenUsage/updated":
      return usageSignals(state, threadId, asObject(params.tokenUsage))
    case "turn/started":
      state.working.set(threadId, asText(asObject(params.turn).id))
      state.tokensSeen.set(threadId, state.tokensSeen.get(threadId) ?? 0)
      return [{ type: "work.begin" }, { type: "turn.begin" }]
    case "thread/goal/updated":
    case "thread/goal/cleared":
      return threadId === state.threadId ? goalSignals(state, asObject(params.goal)) : []
    case "turn/completed":
      if (threadId === state.threadId) {
        state.ending = endingOf(asObject(params.turn))
        state.lastEndedTurnId = asObject(params.turn).id
      }
      return stopSignals(state, threadId)
    case "thread/closed":
      return stopSignals(state, threadId)
    case "serverRequest/resolved":
      return [{ type: "withdraw", id: params.requestId }]
    default:
      return []
  }
}

/** Translates one message of the app server, and keeps `state` current. */
export const translate = (state: State, message: JsonObject): Signals => {
  const { id, method, params, result, error } = message
  if (method === undefined) {
    const cause = error ? asText(asObject(error).message) : undefined
    const turnId = asObject(asObject(result).turn).id
    return [{ type: "response", id, result, error: cause }, ...acceptanceSignals(state, turnId)]
  }
  return id === undefined ? notificationSignals(state, method, asObject(params)) : translateRequest(state, message)
}
