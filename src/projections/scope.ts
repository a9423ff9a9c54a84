import type { SqlClient } from "@effect/sql/SqlClient"
import type { Fragment } from "@effect/sql/Statement"
import type { Scope } from "../domain/authority.ts"

/** "0" is the character after "/". */
const isInside = (sql: SqlClient, folder: string, column: string): Fragment => {
  const stem = folder.replace(/\/$/, "")
  return sql`(${sql.literal(column)} = ${folder} OR (${sql.literal(column)} >= ${`${stem}/`} AND ${sql.literal(column)} < ${`${stem}0`}))`
}

/** The condition on `sessions` that keeps a query inside a caller's scope. */
export const withinScope = (sql: SqlClient, scope: Scope): Fragment => {
  switch (scope.kind) {
    case "all":
      return sql`1`
    case "projects":
      return sql.or(
        scope.paths.flatMap((path) => [
          isInside(sql, path, "sessions.projectPath"),
          isInside(sql, path, "sessions.workspacePath"),
        ]),
      )
    case "sessions":
      return sql`sessions.sequence IN (
        SELECT below.sequence FROM sessions AS top CROSS JOIN sessions AS below
        WHERE ${sql.in("top.sessionId", scope.ids)} AND below.lineage BETWEEN top.lineage AND top.lineage || '~')`
  }
}

/** The same for a table that has a `sessionId` column. */
export const sessionWithinScope = (sql: SqlClient, scope: Scope, table: string): Fragment =>
  scope.kind === "all"
    ? sql`1`
    : sql`EXISTS (SELECT 1 FROM sessions WHERE sessions.sessionId = ${sql(table)}.sessionId AND ${withinScope(sql, scope)})`
