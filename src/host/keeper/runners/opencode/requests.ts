import { asObject, asObjects, asOptionalText, asStrings, asText, type JsonObject } from "../json-values.ts"
import { DENIED, type Signals, UNANSWERED } from "../native/signals.ts"
import {
  commandPermission,
  editPermission,
  type FileChange,
  furtherArguments,
  patchTerms,
  questionRequest,
  toolPermission,
  touchedPaths,
  WORKSPACE,
} from "../native/tool-calls.ts"
import type { AgentRequest, Answer } from "../runner.ts"

/** The files of a patch, as OpenCode describes them both here and over ACP. */
export const patchedFiles = (files: unknown): ReadonlyArray<FileChange> =>
  asObjects(files).flatMap(({ filePath, movePath, type }) =>
    typeof filePath === "string"
      ? { path: filePath, movedTo: asOptionalText(movePath), isDeleted: type === "delete" }
      : [],
  )

/** Only the call's input names its folder. */
const folderOf = ({ command, workdir }: JsonObject): string | undefined =>
  command === undefined ? undefined : (asOptionalText(workdir) ?? WORKSPACE)

const permissionOf = ({ permission, patterns, metadata }: JsonObject, input: unknown): AgentRequest => {
  const name = asText(permission)
  const { command, filepath, files, diff } = asObject(metadata)
  const given = asObject(input)
  if (name === "bash") {
    const terms = { directory: folderOf(given), arguments: furtherArguments(given, "workdir") }
    return commandPermission(name, asText(command ?? given.command), terms)
  }
  if (name === "edit") {
    const changes = patchedFiles(files)
    // For a patch, `filepath` is only a label.
    const paths = files ? touchedPaths(changes) : asStrings([filepath])
    return editPermission(name, paths, asText(diff), patchTerms(changes))
  }
  const subject = asStrings(patterns).filter((pattern) => pattern !== "*")
  const rights = name === "external_directory" ? subject.map((pattern) => `use ${pattern}`) : undefined
  return toolPermission(name, input ?? metadata, subject.join(", ") || undefined, { rights })
}

const post = (kind: string, id: unknown, params: JsonObject): JsonObject => ({
  method: `POST /${kind}/${encodeURIComponent(asText(id).toWellFormed())}/reply`,
  params,
})

export const permissionSignals = (asked: JsonObject, input: unknown, isTrusted: boolean): Signals => {
  // A rejection with no message would end the turn.
  const reply = ({ resolution }: Answer): JsonObject =>
    post("permission", asked.id, resolution === "allowed" ? { reply: "once" } : { reply: "reject", message: DENIED })
  return isTrusted
    ? [{ type: "send", message: reply({ resolution: "allowed" }) }]
    : [{ type: "ask", id: asked.id, request: permissionOf(asked, input), reply }]
}

export const questionSignals = ({ id, questions: given }: JsonObject): Signals => {
  const questions = asObjects(given)
  const reply = ({ answers }: Answer): JsonObject =>
    post("question", id, { answers: answers ?? questions.map(() => [UNANSWERED]) })
  return [{ type: "ask", id, request: questionRequest(questions), reply }]
}
