import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import type { DataOf } from "../domain/events/index.ts"
import type { SessionId } from "../domain/ids.ts"
import type { ExportView } from "../domain/operations/portability.ts"
import type { Read } from "../eventlog/reader.ts"
import type { Projection } from "./projection.ts"

export interface ExportRow {
  readonly sequence: number
  readonly sessionId: SessionId
  readonly status: ExportView["status"]
  readonly createdAt: number
  readonly endedAt: number | null
  readonly request: DataOf<"export.requested">
  readonly result: { readonly bytes?: number; readonly sha256?: string; readonly code?: string }
}

/** One row for each export operation. */
export const exportOperations: Projection = {
  name: "exports",
  version: 1,
  key: ["sequence"],
  schema: (table) => `
    CREATE TABLE ${table} (sequence INTEGER PRIMARY KEY, sessionId TEXT, exportOperationId TEXT, status, createdAt, endedAt, request, result);
    CREATE INDEX ${table}_by_session ON ${table} (sessionId);`,
  apply: (db, table) => {
    const insert = db.prepare(`INSERT INTO ${table} VALUES (?, ?, ?, 'running', ?, NULL, ?, '{}')`)
    const finish = db.prepare(
      `UPDATE ${table} SET status = ?, endedAt = ?, result = ? WHERE sessionId = ? AND exportOperationId = ?`,
    )
    const erase = db.prepare(`DELETE FROM ${table} WHERE sessionId = ?`)
    return (events) => {
      for (const { type, sequence, sessionId, timestamp, data } of events) {
        if (type === "export.requested")
          insert.run(sequence, sessionId, data.exportOperationId, timestamp, JSON.stringify(data))
        else if (type === "export.completed" || type === "export.failed" || type === "export.cancelled") {
          finish.run(type.replace("export.", ""), sequence, JSON.stringify(data), sessionId, data.exportOperationId)
        } else if (type === "session.erased") erase.run(sessionId)
      }
    }
  },
}

/** A session's exports whose ids start with `prefix`, newest first. */
export const exportsBefore = (
  sessionId: SessionId,
  prefix: string,
  before: number,
  limit: number,
): Read<ReadonlyArray<ExportRow>> =>
  Effect.flatMap(
    SqlClient,
    (sql) => sql<Omit<ExportRow, "request" | "result"> & { request: string; result: string }>`
      SELECT * FROM exports WHERE sessionId = ${sessionId} AND sequence < ${before} AND substr(exportOperationId, 1, ${prefix.length}) = ${prefix}
      ORDER BY sequence DESC LIMIT ${limit}`,
  ).pipe(
    Effect.map((rows) =>
      rows.map((row) => ({ ...row, request: JSON.parse(row.request), result: JSON.parse(row.result) })),
    ),
  )
