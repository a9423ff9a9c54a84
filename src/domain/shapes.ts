import type { DataOf, EventType, TextOf } from "./events/index.ts"
import type { EventRecord } from "./operations/views.ts"

// The one way from the package's public types to the schemas. Users have no Effect, so the build replaces this file's
// declarations with plain ones, which it spells out from the schemas.

export type { CallerEnvironment } from "./operations/control.ts"
export type { InputOf, OutcomeOf } from "./operations/index.ts"
export type { Delta, FollowUpView, Item, ProcessView, QueueView, StatusView, WaitSnapshot } from "./operations/views.ts"
export type { RefusalCode, RefusalKind } from "./refusal.ts"
export type { Cursor, Usage } from "./values.ts"

type EventHead = Omit<EventRecord, "type" | "data">

/** An event as a watch gives it. Its free text is absent once it is erased, and for a caller that may not read it. */
export type LogEvent =
  | {
      [Type in EventType]: EventHead & { readonly type: Type; readonly data: DataOf<Type> & Partial<TextOf<Type>> }
    }[EventType]
  | (EventHead & { readonly type: "undecodable"; readonly data: Record<never, never> })
