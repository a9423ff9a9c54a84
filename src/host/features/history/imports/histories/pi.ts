import { existsSync, readFileSync } from "node:fs"
import { isAbsolute, join } from "node:path"
import type { Variables } from "../../../../../domain/values.ts"
import {
  asCount,
  asObject,
  asOptionalText,
  asText,
  type JsonObject,
  parseObject,
} from "../../../../keeper/runners/json-values.ts"
import { programs } from "../../../../keeper/runners/native/programs.ts"
import { outputOf, toolStarted } from "../../../../keeper/runners/native/tool-calls.ts"
import type { HistoryReader } from "../source.ts"
import {
  asOneMessage,
  attached,
  fromBlocks,
  misshapen,
  type RowEntries,
  said,
  toolEntries,
  toolResult,
  unknown,
} from "./entries.ts"
import { inUserHome } from "./places.ts"
import { rowReader, rowsMatching } from "./row-files.ts"

const BOOKKEEPING: ReadonlySet<unknown> = new Set([
  "session",
  "session_info",
  "model_change",
  "thinking_level_change",
  "usage",
  "context_edit",
  "custom",
  "label",
])

/** Pi puts a skill's whole text in the place of the command that names it. */
const EXPANDED_SKILL = /^<skill name="([^"]+)" location="[^"]+">\n.*?\n<\/skill>\s*/s

const userBlock = ({ type, text }: JsonObject): RowEntries => {
  if (type === "image") return attached(type)
  if (type !== "text") return unknown("block", type)
  return typeof text === "string" ? said("user_message", text.replace(EXPANDED_SKILL, "/skill:$1 ")) : misshapen
}

const assistantBlock = (block: JsonObject): RowEntries => {
  if (block.type === "text") return said("assistant_message", block.text)
  if (block.type === "thinking") return said("reasoning", block.thinking)
  if (block.type !== "toolCall") return unknown("block", block.type)
  return toolEntries(toolStarted(asText(block.id), asText(block.name), block.arguments))
}

/** An extension's message counts if the user saw it. */
const extensionMessage = ({ display, content }: JsonObject): RowEntries =>
  display === true ? said("system", outputOf(content)) : []

const messageEntries = (rowId: string, message: JsonObject): RowEntries => {
  const { role, content } = message
  switch (role) {
    case "user":
      return asOneMessage(fromBlocks(content, userBlock))
    case "assistant":
      return fromBlocks(content, assistantBlock)
    case "toolResult":
      return toolResult(message.toolCallId, asText(message.toolName), outputOf(content), message.isError === true)
    case "bashExecution":
      return [
        ...toolEntries(toolStarted(rowId, "bash", { command: message.command })),
        ...toolResult(rowId, "bash", asText(message.output), asCount(message.exitCode) > 0),
      ]
    case "custom":
    case "hookMessage":
      return extensionMessage(message)
    case "system":
      return []
    default:
      return unknown("message", role)
  }
}

const translate = (row: JsonObject): RowEntries => {
  if (row.type === "message") return messageEntries(asText(row.id), asObject(row.message))
  if (row.type === "compaction" || row.type === "branch_summary") return said("summary", row.summary)
  if (row.type === "custom_message") return extensionMessage(row)
  return BOOKKEEPING.has(row.type) ? [] : unknown("row", row.type)
}

const sessionFolder = (variables: Variables): string => {
  const expanded = (path: string): string => (/^~(\/|$)/.test(path) ? inUserHome(variables, path.slice(1)) : path)
  if (variables.PI_CODING_AGENT_SESSION_DIR) return expanded(variables.PI_CODING_AGENT_SESSION_DIR)
  const folder = expanded(variables.PI_CODING_AGENT_DIR || "~/.pi/agent")
  const file = join(folder, "settings.json")
  const settings = existsSync(file) ? parseObject(new TextDecoder().decode(readFileSync(file))) : undefined
  const chosen = expanded(asText(settings?.sessionDir))
  // A relative one is another folder in each project, which the user has to name.
  return isAbsolute(chosen) ? chosen : join(folder, "sessions")
}

const titleOf = async (file: string): Promise<string | undefined> => {
  let title: string | undefined
  for await (const { type, name } of rowsMatching(file, /"session_info"/))
    if (type === "session_info") title = asOptionalText(name)
  return title
}

export const read: HistoryReader = rowReader({
  program: programs.pi,
  folders: (variables) => [sessionFolder(variables)],
  fileName: /\.jsonl$/,
  headingOf: ({ type, id, cwd }) =>
    type === "session" ? { contextId: asText(id), directory: asText(cwd) } : undefined,
  titleOf,
  translator: () => translate,
})
