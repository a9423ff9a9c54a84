import { capped } from "./authority.ts"
import { type Delegation, evolveDelegation } from "./delegation.ts"
import type { DataOf, Event, EventOf } from "./events/index.ts"
import { changesRevision } from "./events/traits.ts"
import type { ItemId, RunId, SessionId } from "./ids.ts"
import { type Authorship, jointly } from "./input.ts"
import { emptyQueue, evolveQueue, type Queue } from "./queue.ts"
import { evolveRun, type Run } from "./run.ts"
import { noUsage } from "./usage.ts"
import type { KeptEnvironment, SessionSetup, Usage } from "./values.ts"
import type { AuthorizationMode, ThinkingLevel } from "./vocabulary.ts"
import { evolveWorktree, setupAfter, type WorktreeState } from "./worktree.ts"

/** Raise this whenever `evolve` would fold the same events into another state. */
export const SESSION_STATE_VERSION = 2

export interface Note extends Pick<DataOf<"report.received">, "fromSessionId" | "bytes" | "authors" | "cap"> {
  readonly textAt: number
}

export interface RunningExport extends DataOf<"export.requested"> {
  readonly sequence: number
  readonly requestedAtMs: number
}

/** All that decisions know of a session. It holds no free text and does not grow with the transcript. */
export interface Session {
  readonly id: SessionId
  readonly setup: SessionSetup
  /** The sequence of `session.created`, whose text holds the definition's snapshot. */
  readonly createdAt: number
  /** The sequence of the last event folded. */
  readonly sequence: number
  /** The sequence of the last event that changed more than the transcript or the jobs. */
  readonly revision: number
  readonly titled: boolean
  readonly titleAt: number
  readonly archived: boolean
  readonly thinking?: ThinkingLevel | undefined
  readonly authorization?: AuthorizationMode | undefined
  readonly environment?: KeptEnvironment | undefined
  readonly context?: { readonly contextId: string; readonly resumable: boolean } | undefined
  /** Hashes of the permissions that were allowed with `always`. */
  readonly grants: ReadonlyArray<string>
  /** The agent's running totals as last reported, from which differences are taken. */
  readonly usageTotals: Usage
  readonly itemCount: number
  /** The item that streamed text was last added to. */
  readonly openItem?: { readonly nodeId: ItemId; readonly createdOrder: number } | undefined
  /** The first input to get a run takes the session's own id. */
  readonly firstRunIdUsed: boolean
  readonly latestRun?: { readonly runId: RunId; readonly startedAt: number } | undefined
  readonly run?: Run | undefined
  /** The processes that its runs have left running. Their commands are stored under `textAt`. */
  readonly jobs?: { readonly count: number; readonly textAt: number; readonly isStopping: boolean } | undefined
  /** Who had a hand in the latest run, and in those whose jobs it found going on. Its agent may still work for them. */
  readonly lastAuthorship?: Authorship | undefined
  readonly lastOutcome?: "completed" | "failed" | "cancelled" | undefined
  readonly queue: Queue
  /** The reports that no run has read yet. */
  readonly notes: ReadonlyArray<Note>
  readonly delegation?: Delegation | undefined
  readonly worktree?: WorktreeState | undefined
  /** An input may have reached its agent. */
  readonly hasWorked: boolean
  /** The checkpoint of a shared checkout from before that. */
  readonly baseline?: string | undefined
  readonly exports: ReadonlyArray<RunningExport>
  /** For an imported session, how many of its source's items it has. */
  readonly importedThrough?: number | undefined
}

export const initialSession = ({ sessionId, sequence, data }: EventOf<"session.created">): Session => {
  const { titled, imported, ...setup } = data
  return {
    id: sessionId,
    setup,
    createdAt: sequence,
    sequence,
    revision: sequence,
    titled,
    archived: false,
    thinking: setup.thinking,
    grants: [],
    usageTotals: noUsage,
    itemCount: 0,
    firstRunIdUsed: false,
    hasWorked: false,
    queue: emptyQueue,
    notes: [],
    exports: [],
    titleAt: sequence,
    importedThrough: imported && 0,
  }
}

const ended = (session: Session, lastOutcome: Session["lastOutcome"]): Partial<Session> => ({
  lastOutcome,
  lastAuthorship: jointly(session.run?.input, session.lastAuthorship),
})

const changesOf = (session: Session, event: Event): Partial<Session> | undefined => {
  switch (event.type) {
    case "session.renamed":
      return { titled: true, titleAt: event.sequence }
    case "session.archived":
      return { archived: true }
    case "session.unarchived":
      return { archived: false }
    case "session.thinking_changed":
      return { thinking: event.data.thinking }
    case "session.authorization_changed":
      return { authorization: event.data.mode ?? undefined }
    case "session.environment_changed":
      return { environment: event.data }
    case "session.context_saved":
      return { context: event.data }
    case "session.context_lost":
      return { context: session.context && { ...session.context, resumable: false } }
    case "session.moved":
      return { setup: setupAfter(event.data, session.setup) }
    case "checkpoint.taken":
      return { baseline: event.data.checkpoint }
    case "input.accepted":
      return { firstRunIdUsed: true }
    case "run.started":
      return {
        latestRun: { runId: event.runId, startedAt: event.sequence },
        jobs: session.jobs && { ...session.jobs, isStopping: false },
        // A job that ends late in this run may still cause a turn after it.
        lastAuthorship: session.jobs && session.lastAuthorship,
      }
    case "jobs.running":
      return {
        jobs: { count: event.data.count, textAt: event.sequence, isStopping: session.jobs?.isStopping ?? false },
      }
    case "jobs.stopping":
      return { jobs: session.jobs && { ...session.jobs, isStopping: true } }
    case "jobs.ended":
      return { jobs: undefined }
    case "run.completed":
      return ended(session, "completed")
    case "run.failed":
      return ended(session, "failed")
    case "run.cancelled":
      return ended(session, "cancelled")
    case "report.received": {
      const { fromSessionId, bytes, authors, cap } = event.data
      // Such a report is refused, but an older log can hold one. It stays in the transcript alone.
      if (session.setup.hostDocker && authors !== undefined) return undefined
      return { notes: [...session.notes, { fromSessionId, bytes, authors, cap, textAt: event.sequence }] }
    }
    case "input.delivered":
    case "input.unconfirmed":
      return event.data.inputId === session.run?.input.inputId
        ? { hasWorked: true, notes: session.notes.slice(session.run.noteCount) }
        : undefined
    case "item.imported":
      return { importedThrough: event.data.position, firstRunIdUsed: true }
    case "export.requested":
      return {
        exports: [...session.exports, { ...event.data, sequence: event.sequence, requestedAtMs: event.timestamp }],
      }
    case "export.completed":
    case "export.failed":
    case "export.cancelled":
      return {
        exports: session.exports.filter(({ exportOperationId }) => exportOperationId !== event.data.exportOperationId),
      }
    case "output.text":
      return { openItem: { nodeId: event.data.nodeId, createdOrder: event.data.createdOrder } }
    case "usage.updated":
      return { usageTotals: event.data.totals ?? session.usageTotals }
    case "request.closed":
      return event.data.grant === undefined ? undefined : { grants: [...session.grants, event.data.grant] }
    default:
      return undefined
  }
}

export const evolve = (session: Session, event: Event): Session => {
  const createdOrder = "createdOrder" in event.data ? (event.data.createdOrder ?? 0) : 0
  return {
    ...session,
    ...changesOf(session, event),
    sequence: event.sequence,
    revision: changesRevision(event.type) ? event.sequence : session.revision,
    itemCount: Math.max(session.itemCount, createdOrder),
    run: evolveRun(session.run, event, session.queue),
    queue: evolveQueue(session.queue, event),
    delegation: evolveDelegation(session.delegation, event),
    worktree: evolveWorktree(session.worktree, event),
  }
}

/** The mode under which the active run's permissions are answered. */
export const effectiveMode = ({ run, authorization, setup }: Session): AuthorizationMode =>
  capped(run?.authorization ?? authorization ?? setup.authorization, run?.input.cap)

export const parentOf = ({ setup }: Session): SessionId | undefined => setup.ancestors.at(-1)

export type Activity = "idle" | "starting" | "running" | "needs_input"

export const activityOf = ({ run }: Session): Activity => {
  if (run === undefined) return "idle"
  if (run.requests.length > 0) return "needs_input"
  return run.delivered ? "running" : "starting"
}
