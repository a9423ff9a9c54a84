import { SqlClient } from "@effect/sql/SqlClient"
import type { Database } from "better-sqlite3"
import * as Effect from "effect/Effect"
import type { Scope } from "../domain/authority.ts"
import { stateAfter } from "../domain/delegation.ts"
import type { SessionId } from "../domain/ids.ts"
import type { DelegationState } from "../domain/vocabulary.ts"
import type { Read } from "../eventlog/reader.ts"
import type { Projection } from "./projection.ts"
import { sessionWithinScope } from "./scope.ts"

const OBJECTIVE_CHARACTERS = 1000

export interface DelegationRow {
  readonly sequence: number
  /** The Worker's. */
  readonly sessionId: SessionId
  readonly parentSessionId: SessionId
  readonly state: DelegationState
  readonly revision: number
  readonly objective: string | null
}

/** One row for each delegation. Its history is read from the Worker's own events. */
export const delegations: Projection = {
  name: "delegations",
  version: 1,
  key: ["sequence"],
  schema: (table) => `
    CREATE TABLE ${table} (sequence INTEGER PRIMARY KEY, sessionId TEXT NOT NULL UNIQUE, parentSessionId TEXT, state, revision, objectiveAt);
    CREATE INDEX ${table}_by_parent ON ${table} (parentSessionId);`,
  apply: (db, table) => {
    const insert = db.prepare(`INSERT INTO ${table} VALUES (?, ?, ?, ?, 0, ?)`)
    const update = db.prepare(`UPDATE ${table} SET state = ?, revision = coalesce(?, revision) WHERE sessionId = ?`)
    const erase = db.prepare(`DELETE FROM ${table} WHERE sessionId = ?`)
    return (events) => {
      for (const { type, sequence, sessionId, data } of events) {
        const state = stateAfter[type]
        if (type === "delegation.created")
          insert.run(sequence, sessionId, data.parentSessionId, state, data.objectiveAt)
        else if (type === "session.erased") erase.run(sessionId)
        else if (state !== undefined)
          update.run(state, type === "delegation.submitted" ? data.revision : null, sessionId)
      }
    }
  },
}

export interface DelegationFilter {
  readonly scope: Scope
  readonly parentSessionId?: SessionId | undefined
  readonly sessionId?: SessionId | undefined
  readonly state?: DelegationState | undefined
}

export const delegationsBefore = (
  { scope, ...wanted }: DelegationFilter,
  before: number,
  limit: number,
): Read<ReadonlyArray<DelegationRow>> =>
  Effect.flatMap(SqlClient, (sql) => {
    const conditions = Object.entries(wanted).flatMap(([column, value]) =>
      value === undefined ? [] : [sql`${sql(column)} = ${value}`],
    )
    return sql<DelegationRow>`
      SELECT delegations.*, (SELECT substr(body ->> 'text', 1, ${OBJECTIVE_CHARACTERS}) FROM texts WHERE texts.sequence = objectiveAt) AS objective
      FROM delegations WHERE sequence < ${before} AND ${sessionWithinScope(sql, scope, "delegations")} AND ${sql.and(conditions)}
      ORDER BY sequence DESC LIMIT ${limit}`
  })

export const openWorkersOf = (db: Database, parentSessionId: SessionId): ReadonlyArray<string> =>
  db
    .prepare<[string], string>(
      "SELECT sessionId FROM delegations WHERE parentSessionId = ? AND state NOT IN ('accepted', 'cancelled')",
    )
    .pluck()
    .all(parentSessionId)
