import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { MergePlan } from "../../domain/decisions/command.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import type { SessionSetup, Worktree } from "../../domain/values.ts"
import { resolveLinks } from "../folders.ts"
import type { Home } from "../home.ts"
import { commitNamed, DIFF_TREES, type GitPlace, git, records, runGit } from "./git.ts"
import { nestedIn } from "./nested.ts"
import { GITLINK_MODE, type Snapshot, snapshotOf, statsAt } from "./snapshots.ts"
import { mergedRefOf, originOf, placeOf, repositoryOf } from "./worktrees.ts"

// A merge is worked out between trees, where nothing can be half done, and only then written to the checkout.
// It arrives as uncommitted changes, and the checkout's index and history stay as they were.

const PATHS_SHOWN = 20
const NESTED = "a merge cannot carry a submodule or a nested repository"

export interface Merge {
  readonly origin: Snapshot
  /** The worktree's files. */
  readonly tree: string
  /** The worktree's state as a commit, from which the next merge begins. */
  readonly theirs: string
  readonly result: string
  readonly paths: ReadonlyArray<string>
}

const conflict = (what: string, paths: ReadonlyArray<string>): Refusal => {
  const more = paths.length > PATHS_SHOWN ? ` and ${paths.length - PATHS_SHOWN} more` : ""
  return refusal(
    "merge_conflict",
    `Nothing was merged, because ${what}: ${paths.slice(0, PATHS_SHOWN).join(", ")}${more}. Settle those on either side, and merge again.`,
  )
}

const mergeTrees = (place: GitPlace, ours: string, theirs: string): Effect.Effect<string, Refusal> =>
  Effect.flatMap(
    runGit(place, ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs]),
    ({ status, stdout, stderr }) => {
      const [tree, ...conflicts] = records(stdout.toString())
      if (tree === undefined) return refusal("git_failed", `A merge needs git 2.38 or later. git said: ${stderr}`)
      return status === 0 ? Effect.succeed(tree) : conflict("both sides changed", conflicts)
    },
  )

interface Change {
  readonly path: string
  readonly status: string
  readonly isNested: boolean
}

const changesBetween = (place: GitPlace, from: string, to: string): Effect.Effect<ReadonlyArray<Change>, Refusal> =>
  Effect.map(git(place, ...DIFF_TREES, "-z", "--end-of-options", from, to), (output) =>
    records(output).flatMap((record, index, all) => {
      const [before, after, , , status = ""] = record.slice(1).split(" ")
      const isNested = before === GITLINK_MODE || after === GITLINK_MODE
      return index % 2 === 0 ? { isNested, status, path: all[index + 1] ?? "" } : []
    }),
  )

const nestedAmong = (changes: ReadonlyArray<Change>): ReadonlyArray<string> =>
  changes.flatMap(({ path, isNested }) => (isNested ? path : []))

/** Git would overwrite an ignored file that is in the way of a new one, or of one of its folders. */
const inTheWay = (checkout: string, changes: ReadonlyArray<Change>): ReadonlyArray<string> => {
  const leaving = new Set(changes.flatMap(({ path, status }) => (status === "D" ? path : [])))
  const isBlocked = (path: string, needsFolder: boolean): boolean => {
    if (path === "." || leaving.has(path)) return false
    const stats = statsAt(checkout, path)
    return stats === undefined ? isBlocked(dirname(path), true) : !(needsFolder && stats.isDirectory())
  }
  return changes.flatMap(({ path, status }) => (status === "A" && isBlocked(path, false) ? path : []))
}

/** A file that an earlier merge brought is untracked. If it is ignored too, a snapshot lacks it, though nobody deleted it. */
const withMergedFiles = Effect.fnUntraced(function* (
  origin: Snapshot,
  merged: string,
): Effect.fn.Return<Snapshot, Refusal> {
  const { place, tree } = origin
  const isFile = (path: string): boolean => {
    const folder = dirname(join(place.cwd, path))
    return statsAt(place.cwd, path)?.isDirectory() === false && resolveLinks(folder) === folder
  }
  const missing = records(yield* git(place, ...DIFF_TREES, "-z", "--name-only", "--diff-filter=D", merged, tree))
  const input = missing.flatMap((path) => (isFile(path) ? `${path}\0` : [])).join("")
  if (input === "") return origin
  yield* git({ ...place, input }, "update-index", "--add", "-z", "--stdin")
  return { ...origin, tree: yield* git(place, "write-tree") }
})

const workOut = Effect.fnUntraced(function* (
  worktree: Worktree,
  { workspace }: SessionSetup,
  readTree: Effect.Effect<string, Refusal, Home | Scope>,
): Effect.fn.Return<Merge, Refusal, Home | Scope> {
  // Each runs to its end, since a git that is cut short may still write to a scratch folder that is being removed.
  const read = yield* Effect.all(
    [readTree, snapshotOf(originOf(worktree), "keep"), commitNamed(repositoryOf(worktree), mergedRefOf(worktree))],
    { concurrency: 3, mode: "either" },
  )
  const [tree, files, merged] = yield* Effect.all(read)
  const origin = merged === undefined ? files : yield* withMergedFiles(files, merged)
  const { place } = origin
  const base = merged ?? workspace.baseCommit ?? ""
  const commit = (files: string): Effect.Effect<string, Refusal> =>
    git(place, "commit-tree", "-p", base, "-m", "Drover merge", "--end-of-options", files)
  const [ours, theirs, made] = yield* Effect.all(
    [commit(origin.tree), commit(tree), changesBetween(place, base, tree)],
    { concurrency: 3 },
  )
  // To merge two commits of a submodule git opens it, and may fetch with a command from its config.
  const moved = new Set(nestedAmong(made))
  const apart =
    moved.size === 0
      ? []
      : nestedAmong(yield* changesBetween(place, origin.tree, tree)).filter((path) => moved.has(path))
  if (apart.length > 0) return yield* conflict(NESTED, apart)
  const result = yield* mergeTrees(place, ours, theirs)
  const changes = yield* changesBetween(place, origin.tree, result)
  const nested = nestedAmong(changes)
  if (nested.length > 0) return yield* conflict(NESTED, nested)
  // Only the checkout's index could record such a deletion, and a merge leaves that alone.
  const unseen = changes.flatMap(({ path, status }) => (status === "D" && origin.skipped.has(path) ? path : []))
  if (unseen.length > 0) return yield* conflict("a sparse checkout or skip-worktree would hide the deletion of", unseen)
  const blocked = inTheWay(worktree.origin, changes)
  if (blocked.length > 0) return yield* conflict("an ignored file or a folder is in the way of", blocked)
  return { origin, tree, theirs, result, paths: changes.map(({ path }) => path) }
})

/** Works out what merging `tree` would do, and changes no file. It refuses unless all of it can be brought over. */
export const workOutMerge = (
  worktree: Worktree,
  setup: SessionSetup,
  tree: string,
): Effect.Effect<Merge, Refusal, Home | Scope> => workOut(worktree, setup, Effect.succeed(tree))

const wholeTreeOf = Effect.fnUntraced(function* (worktree: Worktree): Effect.fn.Return<string, Refusal, Home | Scope> {
  const snapshot = yield* snapshotOf(placeOf(worktree), "keep")
  const { edited } = yield* nestedIn(snapshot)
  return edited.length > 0 ? yield* conflict(NESTED, edited) : snapshot.tree
})

/** Pins the worktree as it is now, so that what is approved is what is merged. */
export const planMerge = (worktree: Worktree, setup: SessionSetup): Effect.Effect<MergePlan, Refusal, Home> =>
  workOut(worktree, setup, wholeTreeOf(worktree)).pipe(
    Effect.map(({ tree, paths }) => ({ tree, fileCount: paths.length })),
    Effect.scoped,
  )

/** Git checks that each file is still as the snapshot saw it before it writes any. */
export const writeMerge = Effect.fnUntraced(function* (
  worktree: Worktree,
  { origin, theirs, result }: Merge,
): Effect.fn.Return<void, Refusal> {
  yield* git(origin.place, "read-tree", "-m", "-u", origin.tree, result)
  yield* git(origin.place, "update-ref", mergedRefOf(worktree), theirs)
})
