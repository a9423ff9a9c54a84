import type {
  ContentBlock,
  PromptResponse,
  SessionUpdate,
  ToolCallContent,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk"
import { asCount, asObject, asOptionalText, type JsonObject } from "../json-values.ts"
import { furtherArguments, patchTerms, type Terms, touchedPaths, WORKSPACE } from "../native/tool-calls.ts"
import { patchedFiles } from "../opencode/requests.ts"
import { patchOf } from "../patch.ts"
import type { AgentEvent, AgentRequest } from "../runner.ts"

/** A tool call as its updates have described it so far. */
interface Call extends ToolCallUpdate {
  readonly announced?: boolean
}

/** The calls that have not finished, by id. */
export type OpenCalls = Map<string, Call>

const textOf = (block: ContentBlock): string => {
  switch (block.type) {
    case "text":
      return block.text
    case "resource_link":
      return block.uri
    case "resource":
      return "text" in block.resource ? block.resource.text : block.resource.uri
    default:
      return `[${block.type}]`
  }
}

const diffsOf = (
  content: ReadonlyArray<ToolCallContent> | null | undefined,
): ReadonlyArray<{ path: string; patch: string }> =>
  (content ?? []).flatMap((part) =>
    part.type === "diff" ? { path: part.path, patch: patchOf(part.path, part.oldText ?? "", part.newText) } : [],
  )

const outputOf = ({ content, rawOutput }: Call): string => {
  const texts = (content ?? []).flatMap((part) => (part.type === "content" ? textOf(part.content) : []))
  const parts = [...texts, ...diffsOf(content).map(({ patch }) => patch)]
  if (parts.length > 0 || rawOutput === undefined || rawOutput === null) return parts.join("\n")
  return typeof rawOutput === "string" ? rawOutput : JSON.stringify(rawOutput)
}

const toolOf = ({ name, kind }: Call): string => name ?? kind ?? "other"

/** An update carries only what changed, and null leaves a field as it was. */
const merged = (calls: OpenCalls, update: ToolCallUpdate): Call => ({
  ...calls.get(update.toolCallId),
  ...Object.fromEntries(Object.entries(update).filter(([, value]) => value !== null && value !== undefined)),
  toolCallId: update.toolCallId,
})

const hasInput = ({ rawInput }: Call): boolean =>
  typeof rawInput === "object" && rawInput !== null && Object.keys(rawInput).length > 0

const announce = (calls: OpenCalls, call: Call): ReadonlyArray<AgentEvent> => {
  calls.set(call.toolCallId, { ...call, announced: true })
  if (call.announced) return []
  return [
    {
      type: "tool.started",
      callId: call.toolCallId,
      tool: toolOf(call),
      title: call.title ?? toolOf(call),
      input: call.rawInput,
    },
  ]
}

const toolEvents = (calls: OpenCalls, update: ToolCallUpdate): ReadonlyArray<AgentEvent> => {
  const call = merged(calls, update)
  const { toolCallId: callId, status } = call
  // A pending call may still be streaming its arguments, so it is announced once it has them.
  if (status === "pending" && !hasInput(call)) {
    calls.set(callId, call)
    return []
  }
  const started = announce(calls, call)
  if (status !== "completed" && status !== "failed") return started
  calls.delete(callId)
  return [
    ...started,
    { type: "tool.completed", callId, tool: toolOf(call), output: outputOf(call), failed: status === "failed" },
  ]
}

/** Translates one update, and keeps `calls` current. Updates that Drover has no use for give nothing. */
export const translateUpdate = (calls: OpenCalls, update: SessionUpdate): ReadonlyArray<AgentEvent> => {
  switch (update.sessionUpdate) {
    case "agent_message_chunk":
      return [
        {
          type: "text",
          kind: "assistant_message",
          text: textOf(update.content),
          messageId: update.messageId ?? undefined,
        },
      ]
    case "agent_thought_chunk":
      return [
        { type: "text", kind: "reasoning", text: textOf(update.content), messageId: update.messageId ?? undefined },
      ]
    case "tool_call":
    case "tool_call_update":
      return toolEvents(calls, update)
    case "usage_update":
      return update.cost?.currency === "USD"
        ? [{ type: "usage", usage: { cost_usd: update.cost.amount }, cumulative: true }]
        : []
    default:
      return []
  }
}

/** The calls that a turn ended without describing in full. */
export const announceRemaining = (calls: OpenCalls): ReadonlyArray<AgentEvent> => {
  const events = [...calls.values()].flatMap((call) => announce(calls, call))
  calls.clear()
  return events
}

/** Some agents count thoughts as output, and some apart from it. Only the total tells which. */
const outputTokensOf = (usage: JsonObject): number => {
  const output = asCount(usage.outputTokens)
  const thoughts = asCount(usage.thoughtTokens)
  const input = asCount(usage.inputTokens)
  const cached = asCount(usage.cachedReadTokens) + asCount(usage.cachedWriteTokens)
  return usage.totalTokens === input + cached + output + thoughts ? output + thoughts : output
}

/** Token counts on a prompt's result are not yet stable in ACP. The field is described as the turn's own. */
export const translateTurnUsage = ({
  usage,
}: PromptResponse & { readonly usage?: Record<string, unknown> | null }): ReadonlyArray<AgentEvent> =>
  usage
    ? [
        {
          type: "usage",
          cumulative: false,
          usage: {
            input_tokens: asCount(usage.inputTokens),
            output_tokens: outputTokensOf(usage),
            cache_read_tokens: asCount(usage.cachedReadTokens),
            cache_write_tokens: asCount(usage.cachedWriteTokens),
          },
        },
      ]
    : []

const commandOf = ({ command }: JsonObject): string | undefined => {
  if (Array.isArray(command)) return JSON.stringify(command)
  return typeof command === "string" ? command : undefined
}

/** ACP has no field for a command's folder. These are the names that agents give it among a call's arguments. */
const FOLDER_ARGUMENTS = ["cwd", "workdir", "directory", "dir_path"]

/** OpenCode's request names only the command, and can overtake the update that has the other arguments. */
export const lacksArguments = (calls: OpenCalls, { toolCallId, rawInput }: ToolCallUpdate): boolean => {
  const call = calls.get(toolCallId)
  const asked = asObject(rawInput)
  const isCommandAlone = commandOf(asked) !== undefined && !FOLDER_ARGUMENTS.some((name) => asked[name])
  return isCommandAlone && call !== undefined && hasInput(call) && commandOf(asObject(call.rawInput)) === undefined
}

const commandTerms = (input: JsonObject): Terms => {
  const named = FOLDER_ARGUMENTS.filter((name) => input[name])
  if (named.length > 1) return { arguments: furtherArguments(input) }
  const [name] = named
  const directory = name === undefined ? WORKSPACE : asOptionalText(input[name])
  return { directory, arguments: furtherArguments(input, ...(directory === undefined ? [] : FOLDER_ARGUMENTS)) }
}

export const translatePermission = (
  calls: OpenCalls,
  update: ToolCallUpdate,
): { events: ReadonlyArray<AgentEvent>; request: AgentRequest } => {
  const call = merged(calls, update)
  // A request may repeat only some of the arguments that its call was announced with.
  const input = { ...asObject(calls.get(call.toolCallId)?.rawInput), ...asObject(call.rawInput) }
  const diffs = diffsOf(call.content)
  const changes = patchedFiles(input.files)
  const named = [...(call.locations ?? []), ...diffs].map(({ path }) => path)
  const paths = [...new Set([...named, ...touchedPaths(changes)])]
  const command = commandOf(input)
  const edit = call.kind === "edit" && command === undefined
  const showsInput = hasInput(call) && !(edit && diffs.length > 0)
  const given = Array.isArray(call.rawInput) ? call.rawInput : input
  const details = {
    tool: toolOf(call),
    title: call.title ?? toolOf(call),
    command,
    paths: paths.length > 0 ? paths : undefined,
    diff: diffs.map(({ patch }) => patch).join("") || undefined,
    ...patchTerms(changes),
    ...(command === undefined ? { arguments: showsInput ? JSON.stringify(given) : undefined } : commandTerms(input)),
    ...(lacksArguments(calls, update) && { directory: undefined }),
  }
  return { events: announce(calls, call), request: { kind: "permission", details, edit } }
}
