import { SqlClient } from "@effect/sql/SqlClient"
import type { Fragment } from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import type { SessionId } from "../domain/ids.ts"
import { KiB } from "../domain/limits.ts"
import type { EventRow } from "./codec.ts"
import { Prepare, type Read } from "./reader.ts"

export const REPLAY_PAGE_EVENTS = 256

/** Longer text is left out of a page and read one event at a time, so that a page stays small whatever it holds. */
const INLINE_TEXT_BYTES = 1 * KiB

export interface ReplayRow extends EventRow {
  readonly textBytes: number | null
}

export interface ReplayFilter {
  readonly sessionIds?: ReadonlyArray<SessionId> | undefined
  readonly types?: ReadonlyArray<string> | undefined
  /** A further condition on the table `events`. */
  readonly also?: ((sql: SqlClient) => Fragment) | undefined
}

/** The next page of the events in `(after, through]`. */
export type Replay = (after: number, through: number) => ReadonlyArray<ReplayRow>

/** Prepares to read the events that pass a filter. */
export const prepareReplay = ({ sessionIds, types, also }: ReplayFilter): Read<Replay> =>
  Effect.zipWith(SqlClient, Prepare, (sql, prepare) => {
    const index = sessionIds ? "INDEXED BY events_by_session" : types ? "INDEXED BY events_by_type" : "NOT INDEXED"
    const conditions = [sessionIds && sql.in("sessionId", sessionIds), types && sql.in("type", types), also?.(sql)]
    const [filter, values] = sql`${sql.and(conditions.filter((condition) => condition !== undefined))}`.compile()
    const select = prepare<ReplayRow>(
      `SELECT page.*, octet_length(body) AS textBytes,
         CASE WHEN octet_length(body) <= ${INLINE_TEXT_BYTES} THEN iif(json_valid(body), body, '{}') END AS body
       FROM (
         SELECT * FROM events ${index} WHERE sequence > ? AND sequence <= ? AND ${filter}
         ORDER BY sequence LIMIT ${REPLAY_PAGE_EVENTS}
       ) AS page LEFT JOIN texts ON texts.sequence = page.textAt
       ORDER BY page.sequence`,
    )
    return (after, through) => select.all(after, through, ...values)
  })

/** Whether an event after a position, which this filter lets through, belongs to a session that has been erased since. */
export const hasErasureAfter = ({ sessionIds, types, also }: ReplayFilter, after: number): Read<boolean> =>
  Effect.flatMap(SqlClient, (sql) => {
    const conditions = [
      sessionIds && sql.in("sessionId", sessionIds),
      types && sql`+type IN ${sql.in(types)}`,
      also?.(sql),
    ]
    return sql`
      SELECT 1 FROM (SELECT sessionId AS erasedId, sequence AS erasedAt FROM events WHERE type = 'session.erased' AND sequence > ${after})
      WHERE EXISTS (SELECT 1 FROM events WHERE sessionId = erasedId AND sequence > ${after} AND sequence < erasedAt
        AND ${sql.and(conditions.filter((condition) => condition !== undefined))})
      LIMIT 1`
  }).pipe(Effect.map((rows) => rows.length > 0))
