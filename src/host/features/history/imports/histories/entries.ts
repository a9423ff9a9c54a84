import { isRecord } from "effect/Predicate"
import { asText, type JsonObject } from "../../../../keeper/runners/json-values.ts"
import type { AgentEvent, TextKind } from "../../../../keeper/runners/runner.ts"
import type { SourceItem } from "../source.ts"

/** What a row of a history holds: an item, whose time is the row's, or the reason why something is left out. */
export type RowEntry = Omit<SourceItem, "timestampMs"> | { readonly loss: string }
export type RowEntries = ReadonlyArray<RowEntry>

const NAME_CHARACTERS = 200
const LATEST_TIME_MS = 2 ** 43

export const misshapen: RowEntries = [{ loss: "The row does not have the shape of its type." }]

export const unknown = (what: string, type: unknown): RowEntries =>
  typeof type === "string"
    ? [{ loss: `The ${what} type "${type.slice(0, NAME_CHARACTERS)}" is not known.` }]
    : [{ loss: `The ${what} has no type.` }]

export const said = (kind: TextKind | "user_message", text: unknown): RowEntries => {
  if (typeof text !== "string") return misshapen
  return text.trim() === "" ? [] : [{ kind, text }]
}

/** A runner's tool event as the item that it makes in a live transcript. */
export const toolEntries = (event: AgentEvent): RowEntries => {
  if (event.type !== "tool.started" && event.type !== "tool.completed") return []
  const tool = event.tool.slice(0, NAME_CHARACTERS)
  const toolCallId = event.callId.slice(0, NAME_CHARACTERS)
  return event.type === "tool.started"
    ? [{ kind: "tool_call", tool, toolCallId, text: event.title, arguments: JSON.stringify(event.input) }]
    : [{ kind: "tool_result", tool, toolCallId, text: event.output, failed: event.failed }]
}

export const toolResult = (callId: unknown, tool: string, output: string, failed: boolean): RowEntries =>
  toolEntries({ type: "tool.completed", callId: asText(callId), tool, output, failed })

/** Reads a message's content, which is a string or content blocks as the model APIs have them. */
export const fromBlocks = (content: unknown, read: (block: JsonObject) => RowEntries): RowEntries => {
  if (typeof content === "string") return read({ type: "text", text: content })
  return Array.isArray(content) ? content.flatMap((block) => (isRecord(block) ? read(block) : misshapen)) : misshapen
}

/** An image or a document keeps its place in a message, by a mark. */
export const attached = (type: unknown): RowEntries => [
  { kind: "user_message", text: `[${asText(type) || "file"}]` },
  { loss: "A message's attachment is left out." },
]

/** The blocks that the user sent together make one message. */
export const asOneMessage = (entries: RowEntries): RowEntries => {
  const isUsers = (entry: RowEntry): entry is Exclude<RowEntry, { loss: string }> =>
    "kind" in entry && entry.kind === "user_message"
  const texts = entries.filter(isUsers).map(({ text }) => text)
  return [...entries.filter((entry) => !isUsers(entry)), ...said("user_message", texts.join("\n\n"))]
}

/** Reads an ISO date or a count of milliseconds. */
export const timeOf = (value: unknown): number | undefined => {
  const ms = typeof value === "string" ? Date.parse(value) : value
  return typeof ms === "number" && ms > 0 && ms < LATEST_TIME_MS ? Math.floor(ms) : undefined
}

/** Gives the items their time, and tells `onLoss` of the rest. */
export const itemsOf = (
  entries: RowEntries,
  timestampMs: number,
  onLoss: (reason: string) => void,
): ReadonlyArray<SourceItem> =>
  entries.flatMap((entry) => {
    if (!("loss" in entry)) return { timestampMs, ...entry }
    onLoss(entry.loss)
    return []
  })
