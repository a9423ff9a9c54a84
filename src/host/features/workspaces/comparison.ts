import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import { isFolder, resolveLinks } from "../../os/folders.ts"
import { branchAt, commitNamed, type GitPlace, git } from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import { type Base, baseOf } from "./ancestry.ts"
import { type Deliveries, readDeliveries, squashedDeliveries } from "./deliveries.ts"
import { type GitPath, listed, readable, statsInside } from "./paths.ts"
import { type FileSnapshot, snapshotOf } from "./snapshots.ts"
import { type Destination, type Standing, standingIn } from "./standing.ts"
import { type Change, changesBetween, isNested, mergeTrees } from "./trees.ts"
import { discardedNoteIn, type OpenWorktree, type Work } from "./work.ts"
import { originOf } from "./worktrees.ts"

// What a worktree has that a checkout lacks. It is worked out between trees, where nothing can be half done.

export const NESTED =
  "a merge cannot carry a submodule or a nested repository (one that is only behind needs git submodule update)"

export const conflict = (what: string, names: ReadonlyArray<string>): Refusal =>
  refusal(
    "merge_conflict",
    `Nothing was merged, because ${what}: ${listed(names)}. Settle those on either side, and merge again.`,
  )

export interface Comparison {
  readonly deliveries: Deliveries
  readonly standing: Standing
  /** The worktree's changes beyond those that stand. */
  readonly made: ReadonlyArray<Change>
  /** The destination with them, and what that changes there. */
  readonly result: string
  readonly changes: ReadonlyArray<Change>
  readonly conflicts: ReadonlyArray<GitPath>
}

export const bringsNothing = ({ changes, conflicts }: Comparison): boolean => changes.length + conflicts.length === 0

const compareGiven = Effect.fnUntraced(function* (
  work: Work,
  base: Base,
  destination: Destination,
  deliveries: Deliveries,
): Effect.fn.Return<Comparison, Refusal, Home | Scope> {
  const { place, tree: ours } = destination
  const standing = yield* standingIn(destination, base, deliveries)
  const made = yield* changesBetween(place, standing.start, work.tree)
  // To merge two commits of a submodule git opens it, and may fetch with a command from its config.
  const moved = new Set(made.filter(isNested).map(({ path }) => path))
  const differences = moved.size === 0 ? [] : yield* changesBetween(place, ours, work.tree)
  const apart = differences.flatMap(({ path }) => (moved.has(path) ? readable(path) : []))
  if (apart.length > 0) return yield* conflict(NESTED, apart)
  const { tree: result, conflicts } = yield* mergeTrees(place, { base: standing.start, ours, theirs: work.tree })
  return { deliveries, standing, made, result, changes: yield* changesBetween(place, ours, result), conflicts }
})

const compare = Effect.fnUntraced(function* (
  work: Work,
  base: Base,
  destination: Destination,
  deliveries: Deliveries,
): Effect.fn.Return<Comparison, Refusal, Home | Scope> {
  const comparison = yield* compareGiven(work, base, destination, deliveries)
  const { place, head } = destination
  if (bringsNothing(comparison) || head === undefined || base.commits.includes(head)) return comparison
  const squashed = yield* squashedDeliveries(place, base, work, head)
  if (squashed.length === 0) return comparison
  const files = new Map(deliveries.files)
  for (const [path, delivery] of squashed) {
    const stack = files.get(path) ?? []
    if (!stack.some(({ to }) => to === delivery.to)) files.set(path, [...stack, delivery])
  }
  return yield* compareGiven(work, base, destination, { ...deliveries, files: [...files] })
})

export const compareWith = Effect.fnUntraced(function* (
  open: OpenWorktree,
  work: Work,
  destination: Destination,
): Effect.fn.Return<Comparison, Refusal, Home | Scope> {
  const base = yield* baseOf(open.repository, work, destination.head)
  return yield* compare(work, base, destination, yield* readDeliveries(open))
})

/** The checkout that a worktree came from, unless its folder is gone or has become another repository's. */
export const reachOrigin = Effect.fnUntraced(function* ({
  worktree,
}: OpenWorktree): Effect.fn.Return<GitPlace, Refusal> {
  const origin = originOf(worktree)
  const gitDirectory = isFolder(origin.cwd)
    ? yield* Effect.orElseSucceed(
        git(origin, "rev-parse", "--path-format=absolute", "--git-common-dir"),
        () => undefined,
      )
    : undefined
  if (gitDirectory !== undefined && resolveLinks(gitDirectory) === resolveLinks(worktree.gitDirectory)) return origin
  return yield* refusal("workspace_unavailable", `The checkout ${origin.cwd}, which the worktree came from, is gone.`)
})

/** The files of that checkout, where it is a worktree that has been discarded. */
export const discardedOrigin = Effect.fnUntraced(function* ({
  worktree,
  parentStore,
  repository,
}: OpenWorktree): Effect.fn.Return<Destination | undefined, Refusal> {
  const work = parentStore && !isFolder(worktree.origin) ? yield* discardedNoteIn(parentStore).read() : undefined
  return work && { place: repository, tree: work.tree, head: work.heads[0], branch: work.branch }
})

export interface CheckoutComparison extends Comparison {
  readonly checkout: FileSnapshot
  readonly destination: Destination
}

/** Of the checkout's untracked files, which may be huge or secret, it reads only those that the worktree concerns. */
export const compareWithOrigin = Effect.fnUntraced(function* (
  open: OpenWorktree,
  work: Work,
): Effect.fn.Return<CheckoutComparison, Refusal, Home | Scope> {
  const origin = yield* reachOrigin(open)
  const [head, branch, deliveries] = yield* Effect.all(
    [commitNamed(origin, "HEAD"), branchAt(origin), readDeliveries(open)],
    { concurrency: 3 },
  )
  const base = yield* baseOf(open.repository, work, head)
  const concerned = new Set((yield* changesBetween(open.repository, base.tree, work.tree)).map(({ path }) => path))
  // What an earlier merge brought counts even if it is ignored there.
  const brought = deliveries.files.flatMap(([path]) =>
    statsInside(origin.cwd, path)?.isDirectory() === false ? path : [],
  )
  const checkout = yield* snapshotOf(origin, open.objects, (untracked) => [
    ...untracked.filter((path) => concerned.has(path) || path.endsWith(".gitattributes")),
    ...brought,
  ])
  const destination = { place: checkout.place, tree: checkout.tree, head, branch, checkout: origin }
  return { ...(yield* compare(work, base, destination, deliveries)), checkout, destination }
})
