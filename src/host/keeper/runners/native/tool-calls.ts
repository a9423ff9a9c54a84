import * as Record from "effect/Record"
import type { PermissionDetails, Question } from "../../../../domain/values.ts"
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

/** What a permission says beside its tool and subject. */
export type Terms = Partial<Omit<PermissionDetails, "tool">>

/** As a permission's `directory`, the folder that the agent was started in. */
export const WORKSPACE = "."

/** These name a command, describe it or bound its time. */
const PLAIN_ARGUMENTS = ["command", "description", "timeout", "timeout_ms"]

/** A command's arguments other than those that are `shown` already. Any of them might change what it does. */
export const furtherArguments = (input: JsonObject, ...shown: ReadonlyArray<string>): string | undefined => {
  const known = [...PLAIN_ARGUMENTS, ...shown]
  const further = Record.filter(input, (value, name) => value !== null && value !== undefined && !known.includes(name))
  return Record.isEmptyRecord(further) ? undefined : JSON.stringify(further)
}

export const commandPermission = (tool: string, command: string, terms: Terms): AgentRequest => ({
  kind: "permission",
  details: { tool, title: titleOf(tool, command), command, ...terms },
})

export const editPermission = (
  tool: string,
  paths: ReadonlyArray<string>,
  diff: string,
  terms: Terms = {},
): AgentRequest => ({
  kind: "permission",
  details: { tool, title: titleOf(tool, paths.join(", ")), paths, diff: diff || undefined, ...terms },
  edit: true,
})

/** One file of a patch. */
export interface FileChange {
  readonly path: string
  readonly movedTo: string | undefined
  readonly isDeleted: boolean
}

/** The files that a patch touches, the targets of its moves included. */
export const touchedPaths = (changes: ReadonlyArray<FileChange>): ReadonlyArray<string> =>
  changes.flatMap(({ path, movedTo }) => (movedTo === undefined ? [path] : [path, movedTo]))

export const patchTerms = (changes: ReadonlyArray<FileChange>): Terms => {
  const moves = changes.flatMap(({ path, movedTo }) => (movedTo === undefined ? [] : { from: path, to: movedTo }))
  const deletions = changes.filter(({ isDeleted }) => isDeleted).map(({ path }) => path)
  return { moves: moves.length > 0 ? moves : undefined, deletions: deletions.length > 0 ? deletions : undefined }
}

export const toolPermission = (
  tool: string,
  input: unknown,
  subject = subjectOf(input),
  terms: Terms = {},
): AgentRequest => ({
  kind: "permission",
  details: { tool, title: titleOf(tool, subject), arguments: JSON.stringify(input), ...terms },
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
