import { isAgentOutput, jobCountAfter } from "../events/traits.ts"
import type { Cursor, Delta, LogEvent, OutcomeOf, ProcessView } from "../shapes.ts"
import { noUsage } from "../usage.ts"
import { activityOf, outcomeOf, type Phase, phaseAfter, phaseOf, queueAfter, totalWith } from "./standing.ts"
import { get, put, type Tree, valuesOf } from "./tree.ts"

interface Entry {
  /** Absent once the session is erased. */
  readonly row: ProcessView | undefined
  /** Higher for a newer session. */
  readonly rank: number
  /** Each page is read at its own moment, so its rows already hold the events up to this sequence. */
  readonly asOf: number
}

/** Every session, as `ps` shows it. Read it with `sessionsOf` and `sessionOf`. */
export interface Board {
  /** Where the watch that feeds it starts or resumes. */
  readonly cursor: Cursor
  /** The cursor of the next page of `ps`, while older sessions are still to be added. */
  readonly nextCursor: string | undefined
  readonly entries: Tree<string, Entry>
  readonly pagedCount: number
}

/** Adds the next page of `ps`. It must have been read after the last event that was folded. */
export const addPage = (board: Board, { sessions, cursor, nextCursor }: OutcomeOf<"ps">): Board => {
  let { entries, pagedCount } = board
  for (const row of sessions) {
    pagedCount += 1
    entries = put(entries, row.session_id, { row, rank: -pagedCount, asOf: cursor.sequence })
  }
  return { ...board, nextCursor, entries, pagedCount }
}

/** Begins a board from the first page of `ps` with `all`. */
export const boardOf = (page: OutcomeOf<"ps">): Board =>
  addPage({ cursor: page.cursor, nextCursor: undefined, entries: undefined, pagedCount: 0 }, page)

const nothingUsed = { kind: "total", ...noUsage } as const

const newRow = (
  sessionId: ProcessView["session_id"],
  { data, timestamp }: Extract<LogEvent, { type: "session.created" }>,
): ProcessView => ({
  session_id: sessionId,
  parent_session_id: data.ancestors.at(-1),
  run_id: null,
  title: data.title?.toWellFormed() ?? sessionId,
  agent: data.agent,
  runner: data.runner,
  model: data.model ?? null,
  project: data.projectPath.slice(data.projectPath.lastIndexOf("/") + 1),
  workspace: data.workspace,
  state: "idle",
  needs_input: false,
  pending_requests: [],
  queue: { state: "running", pending: 0, revision: 0 },
  resumable: true,
  usage_total: nothingUsed,
  session_usage: nothingUsed,
  updated_at: timestamp,
})

const changesOf = (row: ProcessView, event: LogEvent): Partial<ProcessView> | undefined => {
  switch (event.type) {
    case "session.renamed":
      return { title: event.data.title?.toWellFormed() ?? row.title }
    case "session.archived":
      return { archived: true }
    case "session.unarchived":
      return { archived: undefined }
    case "session.context_saved":
      return { resumable: event.data.resumable }
    case "session.context_lost":
    case "undecodable":
      return { resumable: false }
    case "run.started":
      return { run_id: event.runId, usage_total: nothingUsed }
    case "request.opened": {
      const { requestId: id, kind, details } = event.data
      return { pending_requests: [...row.pending_requests, { id, kind, sequence: event.cursor.sequence, details }] }
    }
    case "request.closed":
      return { pending_requests: row.pending_requests.filter(({ id }) => id !== event.data.requestId) }
    case "usage.updated":
      return {
        session_usage: totalWith(row.session_usage, event.data),
        usage_total: event.runId === undefined ? row.usage_total : totalWith(row.usage_total, event.data),
      }
    default:
      return undefined
  }
}

const phaseOfRow = ({ state, undelivered }: ProcessView): Phase =>
  phaseOf(state === "starting" || state === "running" || state === "needs_input", undelivered)

const rowAfter = (row: ProcessView, event: LogEvent): ProcessView => {
  const changes = changesOf(row, event)
  if (isAgentOutput(event.type)) return changes === undefined ? row : { ...row, ...changes }
  const next = { ...row, ...changes }
  const before = phaseOfRow(row)
  const phase = phaseAfter(before, event)
  const requests = phase === "idle" ? [] : next.pending_requests
  return {
    ...next,
    state: before === "idle" && phase === "idle" ? row.state : (outcomeOf(event) ?? activityOf(phase, requests.length)),
    undelivered: phase === "starting" || undefined,
    needs_input: requests.length > 0,
    pending_requests: requests,
    queue: queueAfter(row.queue, event),
    job_count: jobCountAfter(row.job_count, event),
    updated_at: event.timestamp,
  }
}

const entriesAfter = (entries: Board["entries"], event: LogEvent): Board["entries"] => {
  const { sessionId } = event
  if (sessionId === undefined) return entries
  const { sequence } = event.cursor
  if (event.type === "session.created")
    return put(entries, sessionId, { row: newRow(sessionId, event), rank: sequence, asOf: sequence })
  const entry = get(entries, sessionId)
  if (entry?.row === undefined || sequence <= entry.asOf) return entries
  const row = event.type === "session.erased" ? undefined : rowAfter(entry.row, event)
  return row === entry.row ? entries : put(entries, sessionId, { ...entry, row })
}

/** The board after a record of a watch of all sessions. A row that it does not change stays the same object. */
export const foldBoard = (board: Board, record: LogEvent | Delta): Board =>
  record.kind === "event" && record.cursor.sequence > board.cursor.sequence
    ? { ...board, cursor: record.cursor, entries: entriesAfter(board.entries, record) }
    : board

/** One session's row, by its whole id. */
export const sessionOf = (board: Board, sessionId: string): ProcessView | undefined =>
  get(board.entries, sessionId)?.row

/** Newest first. */
export const sessionsOf = (board: Board): Array<ProcessView> =>
  valuesOf(board.entries)
    .sort((a, b) => b.rank - a.rank)
    .flatMap(({ row }) => row ?? [])
