import { accessSync, constants, existsSync, renameSync, rmSync, statSync } from "node:fs"
import Sqlite, { type Database } from "better-sqlite3"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { MiB } from "../domain/limits.ts"
import type { Refusal } from "../domain/refusal.ts"
import { checkFormat, migrate } from "./format.ts"
import { damagedLog, explainFault } from "./storage-faults.ts"

const WAL_KEPT_BYTES = 16 * MiB

/** Another process writing the log is a fault, and waiting for it would stall every session. */
const BUSY_TIMEOUT_MS = 250

const configure = (db: Database): void => {
  checkFormat(db)
  db.pragma("journal_mode = WAL")
  // Under WAL the driver defaults to NORMAL, which can lose the last commits in a power cut.
  db.pragma("synchronous = FULL")
  db.pragma("fullfsync = ON")
  db.pragma("secure_delete = ON")
  db.pragma(`journal_size_limit = ${WAL_KEPT_BYTES}`)
  migrate(db)
}

const sizeOf = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.size

/** SQLite would take an emptied file for a new database, and delete the write-ahead log that holds the latest commits. */
export const requireNotTruncated = (file: string): void => {
  const size = sizeOf(file)
  if (size === 0) throw damagedLog(file, "it is empty")
  if (size === undefined && sizeOf(`${file}-wal`))
    throw damagedLog(`${file}-wal`, "the file that it belongs to is missing")
}

/** SQLite would open such a file read-only, and leave side files of the same mode that keep it so. */
export const requireWritable = (file: string): void => {
  for (const part of [file, `${file}-wal`, `${file}-shm`].filter(existsSync)) {
    try {
      accessSync(part, constants.W_OK)
    } catch (cause) {
      throw explainFault(part, cause)
    }
  }
}

/** A new log gets its name only once it is whole, so an empty one is always a damaged one. */
const create = (file: string): void => {
  const draft = `${file}.new`
  for (const suffix of ["", "-wal", "-shm", "-journal"]) rmSync(`${draft}${suffix}`, { force: true })
  const db = new Sqlite(draft)
  try {
    // This takes effect only before the first table exists.
    db.pragma("auto_vacuum = INCREMENTAL")
    migrate(db)
  } finally {
    db.close()
  }
  renameSync(draft, file)
}

export const openLog = (file: string): Database => {
  requireNotTruncated(file)
  requireWritable(file)
  if (sizeOf(file) === undefined) create(file)
  const db = new Sqlite(file, { timeout: BUSY_TIMEOUT_MS })
  try {
    configure(db)
    return db
  } catch (cause) {
    db.close()
    throw cause
  }
}

/**
 * The one connection that writes. It is synchronous, so no fiber can run inside a transaction,
 * and whatever is read through it between transactions is committed.
 */
export class LogDatabase extends Context.Tag("LogDatabase")<LogDatabase, Database>() {
  static readonly layer = (file: string): Layer.Layer<LogDatabase, Refusal> =>
    Layer.scoped(
      LogDatabase,
      Effect.acquireRelease(
        Effect.try({ try: () => openLog(file), catch: (cause) => explainFault(file, cause) }),
        (db) => Effect.sync(() => db.close()),
      ),
    )
}
