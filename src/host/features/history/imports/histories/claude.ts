import { basename, join } from "node:path"
import { asObject, asOptionalText, asText, type JsonObject } from "../../../../keeper/runners/json-values.ts"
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

/** The tool of each call that has no result yet. */
type ToolsByCall = Map<unknown, string>

const SESSION_FILE = /^([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})\.jsonl$/i

/** What Claude Code itself puts before the user's words, or in their place. */
const INJECTED = /^(?:\s*<(system-reminder|ide_\w+|local-command-caveat|task-notification)>.*?<\/\1>\s*)+/s
const LOCAL_OUTPUT = /<\/?(?:local-command|bash)-std(?:out|err)>/g

const tagged = (text: string, tag: string): string => new RegExp(`<${tag}>(.*?)</${tag}>`, "s").exec(text)?.[1] ?? ""

const userText = (raw: string): RowEntries => {
  const text = raw.replace(INJECTED, "")
  const command = (): string => `${tagged(text, "command-name")} ${tagged(text, "command-args")}`.trim()
  // A command that becomes a prompt starts with its message, and one that Claude Code runs itself with its name.
  if (text.startsWith("<command-message>")) return said("user_message", command() || text)
  if (text.startsWith("<command-name>")) return said("system", command() || text)
  if (text.startsWith("<bash-input>")) return said("user_message", `!${tagged(text, "bash-input")}`)
  if (text.search(LOCAL_OUTPUT) === 0) return said("system", text.replace(LOCAL_OUTPUT, ""))
  return said(/^\[Request interrupted by user[ \w]*\]$/.test(text) ? "system" : "user_message", text)
}

const userBlock = (calls: ToolsByCall, block: JsonObject): RowEntries => {
  if (block.type === "text") return typeof block.text === "string" ? userText(block.text) : misshapen
  if (block.type === "image" || block.type === "document") return attached(block.type)
  if (block.type !== "tool_result") return unknown("block", block.type)
  const tool = calls.get(block.tool_use_id) ?? "tool"
  calls.delete(block.tool_use_id)
  return toolResult(block.tool_use_id, tool, outputOf(block.content), block.is_error === true)
}

const assistantBlock = (calls: ToolsByCall, block: JsonObject): RowEntries => {
  if (block.type === "text") return said("assistant_message", block.text)
  if (block.type === "thinking") return said("reasoning", block.thinking)
  if (block.type === "redacted_thinking") return []
  if (block.type !== "tool_use") return unknown("block", block.type)
  calls.set(block.id, asText(block.name))
  return toolEntries(toolStarted(asText(block.id), asText(block.name), block.input))
}

/** The summary stands between instructions for the model. */
const summaryIn = (text: string): string =>
  text
    .replace(/^This session is being continued from .*\n+/, "")
    .replace(INJECTED, "")
    .replace(/\n\nIf you need specific details from before compaction.*/s, "")

const translate = (calls: ToolsByCall, row: JsonObject): RowEntries => {
  if (row.isSidechain === true || row.isMeta === true) return []
  const { content, model } = asObject(row.message)
  const fromUser = (blocks: unknown): RowEntries => asOneMessage(fromBlocks(blocks, (block) => userBlock(calls, block)))
  switch (row.type) {
    case "user":
      return row.isCompactSummary === true ? said("summary", summaryIn(outputOf(content))) : fromUser(content)
    case "assistant":
      // Claude Code writes errors and fillers in the model's name.
      return model === "<synthetic>" ? [] : fromBlocks(content, (block) => assistantBlock(calls, block))
    case "attachment": {
      // A steer has no user row.
      const { type, commandMode = "prompt", isMeta, prompt } = asObject(row.attachment)
      return type === "queued_command" && commandMode === "prompt" && isMeta !== true ? fromUser(prompt) : []
    }
    case "system":
      return row.subtype === "local_command" ? fromUser(row.content) : []
    case "api-request-blob":
    case "progress":
      return []
    default:
      // Each release has new kinds of bookkeeping. They carry no message, and are no link in the conversation's chain.
      return typeof row.type === "string" && !("message" in row || "parentUuid" in row) ? [] : unknown("row", row.type)
  }
}

const titleOf = async (file: string): Promise<string | undefined> => {
  let given: string | undefined
  let generated: string | undefined
  for await (const { customTitle, aiTitle } of rowsMatching(file, /"(?:custom|ai)-title"/)) {
    given = asOptionalText(customTitle) ?? given
    generated = asOptionalText(aiTitle) ?? generated
  }
  return given ?? generated
}

export const read: HistoryReader = rowReader({
  program: programs.claude,
  folders: (variables) => [join(variables.CLAUDE_CONFIG_DIR || inUserHome(variables, ".claude"), "projects")],
  // The others are sub-agents' conversations, and the list of prompts.
  fileName: /^(?!agent-|history\.).*\.jsonl$/,
  // `--resume` goes by the file's name. The rows that a fork copied may name the session that they came from.
  headingOf: ({ type, cwd, sessionId, isSidechain }, file) =>
    type === undefined || isSidechain === true
      ? undefined
      : { contextId: SESSION_FILE.exec(basename(file))?.[1] ?? asText(sessionId), directory: asText(cwd) },
  titleOf,
  translator: () => {
    const calls: ToolsByCall = new Map()
    return (row) => translate(calls, row)
  },
})
