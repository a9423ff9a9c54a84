import { asObject, asObjects, asStrings, asText, type JsonObject } from "../json-values.ts"
import { DENIED, type Signals, UNANSWERED } from "../native/signals.ts"
import { commandPermission, editPermission, questionRequest, toolPermission } from "../native/tool-calls.ts"
import type { AgentRequest, Answer } from "../runner.ts"

const permissionOf = ({ permission, patterns, metadata }: JsonObject, input: unknown): AgentRequest => {
  const [name, { command, filepath, files, diff }] = [asText(permission), asObject(metadata)]
  if (name === "bash") return commandPermission(name, asText(command ?? asObject(input).command))
  if (name === "edit") {
    // For a patch, `filepath` is only a label.
    const paths = files ? asObjects(files).flatMap(({ filePath, movePath }) => [filePath, movePath]) : [filepath]
    return editPermission(name, asStrings(paths), asText(diff))
  }
  const subject = asStrings(patterns).filter((pattern) => pattern !== "*")
  return toolPermission(name, input ?? metadata, subject.join(", ") || undefined)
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
