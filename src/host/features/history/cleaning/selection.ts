import { existsSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { isOpen } from "../../../../domain/delegation.ts"
import type { SessionId } from "../../../../domain/ids.ts"
import type { Refusal } from "../../../../domain/refusal.ts"
import type { Session } from "../../../../domain/session.ts"
import { isChanging, ownsWorktree, type WorktreeOwner } from "../../../../domain/worktree.ts"
import { LogDatabase } from "../../../../eventlog/database.ts"
import { openWorkersOf } from "../../../../projections/delegations.ts"
import type { Lifetime } from "../../../core/lifetime.ts"
import { Home } from "../../../os/home.ts"
import { unlessForced } from "../../workspaces/forced-stop.ts"
import { foreignAdvice, isForeign } from "../../workspaces/location.ts"
import { branchersOf, type Locating, locate, sharersOf } from "../../workspaces/relocation.ts"
import { storeOf } from "../../workspaces/store.ts"
import { unsavedWork } from "../../workspaces/unsaved-work.ts"
import { discardedNoteIn, openWorktree } from "../../workspaces/work.ts"
import { worktreesFolderOf } from "../../workspaces/worktrees.ts"

export type Judging = Locating | Lifetime

/** Why a session must stay, or else what goes with it. A branch stays where it may hold the only copy of a commit. */
export type Fitness =
  | { readonly keptFor: string; readonly removes?: undefined }
  | { readonly keptFor?: undefined; readonly removes: "nothing" | "worktree" | "worktree and branch" }

/** Why a session's own state forbids erasing it. */
const busyReason = ({ run, queue, delegation, exports, worktree }: Session): string | undefined => {
  if (run !== undefined) return "It has an active run."
  if (queue.entries.length > 0) return "It has queued follow-ups."
  if (delegation !== undefined && isOpen(delegation)) return "Its delegation is open."
  if (exports.length > 0) return "It is being exported."
  return isChanging(worktree) || worktree?.merge !== undefined ? "Its worktree is being made or merged." : undefined
}

/** What cannot be checked counts as unsaved. */
const checked = <R>(
  check: Effect.Effect<string | undefined, Refusal, R>,
): Effect.Effect<string | undefined, never, R | Home | Lifetime> =>
  Effect.catchAll(Effect.flatten(unlessForced(check)), (error) =>
    Effect.succeed(`Its worktree cannot be checked for unsaved work. ${error.message}`.trim()),
  )

const fitnessOfWorktree = Effect.fnUntraced(function* (
  session: WorktreeOwner,
  leaving: ReadonlySet<SessionId>,
  isNamed: boolean,
): Effect.fn.Return<Fitness, Refusal, Judging> {
  const home = yield* Home
  const { id } = session
  const { worktree } = session.setup
  const isPresent = existsSync(join(worktreesFolderOf(home), id))
  if (session.worktree.status === "failed" && !isPresent) return { removes: "nothing" }
  if (isForeign(home, worktree)) {
    if (isPresent) return { keptFor: `${foreignAdvice(worktree)} The copy in this one cannot be checked.` }
    return isNamed
      ? { removes: "nothing" }
      : { keptFor: `${foreignAdvice(worktree)} To erase the session and leave that alone, name it with --session.` }
  }
  const users = [...(yield* sharersOf(session)), ...(yield* branchersOf(session)).map((brancher) => brancher.id)]
  const user = users.find((other) => !leaving.has(other))
  if (user !== undefined) return { keptFor: `Its worktree is in use by ${user}.` }
  const isDiscarded = !isPresent && discardedNoteIn(storeOf(home, id)).exists()
  if (!isPresent && !isDiscarded && !existsSync(worktree.gitDirectory)) return { removes: "nothing" }
  const unsaved = yield* checked(Effect.scoped(Effect.flatMap(openWorktree(session), unsavedWork)))
  if (unsaved === undefined) return { removes: "worktree and branch" }
  if (!isDiscarded) return { keptFor: unsaved }
  return isNamed
    ? { removes: "worktree" }
    : { keptFor: `${unsaved} It was discarded. To erase it, name it with --session.` }
})

/** Judges a session as it is now, which it gives too. `leaving` are those that go with it. `isNamed` is set where the user chose it by id. */
export const fitnessOf = Effect.fnUntraced(function* (
  given: Session,
  leaving: ReadonlySet<SessionId>,
  isNamed: boolean,
): Effect.fn.Return<Fitness & { readonly session: Session }, Refusal, Judging> {
  const session = yield* locate(given)
  const hasOpenWorkers = openWorkersOf(yield* LogDatabase, session.id).length > 0
  const keptFor = busyReason(session) ?? (hasOpenWorkers ? "One of its Workers has an open delegation." : undefined)
  if (keptFor !== undefined) return { session, keptFor }
  if (!ownsWorktree(session)) return { session, removes: "nothing" }
  return { session, ...(yield* fitnessOfWorktree(session, leaving, isNamed)) }
})
