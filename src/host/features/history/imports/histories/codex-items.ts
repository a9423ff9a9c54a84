import * as Record from "effect/Record"
import { shellLine } from "../../../../../domain/shell-words.ts"
import { callCompleted, callOf, callStarted } from "../../../../keeper/runners/codex/items.ts"
import { asObject, asStrings, asText, type JsonObject, parseObject } from "../../../../keeper/runners/json-values.ts"
import { outputOf, toolStarted } from "../../../../keeper/runners/native/tool-calls.ts"
import {
  asOneMessage,
  attached,
  fromBlocks,
  type RowEntries,
  said,
  toolEntries,
  toolResult,
  unknown,
} from "./entries.ts"

// Codex has two ways to save a thread. A paginated one has whole items. A legacy one has events and the model's own calls.

/** A compaction's summary is in a row of its own. */
const SILENT_ITEMS: ReadonlySet<unknown> = new Set([
  "ContextCompaction",
  "EnteredReviewMode",
  "ExitedReviewMode",
  "HookPrompt",
  "Sleep",
  "SubAgentActivity",
])

const camelCase = (name: unknown): string =>
  asText(name)
    .replace(/^./, (first) => first.toLowerCase())
    .replace(/_(.)/g, (_, first: string) => first.toUpperCase())

const commandLine = (command: unknown): string => asText(command) || shellLine(asStrings(command))

/** A saved tool call in the shape in which the app server sends it, which the runner knows. */
const asSent = (item: JsonObject): JsonObject => ({
  ...item,
  type: camelCase(item.type),
  tool: item.type === "CollabAgentToolCall" ? camelCase(item.tool) : item.tool,
  command: commandLine(item.command),
  aggregatedOutput: item.aggregated_output,
  changes: Object.entries(asObject(item.changes)).map(([path, kind]) => ({
    path,
    kind,
    diff: asObject(kind).content ?? asObject(kind).unified_diff,
  })),
  agentsStates: Record.map(asObject(item.agents_states), (state) =>
    typeof state === "string" ? { status: camelCase(state) } : { message: Object.values(asObject(state))[0] },
  ),
})

/** A skill or a mention is named in the text too. */
const userBlock = ({ type, text }: JsonObject): RowEntries => {
  if (type === "text") return said("user_message", text)
  return type === "skill" || type === "mention" ? [] : attached(asText(type).replace("local_", ""))
}

export const itemEntries = (item: JsonObject): RowEntries => {
  if (item.type === "UserMessage") return asOneMessage(fromBlocks(item.content, userBlock))
  if (item.type === "AgentMessage") return fromBlocks(item.content, ({ text }) => said("assistant_message", text))
  if (item.type === "Plan") return said("assistant_message", item.text)
  if (item.type === "Reasoning")
    return said("reasoning", [...asStrings(item.summary_text), ...asStrings(item.raw_content)].join("\n\n"))
  const sent = asSent(item)
  const call = callOf(sent)
  if (call !== undefined) return [callStarted(sent, call), callCompleted(sent, call)].flatMap(toolEntries)
  return SILENT_ITEMS.has(item.type) ? [] : unknown("item", item.type)
}

export const legacyEventEntries = (event: JsonObject): RowEntries => {
  if (event.type === "agent_message") return said("assistant_message", event.message)
  if (event.type === "agent_reasoning" || event.type === "agent_reasoning_raw_content")
    return said("reasoning", event.text)
  if (event.type !== "user_message") return []
  const images = [...asStrings(event.images), ...asStrings(event.local_images)]
  return asOneMessage([...said("user_message", event.message), ...images.flatMap(() => attached("image"))])
}

/** The tool of each call that has no result yet. */
export type ToolsByCall = Map<unknown, string>

const SHELL_TOOLS: ReadonlySet<unknown> = new Set(["exec_command", "shell", "shell_command"])
const FAILED_COMMAND = /^(?:.*\n){0,2}(?:Process exited with code|Exit code:) [1-9]/

const legacyCall = (
  calls: ToolsByCall,
  { call_id, name, namespace, arguments: json, input }: JsonObject,
): RowEntries => {
  const given = parseObject(asText(json)) ?? { input: input ?? json }
  const server = asText(namespace).startsWith("mcp__") ? `${asText(namespace).replace(/__$/, "")}__` : ""
  const tool = SHELL_TOOLS.has(name) ? "shell" : `${server}${asText(name)}`
  calls.set(call_id, tool)
  return toolEntries(
    toolStarted(asText(call_id), tool, tool === "shell" ? { command: commandLine(given.cmd ?? given.command) } : given),
  )
}

/** The messages among the model's items repeat the events, with injected context between them. */
export const legacyModelEntries = (calls: ToolsByCall, item: JsonObject): RowEntries => {
  if (item.type === "function_call" || item.type === "custom_tool_call") return legacyCall(calls, item)
  if (item.type === "web_search_call") return itemEntries({ ...asObject(item.action), id: item.id, type: "WebSearch" })
  if (item.type !== "function_call_output" && item.type !== "custom_tool_call_output") return []
  const tool = calls.get(item.call_id) ?? "tool"
  calls.delete(item.call_id)
  const output = Array.isArray(item.output)
    ? outputOf(
        item.output.map(asObject).map((block) => (block.type === "input_text" ? { ...block, type: "text" } : block)),
      )
    : asText(item.output)
  return toolResult(item.call_id, tool, output, FAILED_COMMAND.test(output))
}
