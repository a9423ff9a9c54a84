import type {
  ContentBlock,
  PromptResponse,
  SessionUpdate,
  ToolCallContent,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk"
import { asCount, type JsonObject } from "../json-values.ts"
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
  const [output, thoughts] = [asCount(usage.outputTokens), asCount(usage.thoughtTokens)]
  const [input, cached] = [
    asCount(usage.inputTokens),
    asCount(usage.cachedReadTokens) + asCount(usage.cachedWriteTokens),
  ]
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

const commandOf = ({ rawInput }: Call): string | undefined => {
  const command =
    typeof rawInput === "object" && rawInput !== null && "command" in rawInput ? rawInput.command : undefined
  if (Array.isArray(command)) return JSON.stringify(command)
  return typeof command === "string" ? command : undefined
}

export const translatePermission = (
  calls: OpenCalls,
  update: ToolCallUpdate,
): { events: ReadonlyArray<AgentEvent>; request: AgentRequest } => {
  const call = merged(calls, update)
  const diffs = diffsOf(call.content)
  const paths = [...new Set([...(call.locations ?? []), ...diffs].map(({ path }) => path))]
  const command = commandOf(call)
  const details = {
    tool: toolOf(call),
    title: call.title ?? toolOf(call),
    command,
    paths: paths.length > 0 ? paths : undefined,
    diff: diffs.map(({ patch }) => patch).join("") || undefined,
    arguments:
      command === undefined && diffs.length === 0 && hasInput(call) ? JSON.stringify(call.rawInput) : undefined,
  }
  return {
    events: announce(calls, call),
    request: { kind: "permission", details, edit: call.kind === "edit" && command === undefined },
  }
}
