import { elicitationRequest, elicitationResult, readElicitation } from "../elicitation.ts"
import { asObject, asObjects, asOptionalText, asText, type JsonObject } from "../json-values.ts"
import { HOST_SERVER } from "../native/briefing.ts"
import { DENIED, type Signals, UNANSWERED, wholeText } from "../native/signals.ts"
import {
  commandPermission,
  editPermission,
  furtherArguments,
  questionRequest,
  toolPermission,
} from "../native/tool-calls.ts"
import { patchOf } from "../patch.ts"
import type { AgentRequest, Answer } from "../runner.ts"

/** Claude Code runs the commands that it takes to be harmless without asking, so a hook makes it ask. */
export const hooks = {
  PreToolUse: [{ matcher: "Bash|PowerShell|Monitor|EnterWorktree", hookCallbackIds: ["command"] }],
  PostCompact: [{ hookCallbackIds: ["summary"] }],
}

export interface Trust {
  /** The user's `permissions.allow`. */
  allowRules: ReadonlyArray<string>
  readonly hasHostServer: boolean
  /** The folder of each command, by call. A `cd` outlasts its command, and only the hook says where the next one runs. */
  readonly folders: Map<unknown, string | undefined>
}

/** Whether a rule such as `Bash(git log:*)` might cover a call. If so, Claude Code itself judges whether it does. */
const mayCover = (rule: string, tool: string, command: string): boolean => {
  if (!rule.startsWith(`${tool}(`)) return rule === tool
  const pattern = rule.slice(tool.length + 1, -1).replace(/:\*$/, "*")
  const parts = pattern.split("*").map((part) => part.trim())
  return command.trim().startsWith(parts[0] ?? "") && parts.every((part) => command.includes(part))
}

const success = (id: unknown, response: object): JsonObject => ({
  type: "control_response",
  response: { subtype: "success", request_id: id, response },
})

const hookSignals = ({ allowRules, folders }: Trust, id: unknown, { callback_id, input }: JsonObject): Signals => {
  const { tool_name, tool_input, tool_use_id, cwd, compact_summary } = asObject(input)
  if (callback_id === "summary")
    return [...wholeText("summary", asText(compact_summary)), { type: "send", message: success(id, {}) }]
  folders.set(tool_use_id, asOptionalText(cwd))
  const isLeftToRules = allowRules.some((rule) =>
    mayCover(rule, asText(tool_name), asText(asObject(tool_input).command)),
  )
  const hookSpecificOutput = { hookEventName: "PreToolUse", permissionDecision: "ask" }
  return [{ type: "send", message: success(id, isLeftToRules ? {} : { hookSpecificOutput }) }]
}

const commandOf = (tool: string, input: JsonObject, directory: string | undefined): AgentRequest =>
  commandPermission(tool, asText(input.command), {
    directory,
    leavesSandbox: input.dangerouslyDisableSandbox ? true : undefined,
    background: tool === "Monitor" || input.run_in_background ? true : undefined,
    arguments: furtherArguments(input, "dangerouslyDisableSandbox", "run_in_background"),
  })

const EDIT_ARGUMENTS = [
  "file_path",
  "notebook_path",
  "content",
  "old_string",
  "new_string",
  "new_source",
  "replace_all",
]

const permissionOf = (tool: string, input: JsonObject, directory: string | undefined): AgentRequest => {
  const path = asText(input.file_path ?? input.notebook_path)
  const remark = input.replace_all ? " (every occurrence)" : ""
  const edit = (before: unknown, after: unknown): AgentRequest =>
    editPermission(tool, [path], patchOf(path, asText(before), asText(after)), {
      title: `${tool}: ${path}${remark}`,
      // Such as a notebook's cell, and whether it is replaced or deleted.
      arguments: furtherArguments(input, ...EDIT_ARGUMENTS),
    })
  const isCommand = tool === "Bash" || tool === "PowerShell" || (tool === "Monitor" && "command" in input)
  if (isCommand) return commandOf(tool, input, directory)
  if (tool === "Write" && path) return edit("", input.content)
  if (tool === "Edit" && path) return edit(input.old_string, input.new_string)
  if (tool === "NotebookEdit" && path) return edit("", input.new_source)
  return toolPermission(tool, input, undefined, { directory })
}

const toolSignals = ({ hasHostServer, folders }: Trust, id: unknown, request: JsonObject): Signals => {
  const tool = asText(request.tool_name)
  const input = asObject(request.input)
  const server = asObject(request.mcp_server)
  const allow = (updatedInput: JsonObject): JsonObject => success(id, { behavior: "allow", updatedInput })
  const deny = (message: string): JsonObject => success(id, { behavior: "deny", message })
  if (hasHostServer && server.name === HOST_SERVER && server.source === "dynamic")
    return [{ type: "send", message: allow(input) }]
  if (tool !== "AskUserQuestion") {
    const reply = ({ resolution }: Answer): JsonObject => (resolution === "allowed" ? allow(input) : deny(DENIED))
    return [{ type: "ask", id, request: permissionOf(tool, input, folders.get(request.tool_use_id)), reply }]
  }
  const questions = asObjects(input.questions)
  const reply = ({ answers }: Answer): JsonObject => {
    if (answers === undefined) return deny(UNANSWERED)
    const pairs = questions.map(({ question }, index) => [asText(question), answers[index]?.join(", ") ?? ""])
    return allow({ ...input, answers: Object.fromEntries(pairs) })
  }
  return [{ type: "ask", id, request: questionRequest(questions), reply }]
}

/** Translates a `control_request`. Each one is answered, since Claude Code waits for that. */
export const translateRequest = (trust: Trust, id: unknown, request: JsonObject): Signals => {
  switch (request.subtype) {
    case "can_use_tool":
      return toolSignals(trust, id, request)
    case "hook_callback":
      return hookSignals(trust, id, request)
    case "elicitation": {
      const form = readElicitation(request.message, request.url, request.requested_schema)
      const reply = (answer: Answer): JsonObject => success(id, elicitationResult(form, answer))
      return [{ type: "ask", id, request: elicitationRequest(form), reply }]
    }
    default: {
      const response = { subtype: "error", request_id: id, error: "Drover does not support this request." }
      return [{ type: "send", message: { type: "control_response", response } }]
    }
  }
}
