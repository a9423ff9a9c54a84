import { truncateSync } from "node:fs"
import Sqlite, { type Database } from "better-sqlite3"
import { refusal } from "../../domain/refusal.ts"

const hasCode = (cause: unknown, pattern: RegExp): boolean =>
  cause instanceof Sqlite.SqliteError && pattern.test(cause.code)

/** The lock is an open transaction, so the operating system frees it however the process ends. */
export const lock = (file: string, waitMs: number): Database => {
  const db = new Sqlite(file, { timeout: waitMs })
  try {
    // Nothing is ever written, so the lock needs no journal and no free space.
    db.pragma("journal_mode = MEMORY")
    db.exec("BEGIN EXCLUSIVE")
    return db
  } catch (cause) {
    db.close()
    if (hasCode(cause, /^SQLITE_BUSY/)) throw refusal("host_running", "Another host is running in this home.")
    if (!hasCode(cause, /^SQLITE_(NOTADB|CORRUPT)/)) throw cause
    truncateSync(file)
    return lock(file, waitMs)
  }
}
