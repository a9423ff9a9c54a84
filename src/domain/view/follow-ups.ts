import type { FollowUpView, LogEvent } from "../shapes.ts"

type FollowUps = ReadonlyArray<FollowUpView>

const entryOf = ({
  data,
  runId,
  timestamp,
}: Extract<LogEvent, { type: "input.queued" | "input.returned" }>): FollowUps => {
  const { inputId: followUpId, text, attachments } = data
  const returnedSteer = "returnedSteer" in data ? data.returnedSteer : undefined
  return runId ? [{ followUpId, runId, position: 0, createdAt: timestamp, text, attachments, returnedSteer }] : []
}

const unnumberedAfter = (entries: FollowUps, event: LogEvent): FollowUps | undefined => {
  const amend = (id: string, changes: Partial<FollowUpView>): FollowUps =>
    entries.map((entry) => (entry.followUpId === id ? { ...entry, ...changes } : entry))
  switch (event.type) {
    case "input.queued":
      return [...entries, ...entryOf(event)]
    case "input.returned":
      return [...entryOf(event), ...entries]
    case "input.withdrawn":
    case "input.promoted":
    case "run.started":
      return entries.filter(({ followUpId }) => followUpId !== event.data.inputId)
    case "input.edited":
      return amend(event.data.inputId, { text: event.data.text, attachments: event.data.attachments })
    case "input.held":
      return amend(event.data.inputId, { heldReason: event.data.reason })
    case "input.released":
      return amend(event.data.inputId, { heldReason: undefined })
    case "queue.reordered":
      return event.data.followUpIds.flatMap((id) => entries.find(({ followUpId }) => followUpId === id) ?? [])
    default:
      return undefined
  }
}

/** A queue's entries, as `queue-list` shows them. */
export const followUpsAfter = (entries: FollowUps, event: LogEvent): FollowUps =>
  unnumberedAfter(entries, event)?.map((entry, position) =>
    entry.position === position ? entry : { ...entry, position },
  ) ?? entries
