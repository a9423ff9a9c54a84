import { join } from "node:path"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import type { Bulletin } from "../../../domain/decisions/bulletins.ts"
import type { RequestId, SessionId } from "../../../domain/ids.ts"
import { ID_BODY_CHARACTERS, idsFrom } from "../../../domain/ids.ts"
import { asRefusal, type Refusal, type RefusalBody, refusal } from "../../../domain/refusal.ts"
import { ownsWorktree, type PendingMerge, type WorktreeOwner } from "../../../domain/worktree.ts"
import { LogDatabase } from "../../../eventlog/database.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import { sessionsWithUnsettled } from "../../../projections/unsettled.ts"
import { Agents } from "../../core/agents.ts"
import { Lifetime } from "../../core/lifetime.ts"
import { Outbox } from "../../core/outbox.ts"
import { Senders } from "../../core/senders.ts"
import { sha256 } from "../../os/digest.ts"
import { namesIn } from "../../os/folders.ts"
import { git } from "../../os/git.ts"
import { Home } from "../../os/home.ts"
import { discardWorktree, restoreWorktree } from "./discarding.ts"
import { endGit, unlessForced } from "./forced-stop.ts"
import { foreignAdvice, isForeign } from "./location.ts"
import { workOutMerge, writeMerge } from "./merges.ts"
import { readable } from "./paths.ts"
import { followMovedHome, type Locating, sharersOf } from "./relocation.ts"
import { settleTransactions } from "./swaps.ts"
import { createWorktree, removeWorktree } from "./worktrees.ts"

type Needs = Locating | Agents | Outbox | Lifetime | Senders

/** A host that takes the merge up again finds the request that an earlier one raised. */
const requestIdOf = ({ caller, idempotencyKey }: PendingMerge): RequestId =>
  idsFrom(() => sha256(`${caller} ${idempotencyKey}`).slice(0, ID_BODY_CHARACTERS))("request")

/** A merge writes into the parent's checkout, so it is put to the parent's run like any edit that the agent made itself. */
const askForMerge = Effect.fnUntraced(function* (
  session: WorktreeOwner,
  pending: PendingMerge,
): Effect.fn.Return<void, Refusal, Needs> {
  if (pending.askSessionId === undefined) return
  const { origin } = session.setup.worktree
  const details = yield* Effect.scoped(
    Effect.gen(function* () {
      const { checkout, result, changes } = yield* workOutMerge(session, pending)
      const diff = yield* Effect.orElseSucceed(
        git(checkout.place, "diff-tree", "--patch", checkout.tree, result),
        () => undefined,
      )
      const paths = changes.map(({ path }) => join(origin, readable(path)))
      return { tool: "merge", title: `Merge Worker ${session.id} into ${origin}`, paths, diff }
    }),
  )
  const { resolution } = yield* (yield* Agents).ask(pending.askSessionId, requestIdOf(pending), {
    kind: "permission",
    details,
    edit: true,
  })
  if (resolution !== "allowed")
    return yield* refusal("merge_denied", "The merge was not allowed, and nothing was changed.")
  const outbox = yield* Outbox
  outbox.send(session.id, { type: "merge.approve", runId: undefined })
  yield* outbox.flushed(session.id)
})

/** What an attempt that was cut has left is removed first, unless the home has been copied or moved since. */
const createAgain = Effect.fnUntraced(function* ({ setup }: WorktreeOwner): Effect.fn.Return<void, Refusal, Home> {
  if (isForeign(yield* Home, setup.worktree))
    return yield* refusal("workspace_unavailable", foreignAdvice(setup.worktree))
  yield* removeWorktree(setup.worktree, true)
  yield* createWorktree(setup.worktree, setup)
})

/** A warm agent, or a job that it left, could still write there. */
const endAgentsIn = Effect.fnUntraced(function* (session: WorktreeOwner): Effect.fn.Return<void, Refusal, Needs> {
  const agents = yield* Agents
  yield* Effect.forEach([session.id, ...(yield* sharersOf(session))], agents.dismiss, { concurrency: "unbounded" })
})

const errorOf = (result: Either.Either<unknown, RefusalBody>): RefusalBody | undefined =>
  Option.getOrUndefined(Either.getLeft(result))

/**
 * Makes, merges, discards and restores worktrees, once the intent is committed.
 * After a crash or a forced stop it takes back what was half written, and does them again from the start.
 */
export const reactToWorkspaces: Effect.Effect<void, never, Needs | EventLog | Scope> = Effect.gen(function* () {
  const db = yield* LogDatabase
  const states = yield* SessionStates
  const outbox = yield* Outbox
  const lifetime = yield* Lifetime
  const senders = yield* Senders
  const fork = yield* FiberSet.makeRuntime<Needs>()
  // Git's own locks fail rather than wait, so each repository does one thing at a time.
  const turnsOf = yield* Effect.cachedFunction((_gitDirectory: string) => Effect.makeSemaphore(1))
  const alone = <A, R>({ setup }: WorktreeOwner, work: Effect.Effect<A, Refusal, R>): Effect.Effect<A, Refusal, R> =>
    Effect.flatMap(turnsOf(setup.worktree.gitDirectory), (turns) => turns.withPermits(1)(work))

  const carryOut = <A>(
    session: WorktreeOwner,
    work: Effect.Effect<A, Refusal, Needs>,
    bulletinOf: (result: Either.Either<A, RefusalBody>) => Bulletin,
  ): void => {
    const reporting = senders.onBehalfOf(session, work).pipe(
      Effect.matchCause({
        onSuccess: Either.right,
        onFailure: (cause) => Either.left(asRefusal(Cause.squash(cause)).body),
      }),

      Effect.map((result) => outbox.send(session.id, bulletinOf(result))),
      unlessForced,
      Effect.zipRight(outbox.flushed(session.id)),
    )
    fork(lifetime.hold(reporting))
  }

  const make = (session: WorktreeOwner, work: Effect.Effect<void, Refusal, Needs>): void =>
    carryOut(session, alone(session, work), (result) => ({
      type: "worktree.finish",
      runId: undefined,
      error: errorOf(result),
    }))

  const discard = (session: WorktreeOwner): void =>
    carryOut(
      session,
      Effect.zipRight(endAgentsIn(session), alone(session, discardWorktree(session, session.worktree.force === true))),
      (result) => ({ type: "discard.finish", runId: undefined, error: errorOf(result) }),
    )

  const merge = (session: WorktreeOwner, pending: PendingMerge): void =>
    carryOut(
      session,
      Effect.zipRight(
        askForMerge(session, pending),
        alone(session, Effect.scoped(Effect.flatMap(workOutMerge(session, pending), writeMerge))),
      ),
      (result) => ({ type: "merge.finish", runId: undefined, result: Either.merge(result) }),
    )

  const takeUp = (sessionId: SessionId, isAfterCrash: boolean): void => {
    const session = states.getUnlessQuarantined(sessionId)
    if (session === undefined || !ownsWorktree(session)) return
    const { setup, worktree } = session
    if (worktree.status === "pending")
      make(session, isAfterCrash ? createAgain(session) : createWorktree(setup.worktree, setup))
    else if (worktree.status === "restoring") make(session, restoreWorktree(session))
    else if (worktree.status === "discarding") discard(session)
  }

  const takeUpMerge = (sessionId: SessionId): void => {
    const session = states.getUnlessQuarantined(sessionId)
    if (session && ownsWorktree(session) && session.worktree.merge) merge(session, session.worktree.merge)
  }

  const cutWorktrees = sessionsWithUnsettled(db, "worktree")
  const cutMerges = sessionsWithUnsettled(db, "merge")
  if (cutWorktrees.length + cutMerges.length + namesIn((yield* Home).file("journals")).length > 0) yield* endGit
  yield* settleTransactions
  yield* followMovedHome
  for (const sessionId of cutWorktrees) takeUp(sessionId, true)
  cutMerges.forEach(takeUpMerge)

  const log = yield* EventLog
  log.onCommit((events) => {
    for (const { type, sessionId } of events) {
      if (sessionId === undefined) continue
      if (type === "merge.requested") takeUpMerge(sessionId)
      else if (type === "worktree.requested" || type === "worktree.restoring" || type === "discard.requested")
        takeUp(sessionId, false)
    }
  })
})
