import * as Effect from "effect/Effect"
import type { Refusal } from "../../../domain/refusal.ts"
import { commitNamed, type GitPlace, gitLines } from "../../os/git.ts"
import type { Base } from "./ancestry.ts"
import { type GitPath, readable } from "./paths.ts"
import { StoreFile } from "./store.ts"
import { type Change, changesBetween, type Entry, isNested, mergeTrees, treeOf } from "./trees.ts"
import type { OpenWorktree, Work } from "./work.ts"
import { mergedRefOf } from "./worktrees.ts"

// A merge arrives uncommitted, so git's history does not know of it. What each one brought is noted here, file by file.
// A note proves nothing: `standing.ts` asks the checkout whether the change is still there.

/** One change that a merge brought to one file. An entry is undefined where there was no such file. */
export interface Delivery {
  /** The file in the commit that the worktree's changes counted from. */
  readonly base: Entry | undefined
  /** The change as the worktree made it. */
  readonly from: Entry | undefined
  readonly to: Entry | undefined
  /** The file in the checkout, where the merge changed it there. */
  readonly landed?: Pick<Change, "before" | "after"> | undefined
  readonly identity?: string | undefined
  /** Its place in `Deliveries.merges`. */
  readonly merge?: number | undefined
}

/** Where `HEAD` and each branch were at the time of a merge. */
export type Tips = ReadonlyArray<readonly [ref: string, commit: string]>

export interface Deliveries {
  /** For each file, the oldest first. */
  readonly files: ReadonlyArray<readonly [GitPath, ReadonlyArray<Delivery>]>
  readonly merges: ReadonlyArray<{ readonly atMs: number; readonly tips: Tips }>
}

const BRANCHES_NOTED = 100
const PATHS_SAMPLED = 3
const SQUASHES_TRIED = 20

export const deliveriesNoteIn = (store: string): StoreFile<Deliveries> => new StoreFile(store, "merged")

export const tipsNow = Effect.fnUntraced(function* (
  place: GitPlace,
  head: string | undefined,
): Effect.fn.Return<Tips, Refusal> {
  const newest = ["--sort=-committerdate", `--count=${BRANCHES_NOTED}`, "--format=%(refname) %(objectname)"]
  const rows = yield* gitLines(place, "for-each-ref", ...newest, "refs/heads")
  const branches = rows.map((row) => row.split(" ") as [string, string])
  return head === undefined ? branches : [["HEAD", head], ...branches]
})

/** 0.1.0 kept each state that it merged as a commit on top of the one before. */
const deliveriesOfChain = Effect.fnUntraced(function* ({
  repository,
  worktree,
  baseCommit,
}: OpenWorktree): Effect.fn.Return<Deliveries, Refusal> {
  const last = yield* commitNamed(repository, mergedRefOf(worktree))
  const chain = last === undefined ? [] : yield* gitLines(repository, "rev-list", "--reverse", last, `^${baseCommit}`)
  const files = new Map<GitPath, ReadonlyArray<Delivery>>()
  for (const commit of chain) {
    for (const change of yield* changesBetween(repository, `${commit}^`, commit)) {
      const earlier = files.get(change.path) ?? []
      const base = earlier[0] ? earlier[0].base : change.before
      if (!isNested(change)) files.set(change.path, [...earlier, { base, from: change.before, to: change.after }])
    }
  }
  return { files: [...files], merges: [] }
})

export const readDeliveries = (open: OpenWorktree): Effect.Effect<Deliveries, Refusal> =>
  Effect.flatMap(deliveriesNoteIn(open.store).read(), (noted) =>
    noted ? Effect.succeed(noted) : deliveriesOfChain(open),
  )

/** `made` are the changes as the worktree made them, and `landed` what they did to the checkout. */
export const deliveriesOf = (
  made: ReadonlyArray<Change>,
  landed: ReadonlyArray<Change>,
): ReadonlyArray<readonly [GitPath, Delivery]> => {
  const byPath = new Map(landed.map(({ path, before, after }) => [path, { before, after }]))
  return made
    .filter((change) => !isNested(change))
    .map(({ path, before, after }) => [path, { base: before, from: before, to: after, landed: byPath.get(path) }])
}

/** A squash leaves no ancestry, but a commit to which the worktree would add nothing. */
export const squashedDeliveries = Effect.fnUntraced(function* (
  place: GitPlace,
  base: Base,
  work: Work,
  head: string,
): Effect.fn.Return<ReadonlyArray<readonly [GitPath, Delivery]>, Refusal> {
  const committed = work.heads[0] === undefined ? work.tree : yield* treeOf(place, work.heads[0])
  const since = [head, "--not", ...base.commits]
  for (const theirs of new Set([work.tree, committed])) {
    const made = yield* changesBetween(place, base.tree, theirs)
    const [first = [], ...others] = yield* Effect.forEach(made.slice(0, PATHS_SAMPLED), ({ path }) =>
      gitLines(place, "rev-list", "--reverse", "--min-parents=1", ...since, "--", `:(top,literal)${readable(path)}`),
    )
    const candidates = first.filter((commit) => others.every((commits) => commits.includes(commit)))
    for (const commit of candidates.slice(0, SQUASHES_TRIED)) {
      const ours = yield* treeOf(place, commit)
      const { tree, conflicts } = yield* mergeTrees(place, { base: base.tree, ours, theirs })
      if (tree === ours && conflicts.length === 0)
        return deliveriesOf(made, yield* changesBetween(place, `${commit}^`, commit))
    }
  }
  return []
})
