import { once } from "node:events"
import { join } from "node:path"
import { Worker } from "node:worker_threads"
import type { Database } from "better-sqlite3"
import * as Effect from "effect/Effect"
import type { SessionId } from "../domain/ids.ts"
import type { Refusal } from "../domain/refusal.ts"
import { explainFault } from "./storage-faults.ts"

/** How much free text a session has in the log. */
export const textBytesOf = (db: Database, sessionId: SessionId): number =>
  Number(
    db
      .prepare("SELECT total(octet_length(body)) FROM events CROSS JOIN texts USING (sequence) WHERE sessionId = ?")
      .pluck()
      .get(sessionId),
  )

/** The agents' own names for the conversations of erased sessions. They are structure, so they outlast the text. */
export const erasedContexts = (db: Database): ReadonlySet<string> =>
  new Set(
    db
      .prepare<[], string>(
        `SELECT data ->> 'contextId' FROM events AS saved INDEXED BY events_by_type
         WHERE type = 'session.context_saved' AND json_valid(data) AND EXISTS (
           SELECT 1 FROM events INDEXED BY events_erasures
           WHERE type = 'session.erased' AND sessionId = saved.sessionId AND sequence > saved.sequence)`,
      )
      .pluck()
      .all(),
  )

/** An item of one session that holds another's text. */
export interface Quotation {
  readonly sequence: number
  readonly sessionId: SessionId
  readonly createdOrder: number
  readonly fromSessionId: SessionId
  /** 1 for the transcript that `--from` gave a root session as it was made, and 0 for a report. */
  readonly isTranscript: number
}

/** Oldest first, those of erased sessions too. */
export const quotations = (db: Database): ReadonlyArray<Quotation> =>
  db
    .prepare<[], Quotation>(
      `SELECT sequence, sessionId, data ->> 'createdOrder' AS createdOrder, data ->> 'fromSessionId' AS fromSessionId,
         data ->> 'createdOrder' = 1 AND EXISTS (
           SELECT 1 FROM events INDEXED BY events_by_session
           WHERE sessionId = item.sessionId AND sequence < item.sequence AND type = 'session.created'
             AND timestamp = item.timestamp AND instr(data, '"ancestors":[]')) AS isTranscript
       FROM events AS item INDEXED BY events_quotations
       WHERE instr(data, '"fromSessionId":') AND json_valid(data) AND type IN ('report.received', 'item.imported')
       ORDER BY sequence`,
    )
    .all()

export interface PurgeRequest {
  readonly file: string
  readonly sessionIds: ReadonlyArray<SessionId>
}

export type PurgeAnswer =
  { readonly attachments: ReadonlyArray<string> } | { readonly code: string | undefined; readonly message: string }

/** The build makes it from purger-main.ts. */
const purgerFile = (): string => join(__dirname, "drover-purger.cjs")

/**
 * Deletes the text of erased sessions, rewrites the file, and gives the sums of the attachments that are still used.
 * Secure deletion is not enough: a page that SQLite has rebalanced keeps stale copies of rows, which only a vacuum removes.
 * Call it while the writer is held. Reads go on meanwhile.
 */
export const purgeTexts = (
  file: string,
  sessionIds: ReadonlyArray<SessionId>,
): Effect.Effect<ReadonlySet<string>, Refusal> =>
  Effect.tryPromise({
    try: async () => {
      const workerData: PurgeRequest = { file, sessionIds }
      const worker = new Worker(purgerFile(), { workerData })
      const [[message]] = await Promise.all([once(worker, "message"), once(worker, "exit")])
      const answer: PurgeAnswer = message
      if ("attachments" in answer) return new Set(answer.attachments)
      throw Object.assign(new Error(answer.message), { code: answer.code })
    },
    catch: (cause) => explainFault(file, cause),
  }).pipe(Effect.uninterruptible)
