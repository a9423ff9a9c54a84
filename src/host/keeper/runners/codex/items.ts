import { asObject, asObjects, asOptionalText, asText, type JsonObject } from "../json-values.ts"
import { type FileChange, outputOf, toolStarted, touchedPaths } from "../native/tool-calls.ts"
import { patchOf } from "../patch.ts"
import type { AgentEvent } from "../runner.ts"

// The kinds of thread item that are tool calls.

export const fileChanges = ({ changes }: JsonObject): ReadonlyArray<FileChange> =>
  asObjects(changes).map(({ path, kind }) => ({
    path: asText(path),
    movedTo: asOptionalText(asObject(kind).move_path),
    isDeleted: asObject(kind).type === "delete",
  }))

/** For a file that is added or deleted, `diff` is its content. */
export const changeDiff = ({ changes }: JsonObject): string =>
  asObjects(changes)
    .map((change) => {
      const path = asText(change.path)
      const diff = asText(change.diff)
      const { type } = asObject(change.kind)
      if (type === "add") return patchOf(path, "", diff)
      return type === "delete" ? patchOf(path, diff, "") : `--- ${path}\n+++ ${path}\n${diff}`
    })
    .join("")

interface Call {
  readonly tool: string
  readonly input: unknown
  readonly subject?: string | undefined
  readonly output: () => string
}

const subAgentResults = ({ agentsStates }: JsonObject): string =>
  asObjects(Object.values(asObject(agentsStates)))
    .map(({ message, status }) => asText(message ?? status))
    .join("\n")

export const callOf = (item: JsonObject): Call | undefined => {
  switch (item.type) {
    case "commandExecution":
      return { tool: "shell", input: { command: item.command }, output: () => asText(item.aggregatedOutput) }
    case "fileChange": {
      const paths = touchedPaths(fileChanges(item))
      return { tool: "apply_patch", input: { paths }, subject: paths.join(", "), output: () => changeDiff(item) }
    }
    case "mcpToolCall":
      return {
        tool: `mcp__${asText(item.server)}__${asText(item.tool)}`,
        input: item.arguments,
        output: () => asOptionalText(asObject(item.error).message) ?? outputOf(asObject(item.result).content),
      }
    case "collabAgentToolCall":
      return { tool: asText(item.tool), input: { prompt: item.prompt }, output: () => subAgentResults(item) }
    case "webSearch":
      return { tool: "web_search", input: { query: item.query }, output: () => asText(item.query) }
    case "imageView":
      return { tool: "view_image", input: { path: item.path }, output: () => "[image]" }
    default:
      return undefined
  }
}

export const callStarted = (item: JsonObject, { tool, input, subject }: Call): AgentEvent =>
  toolStarted(asText(item.id), tool, input, subject)

export const callCompleted = (item: JsonObject, { tool, output }: Call): AgentEvent => ({
  type: "tool.completed",
  callId: asText(item.id),
  tool,
  output: item.status === "declined" ? "The call was denied." : output(),
  failed: item.status === "failed" || item.status === "declined",
})
