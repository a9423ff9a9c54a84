import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import type { Scope } from "../domain/authority.ts"
import { QUARTER_HOUR_MS } from "../domain/days.ts"
import type { SessionId } from "../domain/ids.ts"
import { noUsage } from "../domain/usage.ts"
import type { Usage } from "../domain/values.ts"
import type { Read } from "../eventlog/reader.ts"
import type { Projection } from "./projection.ts"
import { withinScope } from "./scope.ts"

/** Tokens and cost: one row for each update, as a difference. */
export const usage: Projection = {
  name: "usage",
  version: 1,
  key: ["sessionId", "sequence"],
  schema: (table) => `
    CREATE TABLE ${table} (
      sessionId TEXT, sequence INTEGER, runId, timestamp,
      input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd,
      PRIMARY KEY (sessionId, sequence)
    ) WITHOUT ROWID;
    CREATE INDEX ${table}_by_time ON ${table} (timestamp);`,
  apply: (db, table) => {
    const insert = db.prepare(`INSERT INTO ${table} VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`)
    const erase = db.prepare(`DELETE FROM ${table} WHERE sessionId = ?`)
    return (events) => {
      for (const event of events) {
        if (event.type === "session.erased") erase.run(event.sessionId)
        if (event.type !== "usage.updated") continue
        const { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd } = event.data
        const amounts = [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd]
        insert.run(event.sessionId, event.sequence, event.runId, event.timestamp, ...amounts)
      }
    }
  },
}

// `sum` of no costs is NULL, which is what an unreported cost must stay.
const SUMS = `total(input_tokens) AS input_tokens, total(output_tokens) AS output_tokens,
  total(cache_read_tokens) AS cache_read_tokens, total(cache_write_tokens) AS cache_write_tokens,
  round(sum(cost_usd), 10) AS cost_usd`

/** What a session used in `(after, through]`. */
export const usageBetween = (sessionId: SessionId, after: number, through: number): Read<Usage> =>
  Effect.flatMap(
    SqlClient,
    (sql) => sql<Usage>`
      SELECT ${sql.literal(SUMS)} FROM usage WHERE sessionId = ${sessionId} AND sequence > ${after} AND sequence <= ${through}`,
  ).pipe(Effect.map(([row]) => row ?? noUsage))

export type KeyedUsage = Usage & { readonly key: string }

/** What each run used in `(after, through]`. */
export const usageOfRuns = (sessionId: SessionId, after: number, through: number): Read<ReadonlyArray<KeyedUsage>> =>
  Effect.flatMap(
    SqlClient,
    (sql) => sql<KeyedUsage>`
      SELECT runId AS key, ${sql.literal(SUMS)} FROM usage
      WHERE sessionId = ${sessionId} AND sequence > ${after} AND sequence <= ${through} GROUP BY runId`,
  )

const keyOfGrouping = {
  session: "sessions.sessionId",
  project: "projectPath",
  agent: "agent",
  day: "date(timestamp / 1000, 'unixepoch')",
  quarterHour: `CAST(timestamp / ${QUARTER_HOUR_MS} AS INTEGER)`,
} as const

export interface UsageFilter {
  readonly scope: Scope
  readonly sessionId?: SessionId | undefined
  readonly sinceMs?: number | undefined
  readonly untilMs?: number | undefined
}

export const usageBy = (by: keyof typeof keyOfGrouping, filter: UsageFilter): Read<ReadonlyArray<KeyedUsage>> =>
  Effect.flatMap(
    SqlClient,
    (sql) => sql<KeyedUsage>`
      SELECT ${sql.literal(keyOfGrouping[by])} AS key, ${sql.literal(SUMS)}
      FROM usage JOIN sessions USING (sessionId)
      WHERE ${withinScope(sql, filter.scope)}
        ${filter.sessionId === undefined ? sql`` : sql`AND usage.sessionId = ${filter.sessionId}`}
        ${filter.sinceMs === undefined ? sql`` : sql`AND timestamp >= ${filter.sinceMs}`}
        ${filter.untilMs === undefined ? sql`` : sql`AND timestamp < ${filter.untilMs}`}
      GROUP BY 1`,
  )
