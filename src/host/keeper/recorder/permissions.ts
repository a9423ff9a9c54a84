import { isAbsolute, relative, resolve, sep } from "node:path"
import { isInside } from "../../../domain/authority.ts"
import type { DataOf } from "../../../domain/events/index.ts"
import { isFolderUnknown } from "../../../domain/permission.ts"
import type { PermissionDetails } from "../../../domain/values.ts"
import { fingerprint } from "../../os/digest.ts"
import { resolveLinks } from "../../os/folders.ts"
import type { AgentRequest } from "../runners/runner.ts"

/** Writing to these would let an agent run code unasked, through a hook or through its own permissions. */
const PROTECTED_NAME =
  /^(\.(git|drover|claude|codex|opencode|pi|gemini|cursor|agents)|\.claude\.json|\.mcp\.json|opencode\.jsonc?)$/i

const spelledFrom = (workspace: string, path: string): string => (isAbsolute(path) ? path : `${workspace}${sep}${path}`)

const isOrdinaryFileOf = (workspace: string, path: string): boolean => {
  // What ".." means depends on links that the edit itself could still change.
  if (path.split(sep).includes("..") || path.startsWith("~")) return false
  const named = spelledFrom(workspace, path)
  const target = resolveLinks(named)
  const names = [named, target].flatMap((spelling) => relative(workspace, spelling).split(sep))
  return isInside(workspace, target) && !names.some((name) => PROTECTED_NAME.test(name))
}

/** Some programs drop ".." before they follow links, and some after, so a path can have two destinations. */
const linksOf = (workspace: string, path: string): NonNullable<PermissionDetails["links"]> => {
  const plain = resolve(workspace, path)
  const targets = new Set([resolveLinks(plain), resolveLinks(spelledFrom(workspace, path))])
  return [...targets].filter((to) => to !== plain).map((to) => ({ from: path, to }))
}

/** Adds where a request's folder and files really are. A runner may give them relative to the workspace. */
export const locateRequest = (request: AgentRequest, workspace: string): AgentRequest => {
  if (request.kind !== "permission") return request
  const { directory, paths = [] } = request.details
  const links = paths.flatMap((path) => linksOf(workspace, path))
  const details = {
    ...request.details,
    directory: directory === undefined ? undefined : resolveLinks(resolve(workspace, directory)),
    links: links.length > 0 ? links : undefined,
  }
  return { ...request, details }
}

/**
 * The hash that requests with the same effect share. An edit's grant is for its files, whatever is written to them.
 * Stored grants are compared with it, so a request with no further terms must always hash as `[tool, subject]`.
 */
const grantOf = (details: PermissionDetails, isEdit: boolean, workspace: string): string => {
  const {
    tool,
    title,
    command,
    directory = workspace,
    paths = [],
    arguments: given,
    rights,
    moves,
    deletions,
    links,
  } = details
  const subject = command ?? (isEdit ? paths.toSorted() : (given ?? [title, paths]))
  const terms = {
    folder: directory === workspace ? undefined : relative(workspace, directory),
    leavesSandbox: details.leavesSandbox || undefined,
    background: details.background || undefined,
    arguments: command === undefined ? undefined : given,
    paths: typeof subject === "string" ? details.paths : undefined,
    diff: isEdit ? undefined : details.diff,
    rights,
    moves,
    deletions,
    links,
  }
  const isPlain = Object.values(terms).every((term) => term === undefined)
  return fingerprint(isPlain ? [tool, subject] : [tool, subject, terms])
}

/** What decisions may know of a request. Its details are free text, which they never see. */
export const classifyRequest = (
  request: AgentRequest,
  workspace: string,
): Omit<DataOf<"request.opened">, "requestId"> => {
  if (request.kind === "question") return { kind: request.kind, questionCount: request.details.questions.length }
  if (request.kind === "authentication") return { kind: request.kind }
  const { paths = [], leavesSandbox, rights } = request.details
  const isEdit = request.edit === true && paths.length > 0
  const isOnlyEdit = isEdit && !leavesSandbox && rights === undefined
  return {
    kind: request.kind,
    grant: isFolderUnknown(request.details) ? undefined : grantOf(request.details, isEdit, workspace),
    workspaceEdit: isOnlyEdit && paths.every((path) => isOrdinaryFileOf(workspace, path)),
  }
}
