import type { Item } from "../../domain/operations/views.ts"
import { styled, type Text } from "./output.ts"
import { indent } from "./phrases.ts"

const TOOL_OUTPUT_LINES = 6
const TOOL_LINE_CHARACTERS = 200

const abridged = (output: string): string => {
  const lines = output.trimEnd().split("\n")
  const shown = lines
    .slice(0, TOOL_OUTPUT_LINES)
    .map((line) => (line.length > TOOL_LINE_CHARACTERS ? `${line.slice(0, TOOL_LINE_CHARACTERS)}…` : line))
  return [...shown, ...(lines.length > shown.length ? [`… ${lines.length - shown.length} more lines`] : [])].join("\n")
}

type ToolItem = Pick<Item, "text" | "tool" | "failed">

export const toolCall = ({ tool, text }: ToolItem): Text => [
  styled("cyan", `→ ${tool}`),
  text === tool ? "" : ` ${text.startsWith(`${tool}: `) ? text.slice(`${tool}: `.length) : text}`,
]

export const toolResult = ({ tool, text, failed }: ToolItem, isWhole = false): Text => [
  failed ? styled("red", `✗ ${tool} failed`) : styled("dim", `✓ ${tool}`),
  text.trim() === "" ? "" : ["\n", styled("dim", indent(isWhole ? text : abridged(text)))],
]

const speakers = {
  user_message: "user",
  assistant_message: "agent",
  reasoning: "reasoning",
  summary: "summary",
  report: "report",
  system: "system",
} as const

/** One item for a person. Unless `isWhole`, a tool's output is cut to a few lines. */
export const describeItem = (item: Item, isWhole: boolean): Text => {
  const number = styled("dim", `#${item.createdOrder} `)
  if (item.kind === "tool_call") return [number, toolCall(item)]
  if (item.kind === "tool_result") return [number, toolResult(item, isWhole)]
  const body = indent(item.text)
  return [
    number,
    styled(item.kind === "user_message" ? "green" : "bold", speakers[item.kind] ?? item.kind),
    item.fromSessionId && styled("dim", ` from ${item.fromSessionId}`),
    "\n",
    item.kind === "reasoning" ? styled("dim", body) : body,
    item.attachments?.map(({ name }) => styled("dim", `\n  attached: ${name}`)),
  ]
}

export const describeItems = (items: ReadonlyArray<Item>, isWhole: boolean): Text =>
  items.map((item, index) => [index > 0 ? "\n\n" : "", describeItem(item, isWhole)])
