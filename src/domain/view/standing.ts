import { queueGrowth } from "../events/traits.ts"
import type { LogEvent, QueueView, StatusView, Usage } from "../shapes.ts"
import { addUsage } from "../usage.ts"

// How an event changes the parts that a row of the board and a whole session have in common.

/** Whether the active run's input has reached its agent. */
export type Phase = "idle" | "starting" | "running"

export const phaseOf = (isActive: boolean, undelivered: boolean | undefined): Phase => {
  if (!isActive) return "idle"
  return undelivered ? "starting" : "running"
}

export const phaseAfter = (phase: Phase, event: LogEvent): Phase => {
  const { type } = event
  if (type === "run.started") return "starting"
  if (type === "input.delivered" && phase === "starting") return "running"
  return outcomeOf(event) || type === "undecodable" ? "idle" : phase
}

export const activityOf = (phase: Phase, pendingRequests: number): StatusView["state"] =>
  phase !== "idle" && pendingRequests > 0 ? "needs_input" : phase

export const outcomeOf = ({ type }: LogEvent): "completed" | "failed" | "cancelled" | undefined => {
  if (type === "run.completed") return "completed"
  if (type === "run.failed") return "failed"
  return type === "run.cancelled" ? "cancelled" : undefined
}

export const queueAfter = (queue: QueueView, event: LogEvent): QueueView => {
  const growth = queueGrowth(event)
  if (growth === undefined) return queue
  const next = { ...queue, pending: queue.pending + growth, revision: queue.revision + 1 }
  if (event.type === "queue.paused") return { ...next, state: "paused", reason: event.data.reason }
  return event.type === "queue.resumed" ? { ...next, state: "running", reason: undefined } : next
}

export const totalWith = (total: Usage, used: Usage): Usage & { readonly kind: "total" } => ({
  kind: "total",
  ...addUsage(total, used),
})
