import { join } from "node:path"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import { asRefusal, type Refusal, refusal } from "../../domain/refusal.ts"
import type { Session } from "../../domain/session.ts"
import type { Worktree } from "../../domain/values.ts"
import type { PendingMerge } from "../../domain/worktree.ts"
import { LogDatabase } from "../../eventlog/database.ts"
import { EventLog } from "../../eventlog/event-log.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { sessionsWithUnsettled } from "../../projections/unsettled.ts"
import type { Home } from "../home.ts"
import { Lifetime } from "../lifetime.ts"
import { endGit, unlessForced } from "../workspaces/forced-stop.ts"
import { git } from "../workspaces/git.ts"
import { workOutMerge, writeMerge } from "../workspaces/merges.ts"
import { createWorktree, removeWorktree } from "../workspaces/worktrees.ts"
import { AgentPool } from "./agent-pool.ts"
import { Outbox } from "./outbox.ts"

type Needs = Home | AgentPool | Outbox | Lifetime

/** A merge writes into the parent's checkout, so it is put to the parent's run like any edit that the agent made itself. */
const askForMerge = Effect.fnUntraced(function* (
  { id, setup }: Session,
  worktree: Worktree,
  { tree, askSessionId }: PendingMerge,
): Effect.fn.Return<void, Refusal, Needs> {
  if (askSessionId === undefined) return
  const details = yield* Effect.scoped(
    Effect.gen(function* () {
      const { origin, result, paths } = yield* workOutMerge(worktree, setup, tree)
      const diff = yield* Effect.orElseSucceed(
        git(origin.place, "diff-tree", "--patch", origin.tree, result),
        () => undefined,
      )
      return {
        tool: "merge",
        title: `Merge Worker ${id} into ${worktree.origin}`,
        paths: paths.map((path) => join(worktree.origin, path)),
        diff,
      }
    }),
  )
  const { resolution } = yield* (yield* AgentPool).ask(askSessionId, { kind: "permission", details, edit: true })
  if (resolution !== "allowed")
    return yield* refusal("merge_denied", "The merge was not allowed, and nothing was changed.")
  const outbox = yield* Outbox
  outbox.send(id, { type: "merge.approve", runId: undefined })
  yield* outbox.flushed(id)
})

/**
 * Makes worktrees and carries merges out, once their intent is committed.
 * After a crash or a forced stop it does them again from the start.
 */
export const reactToWorkspaces: Effect.Effect<void, never, Needs | LogDatabase | EventLog | SessionStates | Scope> =
  Effect.gen(function* () {
    const [db, log, states, outbox, lifetime] = yield* Effect.all([
      LogDatabase,
      EventLog,
      SessionStates,
      Outbox,
      Lifetime,
    ])
    const fork = yield* FiberSet.makeRuntime<Needs>()
    // Git's own locks fail rather than wait, so each repository does one thing at a time.
    const turnsOf = yield* Effect.cachedFunction((_gitDirectory: string) => Effect.makeSemaphore(1))
    const alone = <R>(
      { gitDirectory }: Worktree,
      work: Effect.Effect<void, Refusal, R>,
    ): Effect.Effect<void, Refusal, R> => Effect.flatMap(turnsOf(gitDirectory), (turns) => turns.withPermits(1)(work))

    const carryOut = (
      type: "worktree.finish" | "merge.finish",
      sessionId: string,
      work: (session: Session, worktree: Worktree) => Effect.Effect<void, Refusal, Needs>,
    ): void => {
      const session = states.getUnlessQuarantined(sessionId)
      if (session?.setup.worktree === undefined) return
      const reporting = work(session, session.setup.worktree).pipe(
        Effect.matchCause({ onSuccess: () => undefined, onFailure: (cause) => asRefusal(Cause.squash(cause)).body }),
        unlessForced,
        Effect.map(Option.map((error) => outbox.send(sessionId, { type, runId: undefined, error }))),
        Effect.zipRight(outbox.flushed(sessionId)),
      )
      fork(lifetime.hold(reporting))
    }

    const create = (sessionId: string, isRetry: boolean): void =>
      carryOut("worktree.finish", sessionId, ({ setup }, worktree) =>
        alone(
          worktree,
          Effect.zipRight(isRetry ? removeWorktree(worktree) : Effect.void, createWorktree(worktree, setup)),
        ),
      )

    const merge = (sessionId: string): void =>
      carryOut("merge.finish", sessionId, (session, worktree) =>
        Effect.gen(function* () {
          const pending = session.worktree?.merge
          if (pending === undefined) return
          yield* askForMerge(session, worktree, pending)
          yield* alone(
            worktree,
            Effect.scoped(
              Effect.flatMap(workOutMerge(worktree, session.setup, pending.tree), (worked) =>
                writeMerge(worktree, worked),
              ),
            ),
          )
        }),
      )

    const [cutWorktrees, cutMerges] = [sessionsWithUnsettled(db, "worktree"), sessionsWithUnsettled(db, "merge")]
    if (cutWorktrees.length + cutMerges.length > 0) yield* endGit
    for (const sessionId of cutWorktrees) create(sessionId, true)
    cutMerges.forEach(merge)

    log.onCommit((events) => {
      for (const { type, sessionId = "" } of events) {
        if (type === "worktree.requested") create(sessionId, false)
        else if (type === "merge.requested") merge(sessionId)
      }
    })
  })
