import type { Cursor, Delta, FollowUpView, LogEvent, OutcomeOf, Usage } from "../shapes.ts"
import { followUpsAfter } from "./follow-ups.ts"
import { type Overview, overviewAfter, overviewOf } from "./overview.ts"
import { outcomeOf, totalWith } from "./standing.ts"
import { emptyTranscript, type Transcript, transcriptAfter, transcriptWith, withEarlier } from "./transcript.ts"

/** Four queries about one session. They may be answered at different moments, and in any order. */
export interface SessionSnapshot {
  readonly read: OutcomeOf<"read">
  readonly requests: OutcomeOf<"requests-list">
  readonly queue: OutcomeOf<"queue-list">
  readonly usage: OutcomeOf<"usage">
}

/** One session, in the shapes that its queries have. A part that a record does not change stays the same object. */
export interface LiveSession extends Overview {
  /** Where the watch that feeds it starts or resumes. */
  readonly cursor: Cursor
  readonly transcript: Transcript
  readonly requests: OutcomeOf<"requests-list">["requests"]
  readonly queue: ReadonlyArray<FollowUpView>
  /** Of all its runs. */
  readonly usage: Usage
  /** Once it is erased, it has no title, items, requests or queue. */
  readonly erased: boolean
  /** The sequence up to which each query's answer already holds the events. */
  readonly asOf: { readonly [Query in keyof SessionSnapshot]: number }
}

export const liveSessionOf = ({ read, requests, queue, usage }: SessionSnapshot): LiveSession => {
  const { items, highWaterMark, cursor } = read
  const cursors = [requests.cursor, queue.cursor, usage.cursor]
  return {
    ...overviewOf(read),
    cursor: cursors.reduce((earliest, other) => (other.sequence < earliest.sequence ? other : earliest), cursor),
    transcript: withEarlier(emptyTranscript(highWaterMark, read.session.updatedAt), items),
    requests: requests.requests,
    queue: queue.items,
    usage: usage.total,
    erased: false,
    asOf: {
      read: cursor.sequence,
      requests: requests.cursor.sequence,
      queue: queue.cursor.sequence,
      usage: usage.cursor.sequence,
    },
  }
}

/** Adds a page of `items` that reaches the item before `transcript.firstOrder`, as when a person scrolls up. */
export const addEarlierItems = (view: LiveSession, { items }: Pick<OutcomeOf<"items">, "items">): LiveSession =>
  view.erased ? view : { ...view, transcript: withEarlier(view.transcript, items) }

const requestsAfter = (requests: LiveSession["requests"], event: LogEvent): LiveSession["requests"] => {
  if (event.type === "request.opened" && event.runId !== undefined) {
    const { requestId, kind, details } = event.data
    return [...requests, { requestId, runId: event.runId, kind, details }]
  }
  if (event.type === "request.closed") return requests.filter(({ requestId }) => requestId !== event.data.requestId)
  return outcomeOf(event) && requests.length > 0 ? [] : requests
}

const erased = (view: LiveSession, event: LogEvent): LiveSession => ({
  ...view,
  session: { ...view.session, title: view.session.sessionId },
  error: undefined,
  transcript: emptyTranscript(0, event.timestamp),
  requests: [],
  queue: [],
  erased: true,
})

const sessionAfter = (view: LiveSession, event: LogEvent): LiveSession => {
  if (event.type === "session.erased") return erased(view, event)
  const isNewTo = (query: keyof SessionSnapshot): boolean => event.cursor.sequence > view.asOf[query]
  return {
    ...view,
    ...(isNewTo("read") && overviewAfter(view, event)),
    transcript: isNewTo("read") ? transcriptAfter(view.transcript, event) : view.transcript,
    requests: isNewTo("requests") ? requestsAfter(view.requests, event) : view.requests,
    queue: isNewTo("queue") ? followUpsAfter(view.queue, event) : view.queue,
    usage: isNewTo("usage") && event.type === "usage.updated" ? totalWith(view.usage, event.data) : view.usage,
  }
}

/** The session after a record of a watch. Records of other sessions, and events that it has had, change nothing. */
export const foldSession = (view: LiveSession, record: LogEvent | Delta): LiveSession => {
  if (record.sessionId !== view.session.sessionId || view.erased) return view
  if (record.kind === "event")
    return record.cursor.sequence > view.cursor.sequence
      ? { ...sessionAfter(view, record), cursor: record.cursor }
      : view
  // A delta that comes after its run's end has been stored or lost, and nothing would take it away again.
  if (record.runId !== undefined && record.runId !== view.status.activeRunId) return view
  const transcript = transcriptWith(view.transcript, record)
  return transcript === view.transcript ? view : { ...view, transcript }
}
