import * as Data from "effect/Data"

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
