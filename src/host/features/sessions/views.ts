import type { SessionId } from "../../../domain/ids.ts"
import type { FollowUpView, QueueView, RequestView, SessionView, StatusView } from "../../../domain/operations/views.ts"
import { activityOf, effectiveMode, type Session } from "../../../domain/session.ts"
import type { PauseReason, RunError } from "../../../domain/values.ts"
import type { RunRow } from "../../../projections/runs.ts"
import type { SessionRow } from "../../../projections/sessions.ts"
import type { Snapshot } from "../../core/snapshot.ts"

export const queueView = (pending: number, revision: number, pausedFor: PauseReason | null | undefined): QueueView => ({
  state: pausedFor ? "paused" : "running",
  pending,
  revision,
  reason: pausedFor ?? undefined,
})

export const statusView = (session: Session): StatusView => ({
  sessionId: session.id,
  state: activityOf(session),
  stateRevision: session.revision,
  activeRunId: session.run?.runId ?? null,
  latestRunId: session.latestRun?.runId ?? null,
  authorization: effectiveMode(session),
  queueState: session.queue.pausedFor === undefined ? "running" : "paused",
  queuePauseReason: session.queue.pausedFor,
  queueRevision: session.queue.revision,
  pendingFollowUpCount: session.queue.entries.length,
  pendingRequestCount: session.run?.requests.length ?? 0,
  jobCount: session.jobs?.count,
})

export const requestViews = ({ run }: Session, text: Snapshot["text"] | undefined): ReadonlyArray<RequestView> =>
  (run?.requests ?? []).map(({ requestId, kind, sequence }) => ({
    id: requestId,
    kind,
    sequence,
    details: text?.<"request.opened">(sequence)?.details,
  }))

export const activityOfRow = ({ active, pendingRequests, delivered }: SessionRow): SessionView["state"] => {
  if (!active) return "idle"
  if (pendingRequests > 0) return "needs_input"
  return delivered ? "running" : "starting"
}

export const parentOfRow = (row: SessionRow): SessionId | undefined =>
  row.lineage.split("/").at(-2) as SessionId | undefined

export const sessionView = (row: SessionRow): SessionView => ({
  sessionId: row.sessionId,
  title: row.title,
  projectPath: row.projectPath,
  agent: row.agent,
  state: activityOfRow(row),
  lastOutcome: row.lastOutcome ?? undefined,
  archived: row.archived === 1,
  createdAt: row.createdAt,
  updatedAt: row.updatedAt,
  parentSessionId: parentOfRow(row),
  quarantinedAt: row.quarantinedAt ?? undefined,
})

export const errorOfRun = (run: RunRow | undefined, text: Snapshot["text"]): RunError | undefined =>
  run?.errorCode && run.endedAt
    ? { code: run.errorCode, message: text<"run.failed">(run.endedAt)?.message ?? "" }
    : undefined

/** With `text`, the entries have their bodies. */
export const followUpViews = ({ queue }: Session, text: Snapshot["text"] | undefined): ReadonlyArray<FollowUpView> =>
  queue.entries.map(({ inputId, runId, queuedAtMs, returnedSteer, heldReason, textAt }, position) => ({
    followUpId: inputId,
    runId,
    position,
    createdAt: queuedAtMs,
    ...text?.<"input.accepted">(textAt),
    returnedSteer,
    heldReason,
  }))
