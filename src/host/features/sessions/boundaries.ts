import * as Effect from "effect/Effect"
import type { RunId } from "../../../domain/ids.ts"
import { limits } from "../../../domain/limits.ts"
import type { InputOf } from "../../../domain/operations/index.ts"
import type { WaitSnapshot } from "../../../domain/operations/views.ts"
import { activityOf, type Session } from "../../../domain/session.ts"
import type { Steps } from "../../../domain/steps.ts"
import { noUsage } from "../../../domain/usage.ts"
import type { WaitState } from "../../../domain/vocabulary.ts"
import type { Read } from "../../../eventlog/reader.ts"
import { firstRunEndingAfter, type RunRow, runRow } from "../../../projections/runs.ts"
import { itemsIn, lastReplyIn } from "../../../projections/transcript.ts"
import { usageBetween } from "../../../projections/usage.ts"
import { itemsCursor } from "../../core/pages.ts"
import type { Target } from "../../core/resolve.ts"
import type { Snapshot } from "../../core/snapshot.ts"
import { errorOfRun, queueView, requestViews } from "./views.ts"

/** Where one awaited session or run stands. */
export interface WaitPosition {
  readonly session: Session
  readonly run: RunRow | undefined
  readonly state: WaitState
  readonly after: number
  readonly sequence: number
}

/** Whether a wait has its answer. `idle` counts, but gives way to any other boundary. */
export const isSettled = ({ state }: WaitPosition): boolean => state !== "starting" && state !== "running"

const endState = ({ status, followed }: RunRow): WaitState => {
  if (status === "completed") return followed ? "turn_completed" : "completed"
  return status === "failed" ? "failed" : "cancelled"
}

/** A promoted input's run id follows the run that took it. */
const awaitedRun = (runId: RunId): Read<RunRow | undefined> =>
  Effect.flatMap(runRow(runId), (run) => (run?.takenBy ? runRow(run.takenBy) : Effect.succeed(run)))

const isHeld = ({ queue }: Session, run: RunRow | undefined): boolean => {
  const entry = queue.entries.find(({ runId }) => runId === run?.runId)
  return entry !== undefined && (queue.pausedFor !== undefined || entry.heldReason !== undefined)
}

export const positionOf = Effect.fnUntraced(function* (
  target: Target,
  after: number,
  { untilEnd, exactRun }: Pick<InputOf<"wait-boundary">, "untilEnd" | "exactRun">,
  snapshot: Snapshot,
): Steps<Read<WaitPosition>> {
  const session = yield* snapshot.session(target.sessionId)
  const named = target.runId === undefined ? undefined : yield* awaitedRun(target.runId)
  // Past the named run's end, a wait without `exactRun` goes on to whatever the session does next.
  const pinned = exactRun || (named?.endedAt ?? Number.POSITIVE_INFINITY) > after ? named : undefined
  const candidate = pinned ?? (yield* firstRunEndingAfter(session.id, after))
  if (candidate?.endedAt)
    return { session, run: candidate, state: endState(candidate), after, sequence: candidate.endedAt }

  const run = pinned ?? (session.latestRun && (yield* runRow(session.latestRun.runId)))
  const position = (state: WaitState, sequence: number): WaitPosition => ({
    session,
    run,
    state,
    after,
    sequence: Math.max(after, sequence),
  })
  const [request] = session.run?.requests ?? []
  if (request !== undefined && !untilEnd) return position("needs_input", request.sequence)
  if (isHeld(session, pinned) && !untilEnd) return position("needs_input", session.sequence)
  if (pinned === undefined && session.run === undefined) return position("idle", session.sequence)
  const isUnderWay = run?.status === "running" && activityOf(session) !== "starting"
  return position(isUnderWay ? "running" : "starting", snapshot.head)
})

export const finalReply = Effect.fnUntraced(function* (
  session: Session,
  run: RunRow | undefined,
  through: number,
): Steps<Read<Pick<WaitSnapshot, "final" | "final_truncated" | "final_cursor">>> {
  if (!run?.firstOrder) return { final: null }
  const reply = yield* lastReplyIn({
    sessionId: session.id,
    from: run.firstOrder,
    to: run.lastOrder ?? session.itemCount,
    through,
  })
  if (reply === undefined) return { final: null }
  const parts = yield* itemsIn(reply, limits.finalReplyBytes)
  const final = parts.map(({ text }) => text).join("")
  const rest = { ...reply, from: reply.from + parts.length }
  return rest.from > rest.to
    ? { final }
    : { final, final_truncated: true, final_cursor: itemsCursor(rest, session.itemCount) }
})

export const describePosition = Effect.fnUntraced(function* (
  { session, run, state, after, sequence }: WaitPosition,
  { text }: Snapshot,
): Steps<Read<WaitSnapshot>> {
  const { entries, revision, pausedFor } = session.queue
  const ownEnd = Math.min(sequence, run?.endedAt ?? sequence)
  const total = run?.startedAt ? yield* usageBetween(session.id, run.startedAt, ownEnd) : noUsage
  return {
    session_id: session.id,
    run_id: run?.runId ?? null,
    state,
    sequence,
    ...(yield* finalReply(session, run, sequence)),
    usage: { kind: "delta", ...(yield* usageBetween(session.id, after, sequence)) },
    usage_total: { kind: "total", ...total },
    pending_requests: requestViews(session, text),
    queue: queueView(entries.length, revision, pausedFor),
    error: state === "failed" ? errorOfRun(run, text) : undefined,
  }
})
