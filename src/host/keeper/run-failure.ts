import * as Cause from "effect/Cause"
import * as Data from "effect/Data"
import type { SessionId } from "../../domain/ids.ts"
import { messageOf } from "../../domain/refusal.ts"
import type { Ending } from "../../domain/run.ts"

export type FailureCode =
  | "agent_error"
  | "agent_exited"
  | "agent_not_installed"
  | "agent_start_timeout"
  | "authentication_required"
  | "command_failed"
  | "environment_required"
  | "internal_error"
  | "line_too_long"
  | "not_resumable"
  | "permission_denied"
  | "runtime_unavailable"
  | "storage_full"
  | "workspace_unavailable"

/** Why a run cannot go on. Its code and message become the run's `error`. */
export class RunFailure extends Data.TaggedError("RunFailure")<{
  readonly code: FailureCode
  readonly message: string
}> {}

export const runFailure = (code: FailureCode, message: string): RunFailure => new RunFailure({ code, message })

/** How a run ends whose work has failed, or was interrupted. */
export const failedEnding = (sessionId: SessionId, cause: Cause.Cause<RunFailure>): Ending => {
  if (Cause.isInterruptedOnly(cause)) return { outcome: "cancelled", reason: "interrupted" }
  const fault = Cause.squash(cause)
  const { code, message } = fault instanceof RunFailure ? fault : runFailure("internal_error", messageOf(fault))
  const wayOn =
    code === "not_resumable" || code === "workspace_unavailable"
      ? `\nGo on in a new session with: drover run AGENT TASK --from ${sessionId}`
      : ""
  return { outcome: "failed", error: { code, message: message + wayOn } }
}
