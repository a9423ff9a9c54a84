import { once } from "node:events"
import { Worker } from "node:worker_threads"
import type { Database } from "better-sqlite3"
import * as Effect from "effect/Effect"
import type { Refusal } from "../domain/refusal.ts"
import { explainFault } from "./storage-faults.ts"

/** Long enough for any one query to finish with the write-ahead log. */
const CHECKPOINT_WAIT_MS = 10_000

/** How much free text a session has in the log. */
export const textBytesOf = (db: Database, sessionId: string): number =>
  Number(
    db
      .prepare("SELECT total(octet_length(body)) FROM events CROSS JOIN texts USING (sequence) WHERE sessionId = ?")
      .pluck()
      .get(sessionId),
  )

// It runs on a thread of its own, from source, so that it needs no file in the build.
const PURGE = `
  const { parentPort, workerData: { driver, file, sessionIds } } = require("node:worker_threads")
  const db = new (require(driver))(file, { timeout: ${CHECKPOINT_WAIT_MS} })
  try {
    db.pragma("synchronous = FULL")
    db.pragma("fullfsync = ON")
    db.pragma("secure_delete = ON")
    const erase = db.prepare(\`DELETE FROM texts WHERE sequence IN (SELECT sequence FROM events WHERE sessionId = @id
      AND sequence < (SELECT max(sequence) FROM events WHERE sessionId = @id AND +type = 'session.erased'))\`)
    for (const id of sessionIds) erase.run({ id })
    db.exec("VACUUM")
    if (db.pragma("wal_checkpoint(TRUNCATE)")[0].busy) throw Object.assign(new Error("another program is reading it"), { code: "SQLITE_BUSY" })
    const sums = db.prepare(\`SELECT DISTINCT value ->> 'sha256' FROM texts, json_each(body, '$.attachments') WHERE instr(body, '"attachments":[')\`)
    parentPort.postMessage({ attachments: sums.pluck().all() })
  } catch ({ code, message }) {
    parentPort.postMessage({ code, message })
  } finally {
    db.close()
  }`

/**
 * Deletes the text of erased sessions, rewrites the file, and gives the sums of the attachments that are still used.
 * Secure deletion is not enough: a page that SQLite has rebalanced keeps stale copies of rows, which only a vacuum removes.
 * Call it while the writer is held. Reads go on meanwhile.
 */
export const purgeTexts = (
  file: string,
  sessionIds: ReadonlyArray<string>,
): Effect.Effect<ReadonlySet<string>, Refusal> =>
  Effect.tryPromise({
    try: async () => {
      const worker = new Worker(PURGE, {
        eval: true,
        workerData: { driver: require.resolve("better-sqlite3"), file, sessionIds },
      })
      const [[{ attachments, code, message }]] = await Promise.all([once(worker, "message"), once(worker, "exit")])
      if (attachments === undefined) throw Object.assign(new Error(message), { code })
      return new Set<string>(attachments)
    },
    catch: (cause) => explainFault(file, cause),
  }).pipe(Effect.uninterruptible)
