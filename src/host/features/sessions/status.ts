import * as Effect from "effect/Effect"
import type { OutcomeOf } from "../../../domain/operations/index.ts"
import { refusal } from "../../../domain/refusal.ts"
import type { Session } from "../../../domain/session.ts"
import type { Handler } from "../../core/handler.ts"
import type { Querying } from "../../core/snapshot.ts"
import { fromSession } from "../../core/snapshot.ts"
import { followUpViews, requestViews, statusView } from "./views.ts"

export const status: Handler<"status", Querying> = ({ sessionId, at }, caller) =>
  fromSession(caller, sessionId, [], (session, snapshot) => {
    const withJobs = (state: Session): Omit<OutcomeOf<"status">, "cursor"> => ({
      ...statusView(state),
      jobs: state.jobs && snapshot.text<"jobs.running">(state.jobs.textAt)?.commands,
    })
    if (at === undefined) return Effect.succeed(withJobs(session))
    if (at < session.createdAt || at > snapshot.head) {
      const range = `Session ${session.id} exists from sequence ${session.createdAt} to ${snapshot.head}`
      return refusal("invalid_request", `${range}, and ${at} is outside that.`)
    }
    return Effect.map(snapshot.session(session.id, at), withJobs)
  })

export const queueList: Handler<"queue-list", Querying> = ({ sessionId, includeBodies }, caller) =>
  fromSession(caller, sessionId, [], (session, { text }) => {
    const { queueState, queuePauseReason, queueRevision } = statusView(session)
    const items = followUpViews(session, includeBodies ? text : undefined)
    return Effect.succeed({ sessionId: session.id, queueState, queuePauseReason, queueRevision, items })
  })

export const requestsList: Handler<"requests-list", Querying> = ({ sessionId }, caller) =>
  fromSession(caller, sessionId, [], (session, { text }) => {
    if (session.run === undefined) return Effect.succeed({ sessionId: session.id, requests: [] })
    const { runId } = session.run
    const requests = requestViews(session, text).map(({ id, kind, details }) => ({
      requestId: id,
      runId,
      kind,
      details,
    }))
    return Effect.succeed({ sessionId: session.id, requests })
  })
