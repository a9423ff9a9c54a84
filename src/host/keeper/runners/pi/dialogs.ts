import { asObject, asObjects, asStrings, asText, type JsonObject, parseObject } from "../json-values.ts"
import { DENIED, type Signals, UNANSWERED } from "../native/signals.ts"
import {
  commandPermission,
  editPermission,
  furtherArguments,
  questionRequest,
  toolPermission,
  WORKSPACE,
} from "../native/tool-calls.ts"
import { patchOf } from "../patch.ts"
import type { AgentRequest, Answer } from "../runner.ts"
import { markers } from "./extension.ts"

/** Pi drops a leading "@", follows a file URL and replaces unusual spaces, so such a path is not the file that it writes. */
const REWRITTEN_PATH = /^$|^@|^file:|[^\S ]/

const permissionOf = (tool: string, input: JsonObject): AgentRequest => {
  if (tool === "bash" || tool === "powershell")
    return commandPermission(tool, asText(input.command), { directory: WORKSPACE, arguments: furtherArguments(input) })
  const path = asText(input.path)
  if ((tool !== "write" && tool !== "edit") || REWRITTEN_PATH.test(path)) return toolPermission(tool, input)
  const edits = tool === "write" ? [{ oldText: "", newText: input.content }] : asObjects(input.edits)
  const diff = edits.map(({ oldText, newText }) => patchOf(path, asText(oldText), asText(newText))).join("")
  return editPermission(tool, [path], diff)
}

const question = (text: unknown, options: unknown, multiple?: unknown): AgentRequest =>
  questionRequest([{ question: text, options: asStrings(options).map((label) => ({ label })), multiple }])

const textOf = ({ answers }: Answer): string | undefined => answers?.[0]?.join(", ")

/** Translates a dialog of Drover's extension. One of the user's own extensions becomes a question. */
export const translateDialog = ({ id, method, title, message, options, placeholder }: JsonObject): Signals => {
  const ask = (request: AgentRequest, fields: (answer: Answer) => object): Signals => [
    { type: "ask", id, request, reply: (answer) => ({ type: "extension_ui_response", id, ...fields(answer) }) },
  ]
  const content = parseObject(asText(placeholder)) ?? {}
  if (title === markers.permission) {
    const request = permissionOf(asText(content.tool), asObject(content.input))
    return ask(request, ({ resolution }) => ({ value: resolution === "allowed" ? "allow" : DENIED }))
  }
  if (title === markers.question) {
    const request = question(content.question, content.options, content.multiple)
    return ask(request, (answer) => ({ value: textOf(answer) ?? UNANSWERED }))
  }
  if (method === "confirm") {
    const request = question(asStrings([title, message]).join("\n"), ["yes", "no"])
    return ask(request, (answer) => ({ confirmed: /^y(es)?$/i.test(textOf(answer) ?? "") }))
  }
  if (method !== "select" && method !== "input" && method !== "editor") return []
  return ask(question(title, options), (answer) => (answer.answers ? { value: textOf(answer) } : { cancelled: true }))
}
