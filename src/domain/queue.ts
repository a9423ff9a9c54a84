import type { Event, EventOf } from "./events/index.ts"
import { queueGrowth } from "./events/traits.ts"
import type { DelegationId, InputId, RunId } from "./ids.ts"
import { type Input, inputOf } from "./input.ts"
import type { HeldReason, PauseReason, ReturnedSteer } from "./values.ts"

export interface FollowUp extends Input {
  readonly runId: RunId
  readonly queuedAtMs: number
  readonly returnedSteer?: ReturnedSteer | undefined
  readonly wakeOf?: DelegationId | undefined
  readonly heldReason?: HeldReason | undefined
}

export interface Queue {
  readonly entries: ReadonlyArray<FollowUp>
  readonly pausedFor?: PauseReason | undefined
  readonly revision: number
}

export const emptyQueue: Queue = { entries: [], revision: 0 }

const followUpOf = (event: EventOf<"input.queued" | "input.returned">): FollowUp => ({
  ...inputOf(event),
  runId: event.runId,
  queuedAtMs: event.timestamp,
})

const changesOf = ({ entries }: Queue, event: Event): Partial<Queue> => {
  const amend = (inputId: InputId, changes: Partial<FollowUp>): Partial<Queue> => ({
    entries: entries.map((entry) => (entry.inputId === inputId ? { ...entry, ...changes } : entry)),
  })
  switch (event.type) {
    case "input.queued":
      return { entries: [...entries, { ...followUpOf(event), wakeOf: event.data.wakeOf }] }
    case "input.returned":
      return { entries: [{ ...followUpOf(event), returnedSteer: event.data.returnedSteer }, ...entries] }
    case "input.withdrawn":
    case "input.promoted":
    case "run.started":
      return { entries: entries.filter((entry) => entry.inputId !== event.data.inputId) }
    case "input.edited":
      return amend(event.data.inputId, { ...inputOf(event), wakeOf: undefined })
    case "input.held":
      return amend(event.data.inputId, { heldReason: event.data.reason })
    case "input.released":
      return amend(event.data.inputId, {
        heldReason: undefined,
        ...(event.data.adopted && { authors: undefined, cap: undefined }),
      })
    case "queue.reordered": {
      const byId = new Map(entries.map((entry) => [entry.inputId, entry]))
      return { entries: event.data.followUpIds.flatMap((id) => byId.get(id) ?? []) }
    }
    case "queue.paused":
      return { pausedFor: event.data.reason }
    case "queue.resumed":
      return { pausedFor: undefined }
    default:
      return {}
  }
}

export const evolveQueue = (queue: Queue, event: Event): Queue =>
  queueGrowth(event) === undefined ? queue : { ...queue, ...changesOf(queue, event), revision: queue.revision + 1 }
