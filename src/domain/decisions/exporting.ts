import type { ExportId } from "../ids.ts"
import { pickByPrefix } from "../ids.ts"
import { limits } from "../limits.ts"
import { type RefusalBody, refusal } from "../refusal.ts"
import type { Decider } from "./command.ts"
import type { Decision } from "./decision.ts"

export const createExport: Decider<"export-create"> = (
  decision,
  { destination, format, scope = "session", overwrite = false, includeQueueBodies = false },
) => {
  const { session, facts } = decision
  if (session.exports.length >= limits.runningExports) {
    throw refusal(
      "capacity_reached",
      `The session is at its limit of ${limits.runningExports} running exports. Try again when one has ended.`,
    )
  }
  const exportOperationId = facts.newId("export")
  const data = {
    exportOperationId,
    destination,
    format,
    scope,
    overwrite,
    includeQueueBodies,
    roots: facts.caller.exportRoots,
  }
  decision.record({ type: "export.requested", data })
  return { effect: "export-accepted", exportOperationId }
}

export const cancelExport: Decider<"export-cancel"> = (decision, command) => {
  const running = pickByPrefix(
    command.exportOperationId,
    decision.session.exports,
    ({ exportOperationId }) => exportOperationId,
  )
  if (running === undefined) {
    throw refusal(
      "export_not_running",
      `No export "${command.exportOperationId}" is running. See: drover sessions export list ${decision.session.id}`,
    )
  }
  const { exportOperationId } = running
  decision.record({ type: "export.cancelled", data: { exportOperationId } })
  return { effect: "export-cancelled", exportOperationId }
}

export type ExportResult = { readonly bytes: number; readonly sha256: string } | RefusalBody

export const finishExport = (decision: Decision, exportOperationId: ExportId, result: ExportResult): void => {
  if (!decision.session.exports.some((running) => running.exportOperationId === exportOperationId)) return
  decision.record(
    "code" in result
      ? { type: "export.failed", data: { exportOperationId, code: result.code }, text: { message: result.message } }
      : { type: "export.completed", data: { exportOperationId, ...result } },
  )
}
