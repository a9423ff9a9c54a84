import { isAbsolute, relative, sep } from "node:path"
import { isInside } from "../../domain/authority.ts"
import type { DataOf } from "../../domain/events/index.ts"
import { fingerprint } from "../digest.ts"
import { resolveLinks } from "../folders.ts"
import type { AgentRequest } from "../runners/runner.ts"

/** Writing to these would let an agent run code unasked, through a hook or through its own permissions. */
const PROTECTED_NAME =
  /^(\.(git|drover|claude|codex|opencode|pi|gemini|cursor|agents)|\.claude\.json|\.mcp\.json|opencode\.jsonc?)$/i

const isOrdinaryFileOf = (workspace: string, path: string): boolean => {
  // What ".." means depends on links that the edit itself could still change.
  if (path.split(sep).includes("..") || path.startsWith("~")) return false
  const named = isAbsolute(path) ? path : `${workspace}${sep}${path}`
  const target = resolveLinks(named)
  const names = [named, target].flatMap((spelling) => relative(workspace, spelling).split(sep))
  return isInside(workspace, target) && !names.some((name) => PROTECTED_NAME.test(name))
}

/** What decisions may know of a request. Its details are free text, which they never see. */
export const classifyRequest = (
  request: AgentRequest,
  workspace: string,
): Omit<DataOf<"request.opened">, "requestId"> => {
  if (request.kind === "question") return { kind: request.kind, questionCount: request.details.questions.length }
  if (request.kind === "authentication") return { kind: request.kind }
  const { tool, title, command, paths = [], arguments: given } = request.details
  const isEdit = request.edit === true && paths.length > 0
  const subject = command ?? (isEdit ? paths.toSorted() : (given ?? [title, paths]))
  return {
    kind: request.kind,
    grant: fingerprint([tool, subject]),
    workspaceEdit: isEdit && paths.every((path) => isOrdinaryFileOf(workspace, path)),
  }
}
