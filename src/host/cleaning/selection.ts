import { existsSync } from "node:fs"
import { dirname } from "node:path"
import * as Effect from "effect/Effect"
import { isInside } from "../../domain/authority.ts"
import { isOpen } from "../../domain/delegation.ts"
import type { Refusal } from "../../domain/refusal.ts"
import type { Session } from "../../domain/session.ts"
import type { SessionSetup, Worktree } from "../../domain/values.ts"
import { LogDatabase } from "../../eventlog/database.ts"
import { openWorkersOf } from "../../projections/delegations.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { sessionsWorkingIn } from "../../projections/sessions.ts"
import type { Home } from "../home.ts"
import type { Lifetime } from "../lifetime.ts"
import { unlessForced } from "../workspaces/forced-stop.ts"
import { commitNamed, git } from "../workspaces/git.ts"
import { hasUnpushed, nestedIn } from "../workspaces/nested.ts"
import { snapshotOf } from "../workspaces/snapshots.ts"
import { branchOf, mergedRefOf, placeOf, repositoryOf } from "../workspaces/worktrees.ts"

/** Why a session's own state forbids erasing it. */
const busyReason = ({ run, queue, delegation, exports, worktree }: Session): string | undefined => {
  if (run !== undefined) return "It has an active run."
  if (queue.entries.length > 0) return "It has queued follow-ups."
  if (delegation !== undefined && isOpen(delegation)) return "Its delegation is open."
  if (exports.length > 0) return "It is being exported."
  return worktree?.status === "pending" || worktree?.merge !== undefined
    ? "Its worktree is being made or merged."
    : undefined
}

/** What would be lost with a worktree and its branch. Work that a merge or another branch has is not lost. */
const unsavedWork = (
  sessionId: string,
  worktree: Worktree,
  { workspace }: SessionSetup,
): Effect.Effect<string | undefined, Refusal, Home> =>
  Effect.gen(function* () {
    const [repository, branch] = [repositoryOf(worktree), branchOf(sessionId)]
    const isPresent = existsSync(worktree.path)
    if (!isPresent && !existsSync(worktree.gitDirectory)) return undefined
    const treeOf = (commit: string): Effect.Effect<string, Refusal> => git(repository, "rev-parse", `${commit}^{tree}`)
    const merged = yield* Effect.flatMap(commitNamed(repository, mergedRefOf(worktree)), (commit) =>
      commit ? treeOf(commit) : Effect.succeed(undefined),
    )
    const [tip, head] = [
      yield* commitNamed(repository, `refs/heads/${branch}`),
      isPresent ? yield* commitNamed(placeOf(worktree), "HEAD") : undefined,
    ]
    const snapshot = isPresent ? yield* snapshotOf(placeOf(worktree), "discard") : undefined
    const { edited = [], repositories = [] } = snapshot ? yield* nestedIn(snapshot) : {}
    if (edited.length > 0 || (yield* hasUnpushed(worktree, repositories)))
      return "Its worktree has a submodule or a nested repository with uncommitted or unpushed work."
    const files = snapshot?.tree
    const isMerged = files !== undefined && files === merged
    // Only the snapshot sees an edit that the index hides, and only the status sees one that is staged and then undone.
    // The status must stay out of nested repositories, where git would obey their config.
    if (
      files !== undefined &&
      !isMerged &&
      ((head !== undefined && files !== (yield* treeOf(head))) ||
        (yield* git(
          placeOf(worktree),
          "status",
          "--porcelain",
          "--untracked-files=all",
          "--ignore-submodules=dirty",
        )) !== "")
    ) {
      return "Its worktree has uncommitted or untracked files."
    }
    for (const commit of new Set([head, tip])) {
      if (commit === undefined || (isMerged && commit === head) || (yield* treeOf(commit)) === merged) continue
      const elsewhere = [`^${workspace.baseCommit}`, "--not", "--exclude=drover/*", "--branches", "--remotes", "--tags"]
      if ((yield* git(repository, "rev-list", "--max-count=1", commit, ...elsewhere)) !== "")
        return "Its worktree has unmerged commits."
    }
    return undefined
  }).pipe(Effect.scoped)

/** Why a session must stay, if it must. `leaving` are the sessions that go with it. */
export const protectionOf = Effect.fnUntraced(function* (
  session: Session,
  leaving: ReadonlySet<string>,
): Effect.fn.Return<string | undefined, never, Home | Lifetime | LogDatabase | SessionStates> {
  const [db, states, { id, setup }] = [yield* LogDatabase, yield* SessionStates, session]
  const reason =
    busyReason(session) ?? (openWorkersOf(db, id).length > 0 ? "One of its Workers has an open delegation." : undefined)
  const { worktree } = setup
  if (reason !== undefined || worktree === undefined) return reason
  const user = sessionsWorkingIn(db, setup.projectPath, dirname(worktree.path)).find((other) => {
    const used = other === id || leaving.has(other) ? undefined : states.getUnlessQuarantined(other)?.setup
    return (
      used !== undefined && (isInside(worktree.path, used.workspace.path) || used.worktree?.origin === worktree.path)
    )
  })
  if (user !== undefined) return `Its worktree is in use by ${user}.`
  return yield* Effect.orElseSucceed(
    Effect.flatten(unlessForced(unsavedWork(id, worktree, setup))),
    () => "Its worktree cannot be checked for unsaved work.",
  )
})
