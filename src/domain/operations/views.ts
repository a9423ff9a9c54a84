import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { InputId, ItemId, RequestId, RunId, SessionId } from "../id-schemas.ts"
import {
  Attachment,
  Binding,
  Cursor,
  HeldReason,
  Kind,
  Mode,
  PauseReason,
  RequestDetails,
  RequestKind,
  ReturnedSteer,
  RunError,
  Thinking,
  Usage,
  Workspace,
} from "../values.ts"
import { exitCodeOfWaitState, type WaitState } from "../vocabulary.ts"
import { Count } from "./declare.ts"

// The records that queries and streams answer with.

const Activity = Schema.Literal("idle", "starting", "running", "needs_input")
const RunOutcome = Schema.Literal("completed", "failed", "cancelled")
const QueueState = Schema.Literal("running", "paused")
const jobCount = about("How many jobs its runs have left running, if any", Schema.optional(Count))
const NullOrString = Schema.NullOr(Schema.String)

export const SessionView = Schema.Struct({
  sessionId: SessionId,
  title: Schema.String,
  projectPath: Schema.String,
  agent: Schema.String,
  state: Activity,
  lastOutcome: Schema.optional(RunOutcome),
  archived: Schema.Boolean,
  createdAt: about("In milliseconds since 1970", Count),
  updatedAt: about("In milliseconds since 1970", Count),
  parentSessionId: Schema.optional(SessionId),
  quarantinedAt: about(
    "The sequence of an event that cannot be read, which has put the session out of use",
    Schema.optional(Count),
  ),
})
export type SessionView = typeof SessionView.Type

export const SessionDetail = Schema.Struct({
  ...SessionView.fields,
  runner: Schema.String,
  model: NullOrString,
  runtime: Schema.String,
  thinking: Schema.NullOr(Thinking),
  bindings: Schema.Array(Binding),
})

export const StatusView = Schema.Struct({
  sessionId: SessionId,
  state: Activity,
  stateRevision: about("The sequence of the last event that changed the session's state", Count),
  activeRunId: Schema.NullOr(RunId),
  latestRunId: Schema.NullOr(RunId),
  authorization: Mode,
  queueState: QueueState,
  queuePauseReason: Schema.optional(PauseReason),
  queueRevision: about("It changes whenever the queue does", Count),
  pendingFollowUpCount: Count,
  pendingRequestCount: Count,
  jobCount,
})
export type StatusView = typeof StatusView.Type

export const Item = Schema.Struct({
  nodeId: about("The item's id", ItemId),
  runId: Schema.optional(RunId),
  createdOrder: about("The item's place in its session's transcript, from 1", Count),
  role: Schema.Literal("user", "assistant", "tool", "system"),
  kind: Kind,
  timestampMs: about("In milliseconds since 1970", Count.pipe(Schema.lessThan(8.64e15))),
  text: Schema.String,
  attachments: Schema.optional(Schema.Array(Attachment)),
  continues: about(
    "It goes on with the item before it, which reached the size limit",
    Schema.optional(Schema.Literal(true)),
  ),
  fromSessionId: about("The session that sent a report, or that was handed over", Schema.optional(SessionId)),
  tool: Schema.optional(Schema.String),
  toolCallId: Schema.optional(Schema.String),
  arguments: Schema.optional(Schema.String),
  failed: Schema.optional(Schema.Boolean),
  originalBytes: about("The size of a tool's output before it was cut at the limit", Schema.optional(Count)),
})
export type Item = typeof Item.Type

export const Turn = Schema.Struct({
  runId: RunId,
  status: Schema.Union(Schema.Literal("running"), RunOutcome),
  createdAt: about("In milliseconds since 1970", Count),
  updatedAt: about("In milliseconds since 1970", Count),
  usage: Schema.Struct({ kind: Schema.Literal("total"), ...Usage.fields }),
  error: Schema.optional(RunError),
})
export type Turn = typeof Turn.Type

export const FollowUpView = Schema.Struct({
  followUpId: InputId,
  runId: RunId,
  position: about("The place in the queue, from 0", Count),
  createdAt: about("In milliseconds since 1970", Count),
  text: Schema.optional(Schema.String),
  attachments: Schema.optional(Schema.Array(Attachment)),
  returnedSteer: about(
    "Set for a steer that its run never read, and that went to the queue",
    Schema.optional(ReturnedSteer),
  ),
  heldReason: about("Why the queue passes over it", Schema.optional(HeldReason)),
})
export type FollowUpView = typeof FollowUpView.Type

export const UsageView = Schema.Struct({ kind: Schema.Literal("delta", "total"), ...Usage.fields })

export const RequestView = Schema.Struct({
  id: RequestId,
  kind: RequestKind,
  sequence: about("The event that opened the request", Count),
  details: about("Absent for a caller that may not read transcripts", Schema.optional(RequestDetails)),
})
export type RequestView = typeof RequestView.Type

export const QueueView = Schema.Struct({
  state: QueueState,
  pending: Count,
  revision: about("It changes whenever the queue does", Count),
  reason: Schema.optional(PauseReason),
})
export type QueueView = typeof QueueView.Type

export const WaitSnapshot = Schema.Struct({
  session_id: SessionId,
  run_id: Schema.NullOr(RunId),
  state: Schema.Literal(...(Object.keys(exitCodeOfWaitState) as Array<WaitState>)),
  sequence: about("Pass it as `after` to wait for the next boundary", Count),
  final: about("The run's last reply", NullOrString),
  final_truncated: about("`final` was cut at the size limit", Schema.optional(Schema.Literal(true))),
  final_cursor: about(
    "With `final_truncated`, the cursor at which `items` gives the rest of the reply",
    Schema.optional(Schema.String),
  ),
  usage: about("Of the interval that the wait covered", UsageView),
  usage_total: about("Of the whole run", UsageView),
  pending_requests: Schema.Array(RequestView),
  queue: QueueView,
  error: Schema.optional(RunError),
  interrupted: about("Set by the CLI where Ctrl-C ended the wait", Schema.optional(Schema.Literal(true))),
})
export type WaitSnapshot = typeof WaitSnapshot.Type

export const undelivered = Schema.optional(Schema.Literal(true)).annotations({
  description: "The active run's input has not reached the agent yet.",
})

export const ProcessView = Schema.Struct({
  session_id: SessionId,
  parent_session_id: Schema.optional(SessionId),
  run_id: Schema.NullOr(RunId),
  title: Schema.String,
  agent: Schema.String,
  runner: Schema.String,
  model: NullOrString,
  project: Schema.String,
  workspace: Workspace,
  state: Schema.Union(Activity, RunOutcome),
  needs_input: Schema.Boolean,
  pending_requests: Schema.Array(RequestView),
  queue: QueueView,
  job_count: jobCount,
  resumable: Schema.Boolean,
  archived: Schema.optional(Schema.Literal(true)),
  undelivered,
  usage_total: about("Of the whole run", UsageView),
  session_usage: about("Of all the session's runs", UsageView),
  updated_at: about("In milliseconds since 1970", Count),
})
export type ProcessView = typeof ProcessView.Type

export const EventRecord = Schema.Struct({
  kind: Schema.Literal("event"),
  cursor: Cursor,
  timestamp: about("In milliseconds since 1970", Count),
  type: Schema.String,
  caller: about("Who caused it: the owner, the host, a profile or a hosted agent", Schema.String),
  sessionId: Schema.optional(SessionId),
  runId: Schema.optional(RunId),
  data: Schema.Record({ key: Schema.String, value: Schema.Unknown }),
})
export type EventRecord = typeof EventRecord.Type

const Delta = Schema.Struct({
  kind: Schema.Literal("delta"),
  sessionId: SessionId,
  runId: Schema.optional(RunId),
  itemId: ItemId,
  itemKind: Kind,
  continues: about(
    "It goes on with the item before it, which reached the size limit",
    Schema.optional(Schema.Literal(true)),
  ),
  offset: about("In UTF-16 code units from the start of the item", Count),
  text: Schema.String,
})
export type Delta = typeof Delta.Type

export const ResyncReason = Schema.Literal("unknown-host", "cursor-ahead", "cursor-expired")
export type ResyncReason = typeof ResyncReason.Type

export const WatchRecord = Schema.Union(
  Schema.Struct({ kind: Schema.Literal("cursor"), cursor: Cursor }),
  EventRecord,
  Delta,
  Schema.Struct({ kind: Schema.Literal("resync-required"), reason: ResyncReason, cursor: Cursor }),
)
export type WatchRecord = typeof WatchRecord.Type
