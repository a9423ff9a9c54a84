import { join } from "node:path"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import { owner } from "../../../../domain/authority.ts"
import type { SessionId } from "../../../../domain/ids.ts"
import type { OutcomeOf } from "../../../../domain/operations/index.ts"
import type { Amounts } from "../../../../domain/operations/portability.ts"
import type { Refusal } from "../../../../domain/refusal.ts"
import type { Session } from "../../../../domain/session.ts"
import { LogDatabase } from "../../../../eventlog/database.ts"
import { SessionStates } from "../../../../projections/session-states.ts"
import { sessionsInactiveSince } from "../../../../projections/sessions.ts"
import type { Commanding } from "../../../core/session-commands.ts"
import { namesIn } from "../../../os/folders.ts"
import { Home } from "../../../os/home.ts"
import { readDiscardable, requireNoBranchers } from "../../workspaces/discarding.ts"
import { idleWorktreeOf, workspaceHandlers } from "../../workspaces/handlers.ts"
import type { Locating } from "../../workspaces/relocation.ts"
import { sharersOf } from "../../workspaces/relocation.ts"
import { mergedStateOf } from "../../workspaces/unsaved-work.ts"
import { openWorktree } from "../../workspaces/work.ts"
import { type CleanRequest, sizeOf } from "./plan.ts"
import type { Judging } from "./selection.ts"

// `clean --worktrees` erases nothing. It discards, which a later run takes back.

type Kept = OutcomeOf<"clean">["protected"]

export interface WorktreePlan {
  readonly merged: ReadonlyArray<{ readonly id: SessionId; readonly bytes: number }>
  readonly protected: Kept
}

const reasonToKeep = Effect.fnUntraced(
  function* (
    given: Session,
    leaving: ReadonlySet<SessionId>,
  ): Effect.fn.Return<string | undefined, Refusal, Judging | Scope> {
    const states = yield* SessionStates
    const session = yield* idleWorktreeOf(given, "discard")
    const user = (yield* sharersOf(session)).find((id) => states.getUnlessQuarantined(id)?.run !== undefined)
    if (user !== undefined) return `Its worktree is in use by ${user}.`
    yield* requireNoBranchers(session, leaving)
    const open = yield* openWorktree(session)
    const { work } = yield* readDiscardable(open, false)
    return (yield* mergedStateOf(open, work)) ? undefined : "Its worktree has unmerged work."
  },
  Effect.scoped,
  Effect.catchAll(({ message }) => Effect.succeed(message)),
)

/** Age counts only where one is given. */
export const planWorktrees = Effect.fnUntraced(function* ({
  olderThanMs,
  sessionId: only,
}: CleanRequest): Effect.fn.Return<WorktreePlan, Refusal, Judging> {
  const folder = (yield* Home).file("worktrees")
  const states = yield* SessionStates
  const present = new Set(namesIn(folder))
  const sinceMs = olderThanMs === undefined ? Number.MAX_SAFE_INTEGER : (yield* Clock.currentTimeMillis) - olderThanMs
  // Newest first, so that a Worker is judged before the parent that it merges into.
  const ids = only ? [only] : sessionsInactiveSince(yield* LogDatabase, sinceMs).map(({ sessionId }) => sessionId)
  const merged: Array<WorktreePlan["merged"][number]> = []
  const kept: Array<Kept[number]> = []
  for (const id of ids) {
    const session = present.has(id) ? states.getUnlessQuarantined(id) : undefined
    if (session === undefined) continue
    const reason = yield* reasonToKeep(session, new Set(merged.map((one) => one.id)))
    if (reason === undefined) merged.push({ id, bytes: yield* Effect.promise(() => sizeOf(join(folder, id))) })
    else kept.push({ id, reason })
  }
  return { merged, protected: kept }
})

export const amountsOfWorktrees = ({ merged }: WorktreePlan): Amounts => ({
  sessions: 0,
  worktrees: merged.length,
  containers: 0,
  sandboxes: 0,
  bytes: merged.reduce((sum, { bytes }) => sum + bytes, 0),
  sessionIds: [],
  discardedIds: merged.map(({ id }) => id),
})

/** Gives the plan as it turned out. Each discard has a key of its own, made from the clean's. */
export const discardAll = Effect.fnUntraced(function* (
  plan: WorktreePlan,
  key: string,
): Effect.fn.Return<WorktreePlan, never, Commanding | Locating | Scope> {
  const merged: Array<WorktreePlan["merged"][number]> = []
  const kept = [...plan.protected]
  for (const one of plan.merged) {
    const result = yield* Effect.either(workspaceHandlers.discard({ sessionId: one.id }, owner, `${key}/${one.id}`))
    if (Either.isRight(result)) merged.push(one)
    else kept.push({ id: one.id, reason: result.left.message })
  }
  return { merged, protected: kept }
})
