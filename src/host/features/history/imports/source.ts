import type { ItemId } from "../../../../domain/ids.ts"
import type { Skipped } from "../../../../domain/operations/portability.ts"
import type { Item } from "../../../../domain/operations/views.ts"
import type { Variables } from "../../../../domain/values.ts"

/** An item as a source gives it. The importer numbers it, and keeps it within the limits. */
export type SourceItem = Omit<Item, "nodeId" | "createdOrder" | "role"> & {
  readonly nodeId?: ItemId | undefined
  /** For a source that can delete items: a position that stays the same when earlier ones go. */
  readonly leastPosition?: number | undefined
}

/** One conversation in an agent's own history. */
export interface Conversation {
  /** The file that it is in, for reporting. */
  readonly file: string
  /** The user named a file that holds this conversation alone, rather than a folder or a database. */
  readonly isNamed?: boolean
  /** The id by which the agent's runner resumes it. */
  readonly contextId: string
  readonly directory: string
  readonly title?: string | undefined
  readonly createdAtMs: number
  /**
   * In batches of any size. Reading a history again after it has grown must give the same items and then more,
   * because a second import goes on from a count. So an item that may still change is held back.
   */
  readonly items: AsyncIterable<ReadonlyArray<SourceItem>>
}

export interface HistoryRequest {
  /** A file or a folder. Without one, the agent's own place, as `variables` say. */
  readonly path: string | undefined
  readonly variables: Variables
  readonly skip: (skipped: Skipped) => void
}

/** Reads an agent's history, oldest first, and never changes it. It throws a refusal if there is none to read. */
export type HistoryReader = (request: HistoryRequest) => AsyncIterable<Conversation>
