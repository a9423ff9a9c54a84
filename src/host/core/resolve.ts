import * as Effect from "effect/Effect"
import { type Caller, inScope } from "../../domain/authority.ts"
import { workerPrefixOf } from "../../domain/delegation.ts"
import type { RunId, SessionId } from "../../domain/ids.ts"
import { ambiguousId, wholeSessionId } from "../../domain/ids.ts"
import { attempt, type Refusal, refusal } from "../../domain/refusal.ts"
import type { Session } from "../../domain/session.ts"
import type { Steps } from "../../domain/steps.ts"
import { type Read, Reader } from "../../eventlog/reader.ts"
import type { Projection } from "../../projections/projection.ts"
import { Projections } from "../../projections/projections.ts"
import { runs, runsStartingWith } from "../../projections/runs.ts"
import { SessionStates, type SessionStatesService } from "../../projections/session-states.ts"
import { sessionIdsStartingWith, sessions } from "../../projections/sessions.ts"

export type Resolving = Reader | Projections | SessionStates

type Lookup<A> = Effect.Effect<A, Refusal, Resolving>

const notFound = (id: string): Refusal =>
  refusal("session_not_found", `There is no session "${id.slice(0, 80)}". See: drover ps --all`)

const whenReady = Effect.fnUntraced(function* <A>(
  projections: ReadonlyArray<Projection>,
  query: Read<A>,
): Steps<Lookup<A>> {
  yield* (yield* Projections).ready(projections)
  return yield* (yield* Reader).read(query)
})

export const stateOf = (
  states: SessionStatesService,
  sessionId: SessionId,
  through?: number,
): Effect.Effect<Session, Refusal> =>
  Effect.flatMap(
    attempt(() => states.get(sessionId, through)),
    (session) => (session === undefined ? notFound(sessionId) : Effect.succeed(session)),
  )

/** A whole id is looked up in the log itself, so it works while the projections are being built. */
const candidateSessions = (caller: Caller, prefix: string): Lookup<ReadonlyArray<SessionId>> => {
  const whole = caller.scope.kind === "all" ? wholeSessionId(prefix) : undefined
  return whole ? Effect.succeed([whole]) : whenReady([sessions], sessionIdsStartingWith(caller.scope, prefix))
}

/** The session that an id or a unique prefix names. One outside the caller's scope does not exist. */
export const resolveSession = Effect.fnUntraced(function* (caller: Caller, prefix: string): Steps<Lookup<Session>> {
  const candidates = yield* candidateSessions(caller, prefix)
  if (candidates.length > 1) return yield* ambiguousId(prefix, candidates)
  const session = candidates[0] === undefined ? undefined : yield* stateOf(yield* SessionStates, candidates[0])
  return session && inScope(caller.scope, session.id, session.setup) ? session : yield* notFound(prefix)
})

/** The same, for a command that must also reach a session whose state cannot be read. */
export const resolveSessionId = (caller: Caller, prefix: string, withErased = false): Lookup<SessionId> =>
  Effect.flatMap(whenReady([sessions], sessionIdsStartingWith(caller.scope, prefix, withErased)), (candidates) => {
    if (candidates.length > 1) return ambiguousId(prefix, candidates)
    return candidates[0] === undefined ? notFound(prefix) : Effect.succeed(candidates[0])
  })

/** The Worker of the delegation that an id or a unique prefix names. */
export const resolveWorker = (caller: Caller, prefix: string): Lookup<Session> => {
  const none = (): Refusal =>
    refusal("delegation_not_found", `There is no delegation "${prefix.slice(0, 80)}". See: drover delegations list`)
  return resolveSession(caller, workerPrefixOf(prefix)).pipe(
    Effect.mapError((error) => (error.is("session_not_found") ? none() : error)),
    Effect.filterOrFail(({ delegation }) => delegation !== undefined, none),
  )
}

export interface Target {
  readonly sessionId: SessionId
  /** Set where the id names one run rather than the session. */
  readonly runId?: RunId | undefined
}

/** The session or run that an id names. The first run shares its session's id, and is meant only with `exactRun`. */
export const resolveTarget = Effect.fnUntraced(function* (
  caller: Caller,
  prefix: string,
  exactRun: boolean,
): Steps<Lookup<Target>> {
  const whole = exactRun ? undefined : wholeSessionId(prefix)
  const named = whole && (yield* SessionStates).getUnlessQuarantined(whole)
  if (named !== undefined && inScope(caller.scope, named.id, named.setup)) return { sessionId: named.id }
  const [sessionIds, runRows] = yield* whenReady(
    [sessions, runs],
    Effect.all([
      exactRun ? Effect.succeed([]) : sessionIdsStartingWith(caller.scope, prefix),
      runsStartingWith(caller.scope, prefix),
    ]),
  )
  // A prefix that is unique among sessions stays good, however many runs come to share it.
  const targets: ReadonlyArray<Target> =
    sessionIds.length > 0
      ? sessionIds.map((sessionId) => ({ sessionId }))
      : runRows.map(({ sessionId, runId }) => ({ sessionId, runId }))
  if (targets.length > 1)
    return yield* ambiguousId(
      prefix,
      targets.map(({ sessionId, runId }) => runId ?? sessionId),
    )
  if (targets[0] !== undefined) return targets[0]
  return yield* exactRun
    ? refusal("run_not_found", `There is no run "${prefix.slice(0, 80)}". See: drover ps --all`)
    : notFound(prefix)
})
