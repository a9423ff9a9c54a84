import type { DataOf, EventType } from "./index.ts"

// What the host's folds and a screen's both know of events. It loads no schema, so that a browser can have it.

/** The part of an event that is the same in the log and in a watch. */
type Fact =
  | { [Type in EventType]: { readonly type: Type; readonly data: DataOf<Type> } }[EventType]
  | { readonly type: "undecodable" }

/** Events that tell what the agent said or did, and leave the session's state as it was. */
export const isAgentOutput = (type: string): boolean =>
  type === "output.text" ||
  type === "tool.started" ||
  type === "tool.completed" ||
  type === "usage.updated" ||
  type === "request.decided"

/** Jobs come and go with no one's doing, so they do not count as a use of the session. */
export const changesRevision = (type: string): boolean => !isAgentOutput(type) && !type.startsWith("jobs.")

/** By how much an event changes the queue's length. It is undefined where the queue's revision stays. */
export const queueGrowth = (event: Fact): -1 | 0 | 1 | undefined => {
  switch (event.type) {
    case "input.queued":
    case "input.returned":
      return 1
    case "input.withdrawn":
    case "input.promoted":
      return -1
    case "run.started":
      return event.data.fromQueue ? -1 : undefined
    case "input.edited":
    case "input.held":
    case "input.released":
    case "queue.paused":
    case "queue.resumed":
    case "queue.reordered":
      return 0
    default:
      return undefined
  }
}

export const jobCountAfter = (count: number | undefined, event: Fact): number | undefined => {
  if (event.type === "jobs.running") return event.data.count
  return event.type === "jobs.ended" ? undefined : count
}
