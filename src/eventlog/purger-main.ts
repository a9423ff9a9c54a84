import { parentPort, workerData } from "node:worker_threads"
import Sqlite, { type Database } from "better-sqlite3"
import type { SessionId } from "../domain/ids.ts"
import { using } from "./backup.ts"
import type { PurgeAnswer, PurgeRequest } from "./erasure.ts"

// The thread that rewrites the log, so that the host goes on answering reads.

/** Long enough for any one query to finish with the write-ahead log. */
const READER_WAIT_MS = 10_000

const ERASE = `DELETE FROM texts WHERE sequence IN (SELECT sequence FROM events WHERE sessionId = @id
  AND sequence < (SELECT max(sequence) FROM events WHERE sessionId = @id AND +type = 'session.erased'))`

const USED_ATTACHMENTS = `SELECT DISTINCT value ->> 'sha256' FROM texts, json_each(body, '$.attachments')
  WHERE instr(body, '"attachments":[')`

const purge = (db: Database, sessionIds: ReadonlyArray<SessionId>): PurgeAnswer => {
  db.pragma("synchronous = FULL")
  db.pragma("fullfsync = ON")
  db.pragma("secure_delete = ON")
  const erase = db.prepare(ERASE)
  for (const id of sessionIds) erase.run({ id })
  db.exec("VACUUM")
  const isBusy = db.pragma("wal_checkpoint(TRUNCATE)", { simple: true }) !== 0
  if (isBusy) return { code: "SQLITE_BUSY", message: "another program is reading it" }
  return { attachments: db.prepare<[], string>(USED_ATTACHMENTS).pluck().all() }
}

const answer = ({ file, sessionIds }: PurgeRequest): PurgeAnswer => {
  try {
    return using(new Sqlite(file, { timeout: READER_WAIT_MS }), (db) => purge(db, sessionIds))
  } catch (cause) {
    // An error loses its code on the way to another thread.
    const { code, message } = cause as NodeJS.ErrnoException
    return { code, message }
  }
}

parentPort?.postMessage(answer(workerData))
