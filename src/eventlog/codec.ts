import * as Either from "effect/Either"
import { ArrayFormatter } from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { type Event, type EventType, eventDeclarations, type NewEvent } from "../domain/events/index.ts"
import type { RunId, SessionId } from "../domain/ids.ts"

/** A row of `events`, with its text where the query joined it. */
export interface EventRow {
  readonly sequence: number
  readonly timestamp: number
  readonly type: string
  readonly version: number
  readonly caller: string
  /** A session's id, or a profile's name after `PROFILE_MARK`. */
  readonly sessionId: string | null
  readonly runId: RunId | null
  readonly textAt: number | null
  readonly data: string
  readonly body?: string | null
}

/** A profile's events are filed in the session column, under this mark and its name, so that even a damaged one has an owner. */
export const PROFILE_MARK = "@"

type Data = Record<string, unknown>

/** For each type, step N takes its data from version N + 1 to N + 2. Adding a step raises the version. */
export type Upcasters = { readonly [Type in EventType]?: ReadonlyArray<(data: Data) => Data> }

const upcasters: Upcasters = {}

export const currentVersion = (type: EventType, steps: Upcasters = upcasters): number => (steps[type]?.length ?? 0) + 1

const validators = new Map<Schema.Schema.All, (value: unknown) => boolean>()

const schemaOf = (type: EventType, part: "data" | "text"): Schema.Schema<unknown> =>
  eventDeclarations[type][part] as Schema.Schema<unknown>

const isValid = (schema: Schema.Schema<unknown>, value: unknown): boolean => {
  const validator = validators.get(schema) ?? Schema.is(schema)
  validators.set(schema, validator)
  return validator(value)
}

/** Throws at an event that breaks its declaration. Stored, it would quarantine its session. The error quotes no value. */
export const requireValid = (event: NewEvent): void => {
  for (const part of event.text === undefined ? (["data"] as const) : (["data", "text"] as const)) {
    const schema = schemaOf(event.type, part)
    if (isValid(schema, event[part])) continue
    const error = Either.getOrThrow(Either.flip(Schema.validateEither(schema)(event[part])))
    const path = ArrayFormatter.formatErrorSync(error)[0]?.path ?? []
    throw new Error(`An event ${event.type} cannot be appended: its ${[part, ...path].join(".")} is not valid.`)
  }
}

/** Damaged text reads as erased text, since the event's structure is all that the state depends on. */
const decodeText = (body: string): unknown => Either.getOrUndefined(Either.try(() => JSON.parse(body)))

/** Reads a stored event in today's shape. One that cannot be read comes back as `undecodable`. */
export const decodeEvent = (row: EventRow, steps: Upcasters = upcasters): Event => {
  const { sequence, timestamp, caller, version } = row
  const profile = row.sessionId?.startsWith(PROFILE_MARK) ? row.sessionId.slice(PROFILE_MARK.length) : undefined
  const sessionId = profile === undefined ? ((row.sessionId ?? undefined) as SessionId | undefined) : undefined
  const type = row.type as EventType
  try {
    if (Object.hasOwn(eventDeclarations, type) && version <= currentVersion(type, steps)) {
      let data: Data = JSON.parse(row.data)
      for (const upcast of steps[type]?.slice(version - 1) ?? []) data = upcast(data)
      if (isValid(schemaOf(type, "data"), data)) {
        const text = row.body ? decodeText(row.body) : undefined
        const runId = row.runId ?? undefined
        const textAt = row.textAt ?? undefined
        return { sequence, timestamp, caller, sessionId, profile, runId, type, data, text, textAt } as Event
      }
    }
  } catch {}
  return { sequence, timestamp, caller, sessionId, profile, type: "undecodable", data: {} }
}

const wellFormed = (_key: string, value: unknown): unknown => (typeof value === "string" ? value.toWellFormed() : value)

/** Lone surrogates are replaced on the way in, so that nothing which reads the log meets one. */
export const encodeJson = (value: unknown): string => {
  const json = JSON.stringify(value)
  // JSON.stringify escapes only the surrogates that stand alone.
  return json.includes("\\ud") ? JSON.stringify(value, wellFormed) : json
}

export const COLUMNS = "sequence, timestamp, type, version, caller, sessionId, runId, textAt, data"

/** A row of `COLUMNS`, and its text where the query adds that. */
export type Values = [
  number,
  number,
  string,
  number,
  string,
  string | null,
  RunId | null,
  number | null,
  string,
  string?,
]

/** The driver builds arrays twice as fast as objects, which a rebuild feels. */
export const decodeValues = (values: Values): Event => {
  const [sequence, timestamp, type, version, caller, sessionId, runId, textAt, data, body] = values
  const row: EventRow = { sequence, timestamp, type, version, caller, sessionId, runId, textAt, data, body }
  return decodeEvent(row)
}
