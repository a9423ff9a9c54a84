import type { RunId, SessionId } from "../ids.ts"
import { delegationEvents } from "./delegations.ts"
import { exportEvents } from "./exports.ts"
import { hostEvents } from "./host.ts"
import { inputEvents } from "./inputs.ts"
import { itemEvents } from "./items.ts"
import { jobEvents } from "./jobs.ts"
import { profileEvents } from "./profiles.ts"
import { requestEvents } from "./requests.ts"
import { runEvents } from "./runs.ts"
import { sessionEvents } from "./sessions.ts"
import { workspaceEvents } from "./workspaces.ts"

/** Every event, declared once. */
export const eventDeclarations = {
  ...hostEvents,
  ...profileEvents,
  ...sessionEvents,
  ...inputEvents,
  ...runEvents,
  ...jobEvents,
  ...itemEvents,
  ...delegationEvents,
  ...workspaceEvents,
  ...exportEvents,
  ...requestEvents,
}

type Declarations = typeof eventDeclarations
export type EventType = keyof Declarations
export type DataOf<T extends EventType> = Declarations[T]["data"]["Type"]
export type TextOf<T extends EventType> = Declarations[T]["text"]["Type"]

/** The events that always belong to a run, be it one that is yet to start. */
type RunEventType =
  keyof typeof runEvents | Exclude<keyof typeof inputEvents, `queue.${string}`> | "request.opened" | "request.closed"

type RunOf<T extends EventType> = T extends RunEventType
  ? { readonly runId: RunId }
  : { readonly runId?: RunId | undefined }

/** An event belongs to the host, to a profile, or to a session. */
type OwnerOf<T extends EventType> = T extends keyof typeof hostEvents
  ? { readonly sessionId?: undefined; readonly profile?: undefined }
  : T extends keyof typeof profileEvents
    ? { readonly sessionId?: undefined; readonly profile: string }
    : { readonly sessionId: SessionId; readonly profile?: undefined }

type NewEvents = {
  [T in EventType]: RunOf<T> & {
    readonly type: T
    readonly data: DataOf<T>
    /** Absent when it was not asked for, is stored with an earlier event, or has been erased. */
    readonly text?: TextOf<T> | undefined
    /** The sequence under which the text is stored, so that no event repeats another's. */
    readonly textAt?: number | undefined
  }
}

export type NewEvent = NewEvents[EventType]
export type NewSessionEvent = NewEvents[Exclude<EventType, keyof typeof hostEvents | keyof typeof profileEvents>]

/** Stands in for a stored event that this version cannot read. It is never appended. */
interface Undecodable {
  readonly type: "undecodable"
  readonly runId?: undefined
  readonly data: Record<never, never>
  readonly text?: undefined
  readonly textAt?: undefined
  readonly sessionId?: SessionId | undefined
  readonly profile?: string | undefined
}

export type Event = ({ [T in EventType]: NewEvents[T] & OwnerOf<T> }[EventType] | Undecodable) & {
  readonly sequence: number
  readonly timestamp: number
  readonly caller: string
}

export type EventOf<T extends EventType> = Extract<Event, { readonly type: T }>
