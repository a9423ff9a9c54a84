import type { Database } from "better-sqlite3"
import type { ActiveRun } from "../domain/operations/administration.ts"
import { isRunEnd } from "../domain/run.ts"
import type { Projection } from "./projection.ts"

/** The runs that have started and not ended: what a new host must settle. */
export const unsettled: Projection = {
  name: "unsettled",
  version: 1,
  key: ["sessionId"],
  essentialTypes: ["run.started", "run.completed", "run.failed", "run.cancelled"],
  schema: (table) => `CREATE TABLE ${table} (sessionId TEXT PRIMARY KEY, runId TEXT NOT NULL) WITHOUT ROWID;`,
  apply: (db, table) => {
    const insert = db.prepare(`INSERT OR REPLACE INTO ${table} VALUES (?, ?)`)
    const remove = db.prepare(`DELETE FROM ${table} WHERE sessionId = ?`)
    return (events) => {
      for (const { type, sessionId, runId } of events) {
        if (type === "run.started") insert.run(sessionId, runId)
        else if (isRunEnd(type)) remove.run(sessionId)
      }
    }
  },
}

export const unsettledRuns = (db: Database): ReadonlyArray<ActiveRun> =>
  db.prepare<[], ActiveRun>("SELECT sessionId, runId FROM unsettled").all()
