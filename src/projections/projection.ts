import type { Database } from "better-sqlite3"
import type { Event, EventType } from "../domain/events/index.ts"

export type Apply = (events: ReadonlyArray<Event>) => void

/**
 * One table derived from the log. Queries read it through a view called `name`,
 * so that a rebuilt table can take its place in one step.
 */
export interface Projection {
  readonly name: string
  /** Raise it whenever `schema` or `apply` changes. The next host then rebuilds the table. */
  readonly version: number
  readonly schema: (table: string) => string
  /** The primary key's columns. */
  readonly key: ReadonlyArray<string>
  /** The types whose free text `apply` reads. */
  readonly withTextOf?: ReadonlyArray<EventType>
  /** Set on a projection that the host cannot serve without: the only types that it reads. */
  readonly essentialTypes?: ReadonlyArray<EventType>
  /** The code that writes the table, live and in a rebuild alike. It reads only the events and that table. */
  readonly apply: (db: Database, table: string) => Apply
}
