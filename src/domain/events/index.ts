import { delegationEvents } from "./delegations.ts"
import { exportEvents } from "./exports.ts"
import { hostEvents } from "./host.ts"
import { inputEvents } from "./inputs.ts"
import { itemEvents } from "./items.ts"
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

export type NewEvent = {
  [T in EventType]: {
    readonly type: T
    readonly runId?: string | undefined
    readonly data: DataOf<T>
    /** Absent when it was not asked for, is stored with an earlier event, or has been erased. */
    readonly text?: TextOf<T> | undefined
    /** The sequence under which the text is stored, so that no event repeats another's. */
    readonly textAt?: number | undefined
  }
}[EventType]

/** Stands in for a stored event that this version cannot read. It is never appended. */
interface Undecodable {
  readonly type: "undecodable"
  readonly runId?: undefined
  readonly data: Record<never, never>
  readonly text?: undefined
  readonly textAt?: undefined
}

export type Event = (NewEvent | Undecodable) & {
  readonly sequence: number
  readonly timestamp: number
  readonly caller: string
  /** An event belongs to a session, to a profile, or to the host. */
  readonly sessionId?: string | undefined
  readonly profile?: string | undefined
}

export type EventOf<T extends EventType> = Extract<Event, { readonly type: T }>
