import { SqlClient } from "@effect/sql/SqlClient"
import type { Fragment } from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import type { Scope } from "../domain/authority.ts"
import type { Event } from "../domain/events/index.ts"
import type { RunId, SessionId } from "../domain/ids.ts"
import { CANDIDATES_SHOWN } from "../domain/ids.ts"
import type { Read } from "../eventlog/reader.ts"
import type { Projection } from "./projection.ts"
import { sessionWithinScope } from "./scope.ts"
import { pastPrefix } from "./sessions.ts"

export interface RunRow {
  readonly runId: RunId
  readonly sessionId: SessionId
  readonly status: "queued" | "promoted" | "withdrawn" | "running" | "completed" | "failed" | "cancelled"
  /** The sequence at which the run got its id. */
  readonly acceptedAt: number
  readonly startedAt: number | null
  readonly endedAt: number | null
  readonly createdAtMs: number
  readonly updatedAtMs: number
  readonly firstOrder: number | null
  readonly lastOrder: number | null
  /** The run that a promoted input went into. */
  readonly takenBy: RunId | null
  /** 1 if the queue started another run as this one completed. */
  readonly followed: number | null
  readonly errorCode: string | null
}

/** Status: every run id, from the moment that it is given out. */
export const runs: Projection = {
  name: "runs",
  version: 1,
  key: ["acceptedAt"],
  schema: (table) => `
    CREATE TABLE ${table} (
      acceptedAt INTEGER PRIMARY KEY, runId TEXT NOT NULL UNIQUE, sessionId TEXT NOT NULL, status,
      startedAt, endedAt, createdAtMs, updatedAtMs, firstOrder, lastOrder, takenBy, followed, errorCode
    );
    CREATE INDEX ${table}_by_session ON ${table} (sessionId, startedAt);`,
  apply: (db, table) => {
    const place = db.prepare(
      `INSERT INTO ${table} (acceptedAt, runId, sessionId, status, createdAtMs, updatedAtMs, startedAt, firstOrder)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT (runId) DO UPDATE SET status = excluded.status, updatedAtMs = excluded.updatedAtMs,
         createdAtMs = excluded.createdAtMs, startedAt = excluded.startedAt, firstOrder = excluded.firstOrder, takenBy = NULL`,
    )
    const promote = db.prepare(`UPDATE ${table} SET status = 'promoted', takenBy = ? WHERE runId = ?`)
    const finish = db.prepare(
      `UPDATE ${table} SET status = ?, endedAt = ?, updatedAtMs = ?, lastOrder = ?, followed = ?, errorCode = ? WHERE runId = ?`,
    )
    const erase = db.prepare(`DELETE FROM ${table} WHERE sessionId = ?`)
    const applyOne = (event: Event): unknown => {
      const { sequence, runId, sessionId, timestamp } = event
      switch (event.type) {
        case "input.queued":
        case "input.returned":
        case "input.replacing":
          return place.run(sequence, runId, sessionId, "queued", timestamp, timestamp, null, null)
        case "run.started":
          return place.run(
            sequence,
            runId,
            sessionId,
            "running",
            timestamp,
            timestamp,
            sequence,
            event.data.createdOrder,
          )
        case "session.erased":
          return erase.run(sessionId)
        case "input.promoted":
          return promote.run(runId, event.data.queuedRunId)
        case "input.withdrawn":
          return finish.run("withdrawn", sequence, timestamp, null, null, null, runId)
        case "run.completed":
          return finish.run("completed", sequence, timestamp, event.data.lastOrder, +event.data.followed, null, runId)
        case "run.failed":
          return finish.run("failed", sequence, timestamp, event.data.lastOrder, null, event.data.code, runId)
        case "run.cancelled":
          return finish.run("cancelled", sequence, timestamp, event.data.lastOrder, null, null, runId)
        default:
          return undefined
      }
    }
    return (events) => events.forEach(applyOne)
  },
}

const selectRuns = (clause: (sql: SqlClient) => Fragment): Read<ReadonlyArray<RunRow>> =>
  Effect.flatMap(SqlClient, (sql) => sql<RunRow>`SELECT * FROM runs WHERE ${clause(sql)}`)

const first = (rows: Read<ReadonlyArray<RunRow>>): Read<RunRow | undefined> => Effect.map(rows, ([row]) => row)

export const runRow = (runId: RunId): Read<RunRow | undefined> => first(selectRuns((sql) => sql`runId = ${runId}`))

export const runsStartingWith = (scope: Scope, prefix: string): Read<ReadonlyArray<RunRow>> =>
  selectRuns(
    (sql) => sql`runId >= ${prefix} AND runId < ${pastPrefix(prefix)} AND ${sessionWithinScope(sql, scope, "runs")}
      LIMIT ${CANDIDATES_SHOWN + 1}`,
  )

/** A session's runs that started before a sequence, newest first. */
export const runsBefore = (sessionId: SessionId, before: number, limit: number): Read<ReadonlyArray<RunRow>> =>
  selectRuns((sql) => sql`sessionId = ${sessionId} AND startedAt < ${before} ORDER BY startedAt DESC LIMIT ${limit}`)

/** Runs never overlap, so only the one in progress at `after` and the next can be the first to end after it. */
export const firstRunEndingAfter = (sessionId: SessionId, after: number): Read<RunRow | undefined> =>
  first(
    selectRuns(
      (sql) => sql`sessionId = ${sessionId} AND endedAt > ${after} AND startedAt >= (
          SELECT coalesce(max(startedAt), 0) FROM runs WHERE sessionId = ${sessionId} AND startedAt <= ${after})
        ORDER BY startedAt LIMIT 1`,
    ),
  )

export const newestRun = (scope: Scope): Read<RunRow | undefined> =>
  first(
    selectRuns(
      (sql) =>
        sql`+startedAt IS NOT NULL AND ${sessionWithinScope(sql, scope, "runs")} ORDER BY acceptedAt DESC LIMIT 1`,
    ),
  )
