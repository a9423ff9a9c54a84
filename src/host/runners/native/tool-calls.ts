import type { Question } from "../../../domain/values.ts"
import { asObject, asObjects, asOptionalText, asText, type JsonObject } from "../json-values.ts"
import type { AgentEvent, AgentRequest } from "../runner.ts"

const TITLE_CHARACTERS = 200

/** The arguments that say most about a call, under the names that the agents give them. */
const TELLING_ARGUMENTS = ["command", "file_path", "filePath", "pattern", "path", "url", "query", "description"]

const titleOf = (tool: string, subject: string | undefined): string =>
  subject === undefined ? tool : `${tool}: ${subject.slice(0, TITLE_CHARACTERS)}`

const subjectOf = (input: unknown): string | undefined =>
  TELLING_ARGUMENTS.map((name) => asText(asObject(input)[name])).find(Boolean)

export const toolStarted = (callId: string, tool: string, input: unknown, subject = subjectOf(input)): AgentEvent => ({
  type: "tool.started",
  callId,
  tool,
  title: titleOf(tool, subject),
  input,
})

/** The text of a result, which is a string or content blocks as MCP and the model APIs have them. */
export const outputOf = (content: unknown): string =>
  typeof content === "string"
    ? content
    : asObjects(content)
        .map((block) => (block.type === "text" ? asText(block.text) : `[${asText(block.type)}]`))
        .join("\n")

export const commandPermission = (tool: string, command: string): AgentRequest => ({
  kind: "permission",
  details: { tool, title: titleOf(tool, command), command },
})

export const editPermission = (
  tool: string,
  paths: ReadonlyArray<string>,
  diff: string,
  remark = "",
): AgentRequest => ({
  kind: "permission",
  details: { tool, title: titleOf(tool, paths.join(", ")) + remark, paths, diff: diff || undefined },
  edit: true,
})

export const toolPermission = (tool: string, input: unknown, subject = subjectOf(input)): AgentRequest => ({
  kind: "permission",
  details: { tool, title: titleOf(tool, subject), arguments: JSON.stringify(input) },
})

const questionOf = ({ question, options, multiple, multiSelect }: JsonObject): Question => {
  const labels = asObjects(options).flatMap(({ label }) => asOptionalText(label) ?? [])
  return {
    text: asText(question),
    options: labels.length > 0 ? labels : undefined,
    multiple: (multiple ?? multiSelect) === true,
  }
}

export const questionRequest = (questions: ReadonlyArray<JsonObject>): AgentRequest => ({
  kind: "question",
  details: { questions: questions.map(questionOf) },
})
