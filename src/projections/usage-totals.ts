import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import type { SessionId } from "../domain/ids.ts"
import type { Read } from "../eventlog/reader.ts"
import type { Projection } from "./projection.ts"
import type { KeyedUsage } from "./usage.ts"

export const MS_PER_DAY = 86_400_000

/** Costs are summed as whole numbers of this many to the dollar, so that taking one out again leaves no remainder. */
const COST_UNITS = 1e10

/** The day of the row that only says where a session is, and the session of the rows that sum all of them. */
const NO_DAY = -1
const ALL_SESSIONS = "''"

const amounts = [
  "reports",
  "pricedReports",
  "input_tokens",
  "output_tokens",
  "cache_read_tokens",
  "cache_write_tokens",
  "cost",
]

/**
 * Tokens and cost for each day, project and agent, so that a sum over years reads a few rows.
 * Each session's own share is kept beside the totals, to be taken out when it is erased.
 */
export const usageTotals: Projection = {
  name: "usage_totals",
  version: 1,
  key: ["sessionId", "day", "projectPath", "agent"],
  schema: (table) => `
    CREATE TABLE ${table} (
      sessionId TEXT, day INTEGER, projectPath TEXT, agent TEXT, ${amounts.map((name) => `${name} DEFAULT 0`).join(", ")},
      PRIMARY KEY (sessionId, day, projectPath, agent)
    ) WITHOUT ROWID;`,
  apply: (db, table) => {
    const orAdd = `ON CONFLICT DO UPDATE SET ${amounts.map((name) => `${name} = ${name} + excluded.${name}`).join(", ")}`
    const place = db.prepare(`INSERT INTO ${table} (sessionId, day, projectPath, agent) VALUES (?, ${NO_DAY}, ?, ?)`)
    const selectPlace = db
      .prepare<[string], [string, string]>(
        `SELECT projectPath, agent FROM ${table} WHERE sessionId = ? AND day = ${NO_DAY}`,
      )
      .raw()
    const add = db.prepare(`INSERT INTO ${table} VALUES (?, ?, ?, ?, ${amounts.map(() => "?").join(", ")}) ${orAdd}`)
    const takeOut = db.prepare(
      `INSERT INTO ${table} SELECT ${ALL_SESSIONS}, day, projectPath, agent, ${amounts.map((name) => `-${name}`).join(", ")}
       FROM ${table} WHERE sessionId = ? AND day != ${NO_DAY} ${orAdd}`,
    )
    const remove = db.prepare(`DELETE FROM ${table} WHERE sessionId = ?`)
    return (events) => {
      // A batch's updates are summed first, since a rebuild has many for one row.
      const rows = new Map<string, { readonly key: ReadonlyArray<unknown>; sums: ReadonlyArray<number> }>()
      const places = new Map<string, [string, string] | undefined>()
      const count = (key: ReadonlyArray<unknown>, values: ReadonlyArray<number>): void => {
        const name = key.join("\0")
        const sums = rows.get(name)?.sums.map((sum, index) => sum + (values[index] ?? 0)) ?? values
        rows.set(name, { key, sums })
      }
      const write = (): void => {
        for (const { key, sums } of rows.values()) add.run(key, sums)
        rows.clear()
        places.clear()
      }
      for (const { type, sessionId, timestamp, data } of events) {
        if (type === "session.created") place.run(sessionId, data.projectPath, data.agent)
        else if (type === "session.erased") {
          write()
          for (const step of [takeOut, remove]) step.run(sessionId)
        } else if (type === "usage.updated") {
          const where = places.get(sessionId) ?? selectPlace.get(sessionId)
          places.set(sessionId, where)
          const tokens = [data.input_tokens, data.output_tokens, data.cache_read_tokens, data.cache_write_tokens]
          const values = [1, Number(data.cost_usd !== null), ...tokens, Math.round((data.cost_usd ?? 0) * COST_UNITS)]
          for (const owner of where ? [sessionId, ""] : [])
            count([owner, Math.floor(timestamp / MS_PER_DAY), ...(where ?? [])], values)
        }
      }
      write()
    }
  },
}

const keyOfGrouping = {
  session: "sessionId",
  project: "projectPath",
  agent: "agent",
  day: "date(day * 86400, 'unixepoch')",
} as const

/** What one session used from the start of a day on, or all of them. */
export const totalsBy = (
  by: keyof typeof keyOfGrouping,
  firstDay: number,
  sessionId: SessionId | undefined,
): Read<ReadonlyArray<KeyedUsage>> =>
  Effect.flatMap(SqlClient, (sql) => {
    const overAll = sql.literal(`sessionId ${by === "session" ? ">" : "="} ${ALL_SESSIONS}`)
    return sql<KeyedUsage>`
      SELECT ${sql.literal(keyOfGrouping[by])} AS key, total(input_tokens) AS input_tokens, total(output_tokens) AS output_tokens,
        total(cache_read_tokens) AS cache_read_tokens, total(cache_write_tokens) AS cache_write_tokens,
        iif(total(pricedReports) > 0, total(cost) / ${COST_UNITS}, NULL) AS cost_usd
      FROM usage_totals
      WHERE ${sessionId === undefined ? overAll : sql`sessionId = ${sessionId}`} AND day >= ${firstDay} AND reports > 0
      GROUP BY 1`
  })
