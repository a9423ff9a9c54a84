import { asObject, asOptionalText, asText, type JsonObject } from "../json-values.ts"
import {
  commandPermission,
  editPermission,
  furtherArguments,
  patchTerms,
  type Terms,
  toolPermission,
  touchedPaths,
} from "../native/tool-calls.ts"
import type { AgentRequest } from "../runner.ts"
import { changeDiff, fileChanges } from "./items.ts"

// What each of Codex's approvals would allow.

const rightsOf = ({ networkApprovalContext, additionalPermissions, grantRoot }: JsonObject): Terms["rights"] => {
  const { protocol, host } = asObject(networkApprovalContext)
  const rights = [
    ...(networkApprovalContext ? [`reach ${asText(host)} over ${asText(protocol)}`] : []),
    ...(additionalPermissions ? [JSON.stringify(additionalPermissions)] : []),
    ...(grantRoot ? [`write under ${asText(grantRoot)} for the rest of the session`] : []),
  ]
  return rights.length > 0 ? rights : undefined
}

/** The request itself has no field for this. It has a reason if the model gave one, or if a rule of the user's prompts. */
const asksToEscalate = ({ command, reason }: JsonObject, given: JsonObject | undefined): boolean => {
  if (given?.sandbox_permissions === "require_escalated") return true
  if (typeof reason !== "string") return false
  return given === undefined || !reason.startsWith(`\`${asText(command)}\` requires approval`)
}

export const commandRequest = (params: JsonObject, given: JsonObject | undefined): AgentRequest => {
  const { kind, command, cwd, environmentId, reason } = params
  const rights = rightsOf(params)
  const leavesSandbox = rights !== undefined || asksToEscalate(params, given)
  const unusual = {
    kind: kind === "command" ? undefined : kind,
    environment: environmentId === "local" ? undefined : environmentId,
    // The model can go on typing into a terminal.
    tty: given?.tty || undefined,
  }
  const terms = {
    directory: asOptionalText(cwd),
    // Codex repeats an allowed command outside its sandbox if the sandbox made it fail, and does not ask again.
    ...(leavesSandbox ? { leavesSandbox } : { mayLeaveSandbox: true }),
    rights,
    reason: asOptionalText(reason),
  }
  return typeof command === "string"
    ? commandPermission("shell", command, { ...terms, arguments: furtherArguments(unusual) })
    : toolPermission("shell", unusual, rights?.join(", "), terms)
}

/** A patch has a reason only when it needs more than the sandbox gives. */
export const patchRequest = (params: JsonObject, item: JsonObject): AgentRequest => {
  const changes = fileChanges(item)
  const rights = rightsOf(params)
  const reason = asOptionalText(params.reason)
  const leavesSandbox = rights !== undefined || reason !== undefined || undefined
  const terms = { ...patchTerms(changes), leavesSandbox, rights, reason }
  return editPermission("apply_patch", touchedPaths(changes), changeDiff(item), terms)
}

export const permissionsRequest = ({ permissions, reason, cwd }: JsonObject): AgentRequest =>
  toolPermission("request_permissions", permissions, asOptionalText(reason), {
    directory: asOptionalText(cwd),
    leavesSandbox: true,
  })
