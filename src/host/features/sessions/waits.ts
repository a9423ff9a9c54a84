import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { SessionId } from "../../../domain/ids.ts"
import type { InputOf } from "../../../domain/operations/index.ts"
import type { StatusView } from "../../../domain/operations/views.ts"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import type { Steps } from "../../../domain/steps.ts"
import type { Cursor } from "../../../domain/values.ts"
import type { Read } from "../../../eventlog/reader.ts"
import type { Projection } from "../../../projections/projection.ts"
import { runRow, runs } from "../../../projections/runs.ts"
import { transcript } from "../../../projections/transcript.ts"
import { usage } from "../../../projections/usage.ts"
import { Changes } from "../../core/changes.ts"
import type { Handler } from "../../core/handler.ts"
import { resolveSession, resolveTarget, type Target } from "../../core/resolve.ts"
import type { Querying } from "../../core/snapshot.ts"
import { fromSnapshot, type Snapshot } from "../../core/snapshot.ts"
import { describePosition, isSettled, positionOf, type WaitPosition } from "./boundaries.ts"
import { statusView } from "./views.ts"

interface Waiting<A> {
  readonly sessionIds: ReadonlyArray<SessionId>
  readonly reads: ReadonlyArray<Projection>
  readonly timeoutMs: number | undefined
  /** Gives nothing to go on waiting, which it may not do once time is up. */
  readonly look: (snapshot: Snapshot, isTimeUp: boolean) => Read<A | undefined>
}

/** Looks again each time that one of the sessions changes. It holds no transaction in between. */
export const lookUntilAnswered = Effect.fnUntraced(function* <A extends object>({
  sessionIds,
  reads,
  timeoutMs,
  look,
}: Waiting<A>): Effect.fn.Return<A & { readonly cursor: Cursor }, Refusal, Querying | Changes> {
  const changes = yield* Changes
  const deadline = (yield* Clock.currentTimeMillis) + (timeoutMs ?? Number.POSITIVE_INFINITY)
  while (true) {
    const leftMs = deadline - (yield* Clock.currentTimeMillis)
    const { answer, cursor } = yield* fromSnapshot(reads, (snapshot) =>
      Effect.map(look(snapshot, leftMs <= 0), (answer) => ({ answer })),
    )
    if (answer !== undefined) return { ...answer, cursor }
    const change = changes.after(cursor.sequence, sessionIds)
    yield* timeoutMs === undefined ? change : Effect.timeoutOption(change, leftMs)
  }
})

/** Without `--after`, a wait begins just before the run that it names, or the session's latest. */
const defaultCursor = Effect.fnUntraced(function* (
  { sessionId, runId }: Target,
  snapshot: Snapshot,
): Steps<Read<number>> {
  if (runId === undefined) return ((yield* snapshot.session(sessionId)).latestRun?.startedAt ?? 1) - 1
  const run = yield* runRow(runId)
  return (run?.startedAt ?? run?.acceptedAt ?? 1) - 1
})

/** The standings to answer with, or none yet. */
const choose = (
  positions: ReadonlyArray<WaitPosition>,
  input: InputOf<"wait-boundary">,
  isTimeUp: boolean,
): ReadonlyArray<WaitPosition> | undefined => {
  const isDue = isTimeUp || input.peek === true
  const timed = (position: WaitPosition): WaitPosition =>
    isSettled(position) || input.peek ? position : { ...position, state: "timeout" }
  if (input.all) return isDue || positions.every(isSettled) ? positions.map(timed) : undefined
  const boundaries = positions.filter((position) => isSettled(position) && position.state !== "idle")
  if (boundaries.length > 0) return boundaries.toSorted((a, b) => a.sequence - b.sequence).slice(0, 1)
  const busy = positions.find((position) => !isSettled(position))
  if (busy === undefined) return positions.slice(0, 1)
  return isDue ? [timed(busy)] : undefined
}

export const waitBoundary: Handler<"wait-boundary", Querying | Changes> = Effect.fnUntraced(function* (input, caller) {
  const targets = yield* Effect.forEach(input.ids, (id) => resolveTarget(caller, id, input.exactRun === true))
  const positions: Array<WaitPosition> = []
  const lookAt = Effect.fnUntraced(function* (
    target: Target,
    index: number,
    snapshot: Snapshot,
  ): Steps<Read<WaitPosition>> {
    const last = positions[index]
    const session = yield* snapshot.session(target.sessionId)
    // Streamed output wakes a wait many times, and cannot change where a run stands.
    if (last?.session.revision === session.revision && !isSettled(last)) {
      return { ...last, session, sequence: Math.max(last.after, snapshot.head) }
    }
    // A cursor past the head means now, so that a loop which feeds the answer back misses nothing.
    const given = input.after && Math.min(input.after, snapshot.head)
    // A session's default cursor is fixed at the first look. A queued run's moves to where it starts.
    const after =
      (target.runId === undefined || given !== undefined ? last?.after : undefined) ??
      given ??
      (yield* defaultCursor(target, snapshot))
    positions[index] = yield* positionOf(target, after, input, snapshot)
    return positions[index]
  })
  return yield* lookUntilAnswered({
    sessionIds: targets.map(({ sessionId }) => sessionId),
    reads: [runs, transcript, usage],
    timeoutMs: input.timeoutMs,
    look: Effect.fnUntraced(function* (snapshot, isTimeUp) {
      const chosen = choose(
        yield* Effect.forEach(targets, (target, index) => lookAt(target, index, snapshot)),
        input,
        isTimeUp,
      )
      return chosen && { snapshots: yield* Effect.forEach(chosen, (position) => describePosition(position, snapshot)) }
    }),
  })
})

const conditionOf = ({
  condition,
  afterStateRevision,
}: InputOf<"wait">): Effect.Effect<(status: StatusView) => boolean, Refusal> => {
  if ((condition === "state-revision-after") !== (afterStateRevision !== undefined)) {
    return refusal("invalid_request", "--after-state-revision and the condition state-revision-after go together.")
  }
  return Effect.succeed((status) => {
    switch (condition) {
      case "idle":
        return status.state === "idle"
      case "queue-empty":
        return status.pendingFollowUpCount === 0
      case "needs-input":
        return status.state === "needs_input"
      case "state-revision-after":
        return status.stateRevision > (afterStateRevision ?? 0)
    }
  })
}

export const wait: Handler<"wait", Querying | Changes> = Effect.fnUntraced(function* (input, caller) {
  const isMet = yield* conditionOf(input)
  const sessionIds = yield* Effect.forEach(input.sessionIds, (id) =>
    Effect.map(resolveSession(caller, id), (session) => session.id),
  )
  return yield* lookUntilAnswered({
    sessionIds,
    reads: [],
    timeoutMs: input.timeoutMs,
    look: Effect.fnUntraced(function* (snapshot, isTimeUp) {
      const states = yield* Effect.forEach(sessionIds, (id) => Effect.map(snapshot.session(id), statusView))
      const matchedSessionIds = states.filter(isMet).map(({ sessionId }) => sessionId)
      const timedOut = matchedSessionIds.length === 0
      return timedOut && !isTimeUp ? undefined : { timedOut, matchedSessionIds, states }
    }),
  })
})
