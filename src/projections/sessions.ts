import { SqlClient } from "@effect/sql/SqlClient"
import type { Database } from "better-sqlite3"
import * as Effect from "effect/Effect"
import type { Scope } from "../domain/authority.ts"
import type { Event, EventOf } from "../domain/events/index.ts"
import { isAgentOutput, queueGrowth } from "../domain/events/traits.ts"
import type { RunId, SessionId } from "../domain/ids.ts"
import { CANDIDATES_SHOWN } from "../domain/ids.ts"
import { addUsage, noUsage } from "../domain/usage.ts"
import type { PauseReason, Usage, Workspace } from "../domain/values.ts"
import { type Move, pathAfter } from "../domain/worktree.ts"
import type { Read } from "../eventlog/reader.ts"
import type { Projection } from "./projection.ts"
import { withinScope } from "./scope.ts"

/** What changes over a session's life. Usage is JSON, and flags are 0 or 1. */
interface Summary {
  readonly title: string
  readonly archived: number
  /** An erased session keeps its row, without its title, so that a watch can still tell whose scope it was in. */
  readonly erased: number
  readonly contextId: string | null
  readonly resumable: number
  /** 0.1.0 marked it after one failed resume. It is shown as it was then, until a resume works. */
  readonly markedLost: number
  readonly updatedAt: number
  readonly latestRunId: RunId | null
  readonly active: number
  readonly delivered: number
  readonly pendingRequests: number
  readonly jobCount: number | null
  readonly lastOutcome: "completed" | "failed" | "cancelled" | null
  readonly queuePending: number
  readonly queueRevision: number
  readonly queuePausedFor: PauseReason | null
  readonly runUsage: string | null
  readonly sessionUsage: string | null
  readonly quarantinedAt: number | null
}

export interface SessionRow extends Summary {
  readonly sequence: number
  readonly sessionId: SessionId
  readonly projectPath: string
  /** The ids from its root session down to itself, with slashes between, so that a tree is one range. */
  readonly lineage: string
  readonly agent: string
  readonly runner: string
  readonly model: string | null
  readonly workspace: string
  readonly createdAt: number
}

const blank: Summary = {
  title: "",
  archived: 0,
  erased: 0,
  contextId: null,
  resumable: 1,
  markedLost: 0,
  updatedAt: 0,
  latestRunId: null,
  active: 0,
  delivered: 0,
  pendingRequests: 0,
  jobCount: null,
  lastOutcome: null,
  queuePending: 0,
  queueRevision: 0,
  queuePausedFor: null,
  runUsage: null,
  sessionUsage: null,
  quarantinedAt: null,
}

const summaryColumns = Object.keys(blank) as ReadonlyArray<keyof Summary>

export const parseUsage = (json: string | null): Usage => (json === null ? noUsage : JSON.parse(json))

const changesOf = (summary: Summary, event: Event): Partial<Summary> | undefined => {
  switch (event.type) {
    case "undecodable":
      return { quarantinedAt: event.sequence, active: 0, resumable: 0, markedLost: 0 }
    case "session.created":
    case "session.renamed":
      return { title: event.text?.title.toWellFormed() ?? "" }
    case "session.archived":
      return { archived: 1 }
    case "session.unarchived":
      return { archived: 0 }
    case "session.context_saved":
      return { contextId: event.data.contextId, resumable: Number(event.data.resumable), markedLost: 0 }
    case "session.context_lost":
      return { resumable: 0, markedLost: 1 }
    case "run.started":
      return { latestRunId: event.runId, active: 1, delivered: 0, runUsage: null }
    case "input.delivered":
      return { delivered: 1 }
    case "run.completed":
      return { active: 0, lastOutcome: "completed" }
    case "run.failed":
      return { active: 0, lastOutcome: "failed" }
    case "run.cancelled":
      return { active: 0, lastOutcome: "cancelled" }
    case "request.opened":
      return { pendingRequests: summary.pendingRequests + 1 }
    case "request.closed":
      return { pendingRequests: summary.pendingRequests - 1 }
    case "jobs.running":
      return { jobCount: event.data.count }
    case "jobs.ended":
      return { jobCount: null }
    case "queue.paused":
      return { queuePausedFor: event.data.reason }
    case "queue.resumed":
      return { queuePausedFor: null }
    case "usage.updated": {
      const plus = (json: string | null): string => JSON.stringify(addUsage(parseUsage(json), event.data))
      return {
        sessionUsage: plus(summary.sessionUsage),
        runUsage: event.runId ? plus(summary.runUsage) : summary.runUsage,
      }
    }
    default:
      return undefined
  }
}

/** Changes `summary` in place, since a rebuild does this for every event of the log. */
const fold = (summary: Summary, event: Event): void => {
  if (event.type === "session.erased") Object.assign(summary, blank, { erased: 1, resumable: 0 })
  if (summary.quarantinedAt !== null || summary.erased) return
  Object.assign(summary, changesOf(summary, event), isAgentOutput(event.type) || { updatedAt: event.timestamp })
  const growth = queueGrowth(event)
  if (growth === undefined) return
  Object.assign(summary, { queuePending: summary.queuePending + growth, queueRevision: summary.queueRevision + 1 })
}

const HAS_WORK = "(active = 1 OR queuePending > 0)"

/** Discovery: one row for each session, with all that `list` and `ps` show. */
export const sessions: Projection = {
  name: "sessions",
  version: 2,
  key: ["sequence"],
  withTextOf: ["session.created", "session.renamed"],
  schema: (table) => `
    CREATE TABLE ${table} (
      sequence INTEGER PRIMARY KEY, sessionId TEXT NOT NULL UNIQUE, projectPath, checkoutPath, workspacePath, lineage TEXT,
      agent, runner, model, workspace, createdAt, ${summaryColumns.join(", ")}
    );
    CREATE INDEX ${table}_by_project ON ${table} (projectPath);
    CREATE INDEX ${table}_by_checkout ON ${table} (checkoutPath);
    CREATE INDEX ${table}_by_workspace ON ${table} (workspacePath);
    CREATE INDEX ${table}_by_lineage ON ${table} (lineage);
    CREATE INDEX ${table}_archived ON ${table} (sequence) WHERE archived = 1;
    CREATE INDEX ${table}_with_work ON ${table} (sequence) WHERE ${HAS_WORK};`,
  apply: (db, table) => {
    const select = db.prepare<[string], Summary>(
      `SELECT ${summaryColumns.join(", ")} FROM ${table} WHERE sessionId = ?`,
    )
    const update = db.prepare(
      `UPDATE ${table} SET ${summaryColumns.map((c) => `${c} = ?`).join(", ")} WHERE sessionId = ?`,
    )
    const insert = db.prepare(
      `INSERT OR REPLACE INTO ${table} (sequence, sessionId, projectPath, checkoutPath, workspacePath, lineage, agent, runner, model, workspace, createdAt)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
    )
    const create = ({ sequence, sessionId, timestamp, data }: EventOf<"session.created">): Summary => {
      const { projectPath, checkoutPath, agent, runner, model, workspace, ancestors } = data
      const places = [projectPath, checkoutPath, workspace.path, [...ancestors, sessionId].join("/")]
      insert.run(sequence, sessionId, ...places, agent, runner, model, JSON.stringify(workspace), timestamp)
      return { ...blank }
    }
    const selectWorkspace = db.prepare<[string], string>(`SELECT workspace FROM ${table} WHERE sessionId = ?`).pluck()
    const updateWorkspace = db.prepare(`UPDATE ${table} SET workspacePath = ?, workspace = ? WHERE sessionId = ?`)
    const move = (sessionId: SessionId, to: Move): void => {
      const workspace: Workspace = JSON.parse(selectWorkspace.get(sessionId) as string)
      const path = pathAfter(to, workspace.path)
      updateWorkspace.run(path, JSON.stringify({ ...workspace, path }), sessionId)
    }
    return (events) => {
      const touched = new Map<SessionId, Summary>()
      for (const event of events) {
        const { sessionId, type } = event
        if (sessionId === undefined || (isAgentOutput(type) && type !== "usage.updated")) continue
        const summary =
          event.type === "session.created" ? create(event) : (touched.get(sessionId) ?? select.get(sessionId))
        if (summary === undefined) continue
        if (event.type === "session.moved") move(sessionId, event.data)
        else fold(summary, event)
        touched.set(sessionId, summary)
      }
      for (const [sessionId, summary] of touched)
        update.run(...summaryColumns.map((column) => summary[column]), sessionId)
    }
  },
}

/** The sessions with an active run or a queue. */
export const sessionsWithWork = (db: Database): ReadonlyArray<SessionId> =>
  db.prepare<[], SessionId>(`SELECT sessionId FROM sessions WHERE ${HAS_WORK}`).pluck().all()

export interface SessionFilter {
  readonly scope: Scope
  readonly projectPath?: string | undefined
  readonly checkoutPath?: string | undefined
  readonly show: "all" | "archived" | "unarchived" | "live"
}

const conditionOfShow = {
  all: "1",
  archived: "archived = 1",
  unarchived: "archived = 0",
  live: `(${HAS_WORK} OR jobCount > 0 OR (resumable = 1 AND archived = 0))`,
} as const

const rowColumns: ReadonlyArray<keyof SessionRow> = [
  ...([
    "sequence",
    "sessionId",
    "projectPath",
    "lineage",
    "agent",
    "runner",
    "model",
    "workspace",
    "createdAt",
  ] as const),
  ...summaryColumns,
]

const emptyRow = Object.fromEntries(rowColumns.map((column) => [column, null])) as Record<keyof SessionRow, unknown>

/** The driver would make a hash table of each row this wide, which costs a long listing a third of its time. */
const rowOf = (values: ReadonlyArray<unknown>): SessionRow => {
  const row = { ...emptyRow }
  rowColumns.forEach((column, at) => {
    row[column] = values[at]
  })
  return row as SessionRow
}

/** Newest first. The order is that of creation, which never changes, so paging neither repeats nor skips. */
export const sessionsBefore = (filter: SessionFilter, before: number, limit: number): Read<ReadonlyArray<SessionRow>> =>
  Effect.flatMap(
    SqlClient,
    (sql) =>
      sql`
      SELECT ${sql.literal(rowColumns.join())} FROM sessions
      WHERE sequence < ${before} AND NOT erased AND ${withinScope(sql, filter.scope)} AND ${sql.literal(conditionOfShow[filter.show])}
        ${filter.projectPath === undefined ? sql`` : sql`AND projectPath = ${filter.projectPath}`}
        ${filter.checkoutPath === undefined ? sql`` : sql`AND checkoutPath = ${filter.checkoutPath}`}
      ORDER BY sequence DESC LIMIT ${limit}`.values,
  ).pipe(Effect.map((rows) => rows.map(rowOf)))

export const sessionRow = (sessionId: SessionId): Read<SessionRow | undefined> =>
  Effect.flatMap(SqlClient, (sql) => sql<SessionRow>`SELECT * FROM sessions WHERE sessionId = ${sessionId}`).pipe(
    Effect.map(([row]) => row),
  )

/** Ids are ASCII, so this bounds every id that starts with `prefix`. */
export const pastPrefix = (prefix: string): string => `${prefix}\u{7f}`

export const sessionIdsStartingWith = (
  scope: Scope,
  prefix: string,
  withErased = false,
): Read<ReadonlyArray<SessionId>> =>
  Effect.flatMap(
    SqlClient,
    (sql) => sql<{ sessionId: SessionId }>`
      SELECT sessionId FROM sessions
      WHERE sessionId >= ${prefix} AND sessionId < ${pastPrefix(prefix)} AND erased <= ${Number(withErased)} AND ${withinScope(sql, scope)}
      LIMIT ${CANDIDATES_SHOWN + 1}`,
  ).pipe(Effect.map((rows) => rows.map(({ sessionId }) => sessionId)))

/** A session and, with `withWorkers`, all those below it. A parent comes before its Workers. */
export const sessionTree = (sessionId: SessionId, withWorkers: boolean): Read<ReadonlyArray<SessionRow>> =>
  Effect.flatMap(SqlClient, (sql) => {
    const chosen = withWorkers
      ? withinScope(sql, { kind: "sessions", ids: [sessionId] })
      : sql`sessionId = ${sessionId}`
    return sql<SessionRow>`SELECT * FROM sessions WHERE ${chosen} AND NOT erased ORDER BY sequence`
  })

/** The session that holds each of the agents' conversations. */
export const sessionsByContext: Read<ReadonlyMap<string, SessionId>> = Effect.flatMap(
  SqlClient,
  (sql) =>
    sql<{
      contextId: string
      sessionId: SessionId
    }>`SELECT contextId, sessionId FROM sessions WHERE contextId IS NOT NULL`,
).pipe(Effect.map((rows) => new Map(rows.map(({ contextId, sessionId }) => [contextId, sessionId]))))

/** Newest first. */
export const sessionsInactiveSince = (
  db: Database,
  sinceMs: number,
): ReadonlyArray<Pick<SessionRow, "sessionId" | "resumable">> =>
  db
    .prepare<[number], never>(
      "SELECT sessionId, resumable OR markedLost AS resumable FROM sessions WHERE NOT erased AND updatedAt <= ? ORDER BY sequence DESC",
    )
    .all(sinceMs)

/** The sessions that work in a folder or below it, of one project or of any. */
export const sessionsWorkingIn = (db: Database, folder: string, projectPath?: string): ReadonlyArray<SessionId> =>
  db
    .prepare<[object], SessionId>(
      `SELECT sessionId FROM sessions WHERE NOT erased AND projectPath = coalesce(@projectPath, projectPath)
       AND (workspacePath = @folder OR workspacePath BETWEEN @folder || '/' AND @folder || '/' || char(1114111))`,
    )
    .pluck()
    .all({ folder, projectPath })
