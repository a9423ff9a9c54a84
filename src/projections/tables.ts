import type { Database } from "better-sqlite3"
import type { Apply, Projection } from "./projection.ts"

const TABLE_PREFIX = "projected_"
const ROWS_PER_DELETE = 100

/** One generation of a projection. */
export interface Table {
  readonly projection: Projection
  readonly name: string
  readonly apply: Apply
}

const open = (db: Database, projection: Projection, name: string): Table => ({
  projection,
  name,
  apply: projection.apply(db, name),
})

const storedTables = (db: Database): ReadonlyArray<string> =>
  db
    .prepare<[], string>(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB '${TABLE_PREFIX}*'`)
    .pluck()
    .all()

/** The tables that are whole and of today's version. The others are struck off, since nothing will keep them current. */
export const openCurrentTables = (db: Database, projections: ReadonlyArray<Projection>): ReadonlyArray<Table> => {
  db.exec(
    "CREATE TABLE IF NOT EXISTS projections (name TEXT PRIMARY KEY, version INTEGER NOT NULL, tableName TEXT NOT NULL)",
  )
  const present = new Set(db.prepare<[], string>("SELECT name FROM sqlite_schema").pluck().all())
  const registered = db
    .prepare<[], { name: string; version: number; tableName: string }>("SELECT * FROM projections")
    .all()
  return registered.flatMap(({ name, version, tableName }) => {
    const projection = projections.find((known) => known.name === name && known.version === version)
    if (projection !== undefined && present.has(name) && present.has(tableName)) return open(db, projection, tableName)
    db.prepare("DELETE FROM projections WHERE name = ?").run(name)
    db.exec(`DROP VIEW IF EXISTS "${name}"`)
    return []
  })
}

export const createTable = (db: Database, projection: Projection): Table => {
  const taken = storedTables(db)
  const nameOf = (generation: number): string => `${TABLE_PREFIX}${projection.name}_${generation}`
  let generation = 1
  while (taken.includes(nameOf(generation))) generation += 1
  db.exec(projection.schema(nameOf(generation)))
  return open(db, projection, nameOf(generation))
}

/** Makes a table the one that queries read. */
export const publishTable = (db: Database, { projection, name }: Table): void => {
  db.exec(`DROP VIEW IF EXISTS ${projection.name}; CREATE VIEW ${projection.name} AS SELECT * FROM ${name}`)
  db.prepare("INSERT OR REPLACE INTO projections VALUES (?, ?, ?)").run(projection.name, projection.version, name)
}

/** Tables that were replaced, or that a crash left half built. */
export const abandonedTables = (db: Database): ReadonlyArray<string> => {
  const published = db.prepare<[], string>("SELECT tableName FROM projections").pluck().all()
  return storedTables(db).filter((name) => !published.includes(name))
}

/** Removes a table a little at a time, since dropping a large one would stall the writer. True once it is gone. */
export const erodeTable = (db: Database, name: string): boolean => {
  const isEmpty = db.prepare(`DELETE FROM ${name} LIMIT ${ROWS_PER_DELETE}`).run().changes < ROWS_PER_DELETE
  if (isEmpty) db.exec(`DROP TABLE ${name}`)
  return isEmpty
}
