import { type Caller, can, isOwner } from "../../../domain/authority.ts"
import { type EventType, eventDeclarations } from "../../../domain/events/index.ts"
import { isAgentOutput } from "../../../domain/events/traits.ts"

const allTypes = Object.keys(eventDeclarations) as ReadonlyArray<EventType>

const isOwnersAlone = (type: string): boolean => type.startsWith("profile.") || type === "session.environment_changed"

/** The event types that a caller may watch. It is undefined where all are allowed. */
export const visibleTypes = (caller: Caller): ReadonlyArray<EventType> | undefined =>
  isOwner(caller)
    ? undefined
    : allTypes.filter((type) => !isOwnersAlone(type) && (can(caller, "sessions:read") || !isAgentOutput(type)))

/** These carry an input's text before it is part of the transcript. */
const queueBodies: ReadonlyArray<string> = [
  "input.accepted",
  "input.queued",
  "input.edited",
  "input.returned",
  "input.steered",
  "input.replacing",
]

/** How much of an event's free text a caller may see. */
export const textVisibility = (caller: Caller, type: string): "all" | "title" | "none" => {
  if (isOwner(caller)) return "all"
  if (type === "session.created" || type === "session.renamed") return "title"
  return can(caller, "sessions:read") && (can(caller, "sessions:queue") || !queueBodies.includes(type)) ? "all" : "none"
}
