import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { host } from "../domain/authority.ts"
import type { ResyncReason } from "../domain/operations/views.ts"
import { VERSION } from "../domain/protocol.ts"
import type { Refusal } from "../domain/refusal.ts"
import type { Cursor } from "../domain/values.ts"
import { LogDatabase } from "./database.ts"
import { EventLog } from "./event-log.ts"
import { Writer } from "./writer.ts"

export interface LineageService {
  readonly hostInstanceId: string
  /** The cursor of a sequence names the host instance that appended it. */
  readonly cursorAt: (sequence: number) => Cursor
  /** Why a cursor cannot be resumed from, if it cannot. */
  readonly staleness: (cursor: Cursor) => ResyncReason | undefined
}

/** The sequences that one instance appended, from `first` up to but not including `next`. */
interface Tenure {
  readonly hostInstanceId: string
  readonly first: number
  readonly next: number
}

const TENURES = `SELECT data ->> 'hostInstanceId' AS hostInstanceId, sequence AS first,
    coalesce((SELECT min(sequence) FROM events WHERE type = 'host.started' AND sequence > started.sequence), 9e15) AS next
  FROM events AS started WHERE type = 'host.started' AND json_valid(data)`

/** An instance id is the log's own id, a dot, and a random part. */
const logIdOf = (hostInstanceId: string): string => hostInstanceId.replace(/\..*/s, "")

const make = Effect.fnUntraced(function* (
  randomId: string,
): Effect.fn.Return<LineageService, Refusal, LogDatabase | Writer | EventLog> {
  const db = yield* LogDatabase
  const writer = yield* Writer
  const log = yield* EventLog
  const selectAt = db.prepare<[number], Tenure>(`${TENURES} AND sequence <= ? ORDER BY sequence DESC LIMIT 1`)
  const selectNamed = db.prepare<[string], Tenure>(`${TENURES} AND hostInstanceId = ? ORDER BY sequence DESC LIMIT 1`)

  const logId = logIdOf(selectAt.get(log.head())?.hostInstanceId ?? randomId)
  const hostInstanceId = `${logId}.${randomId.slice(-8)}`
  const timestamp = yield* Clock.currentTimeMillis
  const own = yield* writer.transact((): Tenure => {
    const sequence = log.nextSequence()
    const data = { hostInstanceId, version: VERSION }
    log.append([{ type: "host.started", data, sequence, timestamp, caller: host.id }])
    return { hostInstanceId, first: sequence, next: Number.POSITIVE_INFINITY }
  })

  // A replay asks for sequences in order, so the last answer is nearly always the next one too.
  let recent = own
  const tenureAt = (sequence: number): Tenure => {
    if (sequence >= own.first) return own
    if (sequence < recent.first || sequence >= recent.next) recent = selectAt.get(Math.max(sequence, 1)) ?? own
    return recent
  }

  return {
    hostInstanceId,
    cursorAt: (sequence) => ({ hostInstanceId: tenureAt(sequence).hostInstanceId, sequence }),
    staleness: (cursor) => {
      if (logIdOf(cursor.hostInstanceId) !== logId) return "unknown-host"
      // An instance of this log that the log does not list began after the backup that was restored.
      const tenure = selectNamed.get(cursor.hostInstanceId)
      const reached = tenure !== undefined && cursor.sequence < tenure.next && cursor.sequence <= log.head()
      return reached ? undefined : "cursor-ahead"
    },
  }
})

/** Which host instance appended which events. Building it appends this instance's `host.started`. */
export class Lineage extends Context.Tag("Lineage")<Lineage, LineageService>() {
  static readonly layer = (randomId: string): Layer.Layer<Lineage, Refusal, LogDatabase | Writer | EventLog> =>
    Layer.effect(Lineage, make(randomId))
}
