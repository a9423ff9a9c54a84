import { asCount, asObject, asText, type JsonObject } from "../../../../keeper/runners/json-values.ts"
import { toolStarted } from "../../../../keeper/runners/native/tool-calls.ts"
import { attached, type RowEntries, said, toolEntries, toolResult, unknown } from "./entries.ts"

const BOOKKEEPING: ReadonlySet<unknown> = new Set([
  "agent",
  "compaction",
  "patch",
  "retry",
  "snapshot",
  "step-finish",
  "step-start",
])

/** A file of these types was mentioned with "@", so the message's text names it. */
const MENTIONED: ReadonlySet<unknown> = new Set(["text/plain", "application/x-directory"])

const hasEnded = ({ status }: JsonObject): boolean => status === "completed" || status === "error"

/** Whether a part of a message that is still being written will stay as it is. */
export const isSettled = ({ type, state, time }: JsonObject): boolean => {
  if (type === "tool") return hasEnded(asObject(state))
  return (type !== "text" && type !== "reasoning") || asObject(time).end !== undefined
}

const callEntries = ({ callID, tool }: JsonObject, state: JsonObject): RowEntries => {
  const failed = state.status === "error" || asCount(asObject(state.metadata).exit) > 0
  return [
    ...toolEntries(toolStarted(asText(callID), asText(tool), state.input)),
    ...(hasEnded(state) ? toolResult(callID, asText(tool), asText(state.output ?? state.error), failed) : []),
  ]
}

const kindOfText = ({ role, summary }: JsonObject): "user_message" | "assistant_message" | "summary" => {
  if (role === "user") return "user_message"
  return summary === true ? "summary" : "assistant_message"
}

export const partEntries = (message: JsonObject, part: JsonObject): RowEntries => {
  switch (part.type) {
    case "text":
      return part.synthetic === true ? [] : said(kindOfText(message), part.text)
    case "reasoning":
      return said("reasoning", part.text)
    case "tool":
      return callEntries(part, asObject(part.state))
    case "subtask":
      return said("user_message", part.prompt)
    case "file":
      return MENTIONED.has(part.mime) ? [] : attached(asText(part.mime).startsWith("image/") ? "image" : "file")
    default:
      return BOOKKEEPING.has(part.type) ? [] : unknown("part", part.type)
  }
}
