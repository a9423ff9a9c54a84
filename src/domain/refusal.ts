import * as Data from "effect/Data"
import * as Effect from "effect/Effect"

export const exitCodes = {
  internal: 1,
  usage: 2,
  authentication: 3,
  authorization: 4,
  not_found: 5,
  conflict: 6,
  timeout: 7,
  host_unavailable: 8,
  resync_required: 9,
} as const

export type RefusalKind = keyof typeof exitCodes

export const kindOfCode = {
  internal_error: "internal",
  git_failed: "internal",
  log_damaged: "internal",
  search_failed: "internal",
  session_quarantined: "internal",
  storage_full: "internal",
  storage_unwritable: "internal",

  ambiguous_id: "usage",
  attachment_too_large: "usage",
  file_unreadable: "usage",
  input_too_large: "usage",
  invalid_answer: "usage",
  invalid_backup: "usage",
  invalid_config: "usage",
  invalid_cursor: "usage",
  invalid_definition: "usage",
  invalid_export: "usage",
  invalid_request: "usage",
  invalid_usage: "usage",
  no_commit: "usage",
  not_a_repository: "usage",

  invalid_credential: "authentication",
  unsafe_socket: "authentication",

  agent_not_allowed: "authorization",
  authorization_above_cap: "authorization",
  capability_missing: "authorization",
  outside_scope: "authorization",
  owner_only: "authorization",
  profile_changed: "authorization",
  worker_authority: "authorization",

  agent_not_found: "not_found",
  connection_not_found: "not_found",
  delegation_not_found: "not_found",
  export_not_found: "not_found",
  folder_not_found: "not_found",
  follow_up_not_found: "not_found",
  operation_not_found: "not_found",
  profile_not_found: "not_found",
  projection_not_found: "not_found",
  ref_not_found: "not_found",
  request_not_found: "not_found",
  run_not_found: "not_found",
  session_erased: "not_found",
  session_not_found: "not_found",

  capacity_reached: "conflict",
  delegation_state_changed: "conflict",
  destination_exists: "conflict",
  environment_required: "conflict",
  export_not_running: "conflict",
  files_changed: "conflict",
  host_running: "conflict",
  host_stop_called_off: "conflict",
  idempotency_key_reused: "conflict",
  merge_conflict: "conflict",
  merge_denied: "conflict",
  merge_in_progress: "conflict",
  no_parent: "conflict",
  no_worktree: "conflict",
  not_resumable: "conflict",
  profile_exists: "conflict",
  profile_revoked: "conflict",
  queue_byte_capacity_reached: "conflict",
  queue_capacity_reached: "conflict",
  queue_order_mismatch: "conflict",
  queue_revision_changed: "conflict",
  record_too_large: "conflict",
  request_closed: "conflict",
  run_authorization_override_requires_idle_session: "conflict",
  run_changed: "conflict",
  semantic_unavailable: "conflict",
  session_not_idle: "conflict",
  steering_capacity_reached: "conflict",
  steering_unsupported: "conflict",
  submission_revision_changed: "conflict",
  thinking_level_requires_idle_session: "conflict",
  turn_active: "conflict",
  turn_idle: "conflict",
  unsaved_work: "conflict",
  workspace_unavailable: "conflict",
  worktree_in_use: "conflict",

  timed_out: "timeout",

  host_closing: "host_unavailable",
  host_draining: "host_unavailable",
  host_not_running: "host_unavailable",
  host_start_failed: "host_unavailable",
  host_stopped: "host_unavailable",
  host_unresponsive: "host_unavailable",
  outcome_unknown: "host_unavailable",
  runtime_unavailable: "host_unavailable",
  unsupported_platform: "host_unavailable",
  version_mismatch: "host_unavailable",

  resync_required: "resync_required",
} as const satisfies Record<string, RefusalKind>

export type RefusalCode = keyof typeof kindOfCode

/** A refusal as it travels. The code is open, because a newer host may know more of them. */
export interface RefusalBody {
  readonly kind: RefusalKind
  readonly code: string
  readonly message: string
  readonly retryable?: true | undefined
}

/** Why something was not done. Nothing is stored for it, and its idempotency key stays unused. */
export class Refusal extends Data.TaggedError("Refusal")<RefusalBody> {
  get body(): RefusalBody {
    return { kind: this.kind, code: this.code, message: this.message, retryable: this.retryable }
  }

  is(code: RefusalCode): boolean {
    return this.code === code
  }
}

const retryableCodes: ReadonlySet<RefusalCode> = new Set([
  "capacity_reached",
  "host_closing",
  "host_draining",
  "storage_full",
])

export const refusal = (code: RefusalCode, message: string): Refusal =>
  new Refusal({ kind: kindOfCode[code], code, message, retryable: retryableCodes.has(code) || undefined })

export const messageOf = (cause: unknown): string => (cause instanceof Error ? cause.message : String(cause))

/** Keeps a refusal as it is, and calls anything else a fault of Drover's own. */
export const asRefusal = (cause: unknown): Refusal =>
  cause instanceof Refusal ? cause : refusal("internal_error", messageOf(cause))

/** Runs code that refuses by throwing. */
export const attempt = <A>(work: () => A): Effect.Effect<A, Refusal> => Effect.try({ try: work, catch: asRefusal })

export const hostDraining = (): Refusal =>
  refusal(
    "host_draining",
    "The host is stopping and takes no new work. Try again when it has exited, or call the stop off with: drover host start",
  )
