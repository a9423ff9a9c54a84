import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Event, EventOf, EventType, TextOf } from "../domain/events/index.ts"
import type { RequestId, SessionId } from "../domain/ids.ts"
import { COLUMNS, currentVersion, decodeValues, encodeJson, PROFILE_MARK, requireValid, type Values } from "./codec.ts"
import { LogDatabase } from "./database.ts"
import { type SessionEvents, sessionEventsIn } from "./session-events.ts"
import { Writer } from "./writer.ts"

export interface Scan {
  /** Reads only these types. By default it reads all. */
  readonly types?: ReadonlyArray<EventType> | undefined
  /** The types whose free text is read too. */
  readonly withTextOf: ReadonlyArray<EventType>
}

type Resolved = EventOf<"request.closed" | "request.decided">

export interface EventLogService extends SessionEvents {
  /** The last sequence that is on disk. */
  readonly head: () => number
  /** The sequence that the next event gets. Inside a transaction it counts those not yet committed. */
  readonly nextSequence: () => number
  /** Call it only inside `Writer.transact`. */
  readonly append: (events: ReadonlyArray<Event>) => void
  /** Hears each batch of events once it is on disk. */
  readonly onCommit: (listener: (events: ReadonlyArray<Event>) => void) => void
  readonly ofProfiles: () => ReadonlyArray<Event>
  /** Prepares to read the whole log, page by page. */
  readonly scan: (scan: Scan) => (after: number, limit: number) => ReadonlyArray<Event>
  /** The text stored under a sequence, unless it has been erased. */
  readonly text: <Type extends EventType>(textAt: number) => TextOf<Type> | undefined
  readonly hadRequest: (sessionId: SessionId, prefix: string) => boolean
  /** The event that resolved a request, with its text. */
  readonly resolutionOf: (sessionId: SessionId, requestId: RequestId) => Resolved | undefined
}

const listOf = (types: ReadonlyArray<EventType>): string => types.map((type) => `'${type}'`).join(", ")

const make = Effect.gen(function* () {
  const db = yield* LogDatabase
  const writer = yield* Writer
  const insertEvent = db.prepare(`INSERT INTO events (${COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`)
  const insertText = db.prepare("INSERT INTO texts (sequence, body) VALUES (?, ?)")
  const selectText = db.prepare<[number], string>("SELECT body FROM texts WHERE sequence = ?").pluck()
  const selectRequest = db.prepare<[string, string]>(
    `SELECT 1 FROM events INDEXED BY events_by_session
     WHERE sessionId = ? AND type IN ('request.opened', 'request.decided') AND instr(data ->> 'requestId', ?) = 1`,
  )

  const selectResolution = db
    .prepare<[string, string], Values>(
      `SELECT ${COLUMNS}, (SELECT body FROM texts WHERE texts.sequence = events.textAt) FROM events INDEXED BY events_by_session
       WHERE sessionId = ? AND type IN ('request.closed', 'request.decided') AND data ->> 'requestId' = ? ORDER BY sequence DESC LIMIT 1`,
    )
    .raw()

  const listeners: Array<(events: ReadonlyArray<Event>) => void> = []
  let head = Number(db.prepare("SELECT max(sequence) FROM events").pluck().get())
  let uncommitted: Array<Event> = []
  writer.join({
    committed: () => {
      const events = uncommitted
      uncommitted = []
      head += events.length
      if (events.length > 0) for (const listener of listeners) listener(events)
    },
    rolledBack: () => {
      uncommitted = []
    },
  })

  const appendOne = (event: Event): void => {
    const { sequence, timestamp, type, caller, profile, runId, textAt, data, text } = event
    const sessionId = profile === undefined ? event.sessionId : `${PROFILE_MARK}${profile}`
    if (event.type === "undecodable" || sequence !== head + uncommitted.length + 1) {
      throw new Error(`Event ${sequence} (${type}) cannot be appended here.`)
    }
    requireValid(event)
    const version = currentVersion(event.type)
    insertEvent.run(sequence, timestamp, type, version, caller, sessionId, runId, textAt, encodeJson(data))
    if (text !== undefined) insertText.run(sequence, encodeJson(text))
    uncommitted.push(event)
  }

  return EventLog.of({
    head: () => head,
    nextSequence: () => head + uncommitted.length + 1,
    append: (events) => events.forEach(appendOne),
    onCommit: (listener) => void listeners.push(listener),
    ...sessionEventsIn(db),
    ofProfiles: () =>
      db
        .prepare<[], Values>(
          `SELECT ${COLUMNS} FROM events INDEXED BY events_by_session WHERE sessionId GLOB '${PROFILE_MARK}*' ORDER BY sequence`,
        )
        .raw()
        .all()
        .map(decodeValues),
    scan: ({ types, withTextOf }) => {
      const select = db
        .prepare<[number, number], Values>(
          `SELECT ${COLUMNS}, CASE WHEN type IN (${listOf(withTextOf)})
             THEN (SELECT body FROM texts WHERE texts.sequence = events.textAt) END
           FROM events ${types ? `INDEXED BY events_by_type WHERE type IN (${listOf(types)}) AND` : "WHERE"} sequence > ?
           ORDER BY sequence LIMIT ?`,
        )
        .raw()
      return (after, limit) => select.all(after, limit).map(decodeValues)
    },
    text: (textAt) => {
      const body = selectText.get(textAt)
      return body === undefined ? undefined : JSON.parse(body)
    },
    resolutionOf: (sessionId, requestId) => {
      const values = selectResolution.get(sessionId, requestId)
      const event = values && decodeValues(values)
      return event?.type === "request.closed" || event?.type === "request.decided" ? event : undefined
    },
    hadRequest: (sessionId, prefix) => selectRequest.get(sessionId, prefix) !== undefined,
  })
})

export class EventLog extends Context.Tag("EventLog")<EventLog, EventLogService>() {
  static readonly layer: Layer.Layer<EventLog, never, LogDatabase | Writer> = Layer.effect(EventLog, make)
}
