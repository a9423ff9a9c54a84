import * as Effect from "effect/Effect"
import type { Caller } from "../../domain/authority.ts"
import type { SessionId } from "../../domain/ids.ts"
import type { Refusal } from "../../domain/refusal.ts"
import type { Session } from "../../domain/session.ts"
import type { Steps } from "../../domain/steps.ts"
import type { Cursor } from "../../domain/values.ts"
import { EventLog, type EventLogService } from "../../eventlog/event-log.ts"
import { Lineage } from "../../eventlog/lineage.ts"
import { type Read, Reader } from "../../eventlog/reader.ts"
import type { Projection } from "../../projections/projection.ts"
import { Projections } from "../../projections/projections.ts"
import { SessionStates } from "../../projections/session-states.ts"
import type { Resolving } from "./resolve.ts"
import { resolveSession, stateOf } from "./resolve.ts"

/** Everything as it was at the sequence `head`. */
export interface Snapshot {
  readonly head: number
  readonly session: (sessionId: SessionId, through?: number) => Effect.Effect<Session, Refusal>
  readonly text: EventLogService["text"]
  /** For an answer that is as of an earlier sequence, and so gives its own cursor. */
  readonly cursorAt: (sequence: number) => Cursor
}

export type Querying = Resolving | EventLog | Lineage

export type Queried<A> = Effect.Effect<A & { readonly cursor: Cursor }, Refusal, Querying>

/** Answers a query from one snapshot, and adds the cursor at which a watch takes over from it. */
export const fromSnapshot = Effect.fnUntraced(function* <A extends object>(
  reads: ReadonlyArray<Projection>,
  query: (snapshot: Snapshot) => Read<A>,
): Steps<Queried<A>> {
  const reader = yield* Reader
  const states = yield* SessionStates
  const log = yield* EventLog
  const lineage = yield* Lineage
  yield* (yield* Projections).ready(reads)
  const answer = (head: number): Read<A & { readonly cursor: Cursor }> =>
    Effect.map(
      query({
        head,
        text: log.text,
        cursorAt: lineage.cursorAt,
        session: (id, through = head) => stateOf(states, id, Math.min(through, head)),
      }),
      (outcome) => ({ cursor: lineage.cursorAt(head), ...outcome }),
    )
  // A session's state and its texts can be read as of any sequence, so they alone need no transaction.
  return yield* reads.length > 0 ? reader.snapshot(answer) : reader.read(answer(log.head()))
})

/** The same for a query about one session, named by an id or a prefix. */
export const fromSession = <A extends object>(
  caller: Caller,
  prefix: string,
  reads: ReadonlyArray<Projection>,
  query: (session: Session, snapshot: Snapshot) => Read<A>,
): Queried<A> =>
  Effect.flatMap(resolveSession(caller, prefix), ({ id }) =>
    fromSnapshot(reads, (snapshot) => Effect.flatMap(snapshot.session(id), (session) => query(session, snapshot))),
  )
