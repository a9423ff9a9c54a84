import Sqlite, { type Database } from "better-sqlite3"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { MiB } from "../domain/limits.ts"
import type { Refusal } from "../domain/refusal.ts"
import { checkFormat, migrate } from "./format.ts"
import { explainFault } from "./storage-faults.ts"

const WAL_KEPT_BYTES = 16 * MiB

/** Another process writing the log is a fault, and waiting for it would stall every session. */
const BUSY_TIMEOUT_MS = 250

const configure = (db: Database): void => {
  // This takes effect only before the first table exists.
  if (checkFormat(db) === 0) db.pragma("auto_vacuum = INCREMENTAL")
  db.pragma("journal_mode = WAL")
  // Under WAL the driver defaults to NORMAL, which can lose the last commits in a power cut.
  db.pragma("synchronous = FULL")
  db.pragma("fullfsync = ON")
  db.pragma("secure_delete = ON")
  db.pragma(`journal_size_limit = ${WAL_KEPT_BYTES}`)
  migrate(db)
}

export const openLog = (file: string): Database => {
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
