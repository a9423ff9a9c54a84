import { isDeepStrictEqual } from "node:util"
import type { Database } from "better-sqlite3"
import type { Difference } from "../domain/operations/administration.ts"
import type { Projection } from "./projection.ts"

const ROWS_PER_STEP = 200

interface Table {
  readonly name: string
  readonly projection: Pick<Projection, "name" | "key">
}

type Row = Record<string, unknown>

/** Walks `from` by key, a step at a time, and looks each row up in `other`. A step returns true at the end. */
const walk = (
  db: Database,
  from: Table,
  other: Table,
  visit: (row: Row, twin: Row | undefined) => void,
): (() => boolean) => {
  const { key } = from.projection
  const columns = key.join(", ")
  const marks = key.map(() => "?").join(", ")
  const order = `ORDER BY ${columns} LIMIT ${ROWS_PER_STEP}`
  const selectFirst = db.prepare<[], Row>(`SELECT * FROM ${from.name} ${order}`)
  const selectNext = db.prepare<unknown[], Row>(`SELECT * FROM ${from.name} WHERE (${columns}) > (${marks}) ${order}`)
  const selectTwin = db.prepare<unknown[], Row>(`SELECT * FROM ${other.name} WHERE (${columns}) = (${marks})`)
  const keyOf = (row: Row): Array<unknown> => key.map((column) => row[column])
  let last: Row | undefined
  return () => {
    const rows = last === undefined ? selectFirst.all() : selectNext.all(...keyOf(last))
    for (const row of rows) visit(row, selectTwin.get(...keyOf(row)))
    last = rows.at(-1)
    return rows.length < ROWS_PER_STEP
  }
}

/** The steps that compare a live table with its rebuilt twin. Both must follow the log meanwhile. */
export const comparison = (
  db: Database,
  live: Table,
  rebuilt: Table,
  found: (difference: Difference) => void,
): ReadonlyArray<() => boolean> => {
  const { name: projection, key } = live.projection
  const addDifference = (row: Row, problem: string): void => {
    const names = [...new Set([...key, "sessionId"])].filter((column) => column in row)
    found({ projection, row: names.map((column) => `${column}=${row[column]}`).join(" "), problem })
  }
  return [
    walk(db, live, rebuilt, (row, twin) => {
      if (twin === undefined) return addDifference(row, "is not in the log")
      const columns = Object.keys(twin).filter((column) => !isDeepStrictEqual(row[column], twin[column]))
      if (columns.length > 0) addDifference(row, `differs in ${columns.join(", ")}`)
    }),
    walk(db, rebuilt, live, (row, twin) => twin ?? addDifference(row, "is missing")),
  ]
}
