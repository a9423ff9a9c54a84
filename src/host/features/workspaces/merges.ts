import { renameSync } from "node:fs"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { MergePlan } from "../../../domain/decisions/command.ts"
import type { MergeResult } from "../../../domain/decisions/merging.ts"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import type { PendingMerge, WorktreeOwner } from "../../../domain/worktree.ts"
import { type GitPlace, shortName } from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import { baseOf } from "./ancestry.ts"
import { type CheckoutComparison, compareWithOrigin, conflict, NESTED, reachOrigin } from "./comparison.ts"
import { type Deliveries, deliveriesNoteIn, deliveriesOf, tipsNow } from "./deliveries.ts"
import { nestedIn } from "./nested.ts"
import type { GitPath } from "./paths.ts"
import { readable } from "./paths.ts"
import { onFiles } from "./staging.ts"
import { keepObjects, pinTrees, StoreFile, writeCheckpoint } from "./store.ts"
import { isNested, objectOf } from "./trees.ts"
import { type OpenWorktree, openWorktree, readWork, unfinishedIn, type Work } from "./work.ts"
import { placeOf } from "./worktrees.ts"
import { blockedAmong, writeTree } from "./writer.ts"

// A merge arrives as uncommitted changes, and the checkout's index and history stay as they were.

const requireSettled = (checkout: GitPlace): Effect.Effect<void, Refusal> =>
  Effect.flatMap(unfinishedIn(checkout), (unfinished) =>
    unfinished === undefined
      ? Effect.void
      : refusal("merge_conflict", `Nothing was merged, because ${unfinished}. Finish or abort that, and merge again.`),
  )

/** Works out what a merge would do, and changes no file. It refuses unless all of the work can be brought over. */
const workOut = Effect.fnUntraced(function* (
  open: OpenWorktree,
  work: Work,
): Effect.fn.Return<CheckoutComparison, Refusal, Home | Scope> {
  yield* requireSettled(yield* reachOrigin(open))
  const comparison = yield* compareWithOrigin(open, work)
  const { checkout, changes, conflicts } = comparison
  // Only the checkout's index could record such a deletion, and a merge leaves that alone.
  const unseen = changes.filter(({ path, after }) => after === undefined && checkout.skipped.has(path))
  const obstacles = {
    "both sides changed": conflicts,
    [NESTED]: changes.filter(isNested).map(({ path }) => path),
    "a sparse checkout or skip-worktree would hide the deletion of": unseen.map(({ path }) => path),
    "an ignored or untracked file is in the way of": blockedAmong(checkout.place.cwd, changes),
  }
  for (const [what, paths] of Object.entries(obstacles))
    if (paths.length > 0) return yield* conflict(what, paths.map(readable))
  return comparison
})

/** Pins the worktree as it is now, so that what is approved is what is merged. */
export const planMerge = Effect.fnUntraced(function* (
  session: WorktreeOwner,
): Effect.fn.Return<MergePlan, Refusal, Home | Scope> {
  const open = yield* openWorktree(session)
  const { work, files } = yield* readWork(open)
  if (files !== undefined) {
    yield* requireSettled(placeOf(open.worktree))
    const { edited } = yield* nestedIn(files)
    if (edited.length > 0) return yield* conflict(NESTED, edited)
  }
  yield* workOut(open, work)
  yield* pinTrees(open.repository, open.store, (yield* baseOf(open.repository, work, undefined)).tree, work.tree)
  return { tree: work.tree, checkpoint: yield* writeCheckpoint(open.store, work) }
}, Effect.scoped)

export interface WorkedOutMerge extends CheckoutComparison {
  readonly open: OpenWorktree
  readonly work: Work
}

/** A pinned worktree against the checkout as it is now. */
export const workOutMerge = Effect.fnUntraced(function* (
  session: WorktreeOwner,
  { checkpoint }: PendingMerge,
): Effect.fn.Return<WorkedOutMerge, Refusal, Home | Scope> {
  const open = yield* openWorktree(session)
  const work = checkpoint && (yield* new StoreFile<Work>(open.store, checkpoint).read())
  if (!work) return yield* refusal("host_stopped", "The host stopped during this merge. Merge again.")
  return { ...(yield* workOut(open, work)), open, work }
})

const deliveriesAfter = Effect.fnUntraced(function* (
  merge: WorkedOutMerge,
  identityOf: (path: GitPath) => string | undefined,
): Effect.fn.Return<Deliveries, Refusal> {
  const { open, deliveries, standing, made, changes, destination } = merge
  const files = new Map(standing.files)
  for (const [path, delivery] of deliveriesOf(made, changes)) {
    const earlier = standing.files.get(path)
    const base = earlier ? standing.base.get(path) : delivery.base
    files.set(path, [
      ...(earlier ?? []),
      { ...delivery, base, identity: identityOf(path), merge: deliveries.merges.length },
    ])
  }
  const entries = [...files.values()].flat().flatMap(({ base, from, to }) => [base, from, to])
  yield* keepObjects(open.repository, open.store, entries.filter((entry) => entry !== undefined).map(objectOf))
  const tips = yield* tipsNow(open.repository, destination.head)
  return { files: [...files], merges: [...deliveries.merges, { atMs: yield* Clock.currentTimeMillis, tips }] }
})

export const writeMerge = Effect.fnUntraced(function* (
  merge: WorkedOutMerge,
): Effect.fn.Return<MergeResult, Refusal, Home> {
  const { open, work, checkout, result, changes, standing, destination } = merge
  // It is written before the files, since that needs room, and counts only once they are in place.
  const draft = new StoreFile<Deliveries>(open.store, "merging")
  const adopt = onFiles(draft.file, () => renameSync(draft.file, deliveriesNoteIn(open.store).file))
  yield* writeTree({
    from: checkout,
    to: result,
    store: open.store,
    permissions: new Map(work.permissions),
    beforeSwaps: (identityOf) => Effect.flatMap(deliveriesAfter(merge, identityOf), (after) => draft.write(after)),
    afterSwaps: Effect.ignore(adopt),
  })
  return {
    mergedFiles: changes.length,
    branch: destination.branch && shortName(destination.branch),
    broughtAgain: changes.flatMap(({ path }) => (standing.backedOut.has(path) ? readable(path) : [])),
    leftAsEdited: standing.edited.map(readable),
  }
})
