import { changesRevision, isAgentOutput, jobCountAfter } from "../events/traits.ts"
import type { LogEvent, OutcomeOf, StatusView } from "../shapes.ts"
import { activityOf, outcomeOf, phaseAfter, phaseOf, queueAfter } from "./standing.ts"

/** What `read` says of a session, apart from its items. */
export interface Overview extends Pick<OutcomeOf<"read">, "session" | "workspace" | "undelivered" | "error"> {
  readonly status: Omit<StatusView, "authorization">
  /**
   * The mode that answers its permissions. It depends on caps that only the host knows, so it is undefined after an
   * event that may have changed it, until it is set from `status` again. A client's `session()` does that.
   */
  readonly authorization: StatusView["authorization"] | undefined
}

export const overviewOf = ({ session, workspace, undelivered, error, status }: OutcomeOf<"read">): Overview => {
  const { authorization, ...rest } = status
  return { session, workspace, undelivered, error, status: rest, authorization }
}

const mayChangeMode = ({ type }: LogEvent): boolean =>
  type.startsWith("run.") ||
  type === "input.steered" ||
  type === "input.promoted" ||
  type === "session.authorization_changed"

const detailChanges = (session: Overview["session"], event: LogEvent): Partial<Overview["session"]> => {
  switch (event.type) {
    case "session.renamed":
      return { title: event.data.title?.toWellFormed() ?? session.title }
    case "session.archived":
    case "session.unarchived":
      return { archived: event.type === "session.archived" }
    case "session.thinking_changed":
      return { thinking: event.data.thinking }
    case "undecodable":
      return { quarantinedAt: event.cursor.sequence }
    default:
      return { lastOutcome: outcomeOf(event) ?? session.lastOutcome }
  }
}

const requestCountAfter = (count: number, { type }: LogEvent): number => {
  if (type === "request.opened") return count + 1
  return type === "request.closed" ? count - 1 : count
}

const queueFieldsAfter = (status: Overview["status"], event: LogEvent): Partial<Overview["status"]> => {
  const { state, reason, revision, pending } = queueAfter(
    {
      state: status.queueState,
      reason: status.queuePauseReason,
      revision: status.queueRevision,
      pending: status.pendingFollowUpCount,
    },
    event,
  )
  return { queueState: state, queuePauseReason: reason, queueRevision: revision, pendingFollowUpCount: pending }
}

const errorAfter = (error: Overview["error"], event: LogEvent): Overview["error"] => {
  if (event.type === "run.failed") return { code: event.data.code, message: event.data.message ?? event.data.code }
  return event.type === "run.started" ? undefined : error
}

export const overviewAfter = (overview: Overview, event: LogEvent): Partial<Overview> | undefined => {
  if (isAgentOutput(event.type)) return undefined
  const { session, status } = overview
  const phase = phaseAfter(phaseOf(status.state !== "idle", overview.undelivered), event)
  const pendingRequestCount = phase === "idle" ? 0 : requestCountAfter(status.pendingRequestCount, event)
  const state = activityOf(phase, pendingRequestCount)
  const latestRunId = (event.type === "run.started" && event.runId) || status.latestRunId
  return {
    session: { ...session, ...detailChanges(session, event), state, updatedAt: event.timestamp },
    status: {
      ...status,
      ...queueFieldsAfter(status, event),
      state,
      stateRevision: changesRevision(event.type) ? event.cursor.sequence : status.stateRevision,
      activeRunId: phase === "idle" ? null : latestRunId,
      latestRunId,
      pendingRequestCount,
      jobCount: jobCountAfter(status.jobCount, event),
    },
    authorization: mayChangeMode(event) ? undefined : overview.authorization,
    undelivered: phase === "starting" || undefined,
    error: errorAfter(overview.error, event),
  }
}
