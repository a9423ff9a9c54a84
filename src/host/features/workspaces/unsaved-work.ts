import { relative } from "node:path"
import { groupBy } from "effect/Array"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Refusal } from "../../../domain/refusal.ts"
import { isFolder } from "../../os/folders.ts"
import { commitNamed, git, gitLines, withVariables } from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import { baseOf, tipsOfBase } from "./ancestry.ts"
import { bringsNothing, compareWith, compareWithOrigin, discardedOrigin } from "./comparison.ts"
import { readDeliveries } from "./deliveries.ts"
import { nestedIn, unpushedIn } from "./nested.ts"
import type { GitPath } from "./paths.ts"
import { listed, readable } from "./paths.ts"
import { type FileSnapshot, ignoredIn, withIndexCopy } from "./snapshots.ts"
import { changesBetween, isNested, treeOf } from "./trees.ts"
import { discardedNoteIn, lastHeadOf, type OpenWorktree, readWork, unfinishedIn, type Work } from "./work.ts"
import { branchOf, isLocked, ownerIdOf, placeOf } from "./worktrees.ts"

// Before anything of a worktree is deleted, it is looked for elsewhere, as things stand now.

const FILES_NAMED_IN_A_FOLDER = 5

/** A folder with many of them, such as node_modules, is named once. */
const summarized = (paths: ReadonlyArray<string>): ReadonlyArray<string> =>
  Object.entries(groupBy(paths, (path) => `/${path.split("/", 1)}`)).flatMap(([top, inside]) =>
    inside.length > FILES_NAMED_IN_A_FOLDER ? `${top.slice(1)}/ (${inside.length} files)` : inside,
  )

/** What a worktree's index holds, as a tree. Call it only where the index has no conflicts. */
const stagedTree = ({ worktree, objects }: OpenWorktree): Effect.Effect<string, Refusal, Home | Scope> =>
  Effect.flatMap(withIndexCopy(placeOf(worktree)), (place) => git(withVariables(place, objects), "write-tree"))

/** The work that only the worktree's folder can hold, since no tree has it. */
export const beyondGit = Effect.fnUntraced(function* (
  open: OpenWorktree,
  files: FileSnapshot,
): Effect.fn.Return<string | undefined, Refusal, Home | Scope> {
  const nested = yield* nestedIn(files)
  const moved = (yield* changesBetween(open.repository, yield* stagedTree(open), files.tree)).filter(isNested)
  const unpushed = yield* unpushedIn(open.worktree, nested)
  const repositories = [...new Set([...nested.edited, ...unpushed, ...moved.map(({ path }) => readable(path))])]
  const ignored = yield* Effect.forEach([files, ...nested.unedited], (snapshot) => {
    const folder = relative(open.worktree.path, snapshot.place.cwd)
    return Effect.map(ignoredIn(snapshot), (paths) => paths.map((path) => (folder ? `${folder}/${path}` : path)))
  })
  const kinds = {
    "a submodule or nested repository with uncommitted or unpushed work, or at another commit": repositories,
    "ignored files": summarized(ignored.flat()),
  }
  const found = Object.entries(kinds).flatMap(([kind, names]) => (names.length > 0 ? `${kind}: ${listed(names)}` : []))
  return found.length > 0 ? found.join("; and ") : undefined
})

/** Gives something where a merge would bring nothing: to the checkout that the worktree came from, or to the branch that it began from. */
export const mergedStateOf = Effect.fnUntraced(function* (
  open: OpenWorktree,
  work: Work,
): Effect.fn.Return<{ readonly inDoubt: ReadonlyArray<GitPath> } | undefined, Refusal, Home | Scope> {
  const { repository: place, worktree } = open
  const discarded = yield* discardedOrigin(open)
  const comparisons = [
    discarded ? compareWith(open, work, discarded) : compareWithOrigin(open, work),
    ...(yield* tipsOfBase(place, worktree.baseBranch)).map((head) =>
      Effect.flatMap(treeOf(place, head), (tree) =>
        compareWith(open, work, { place, tree, head, branch: worktree.baseBranch }),
      ),
    ),
  ]
  const merged = comparisons.map((comparison) => Effect.filterOrFail(comparison, bringsNothing))
  return yield* Effect.orElseSucceed(
    Effect.map(Effect.firstSuccessOf(merged), ({ standing }) => standing),
    () => undefined,
  )
})

/** Whether a commit has ancestors that neither the base nor a branch or tag of the user's has. */
const isOnlyHere = (
  open: OpenWorktree,
  commit: string,
  ...others: ReadonlyArray<string>
): Effect.Effect<boolean, Refusal> => {
  const began = open.baseCommit === undefined ? [] : [open.baseCommit]
  const elsewhere = ["--not", ...began, ...others, "--exclude=drover/*", "--branches", "--remotes", "--tags"]
  return Effect.map(
    gitLines(open.repository, "rev-list", "--max-count=1", "--ignore-missing", commit, ...elsewhere),
    (commits) => commits.length > 0,
  )
}

const UNCOMMITTED = "Its worktree has uncommitted or untracked files that are not merged."
const UNMERGED = "Its worktree has unmerged commits."

const unsavedIn = Effect.fnUntraced(function* (
  open: OpenWorktree,
  work: Work,
  staged: string,
): Effect.fn.Return<string | undefined, Refusal, Home | Scope> {
  const { repository } = open
  const [head] = work.heads
  if (head === undefined) return UNCOMMITTED
  const stagedPaths = new Set((yield* changesBetween(repository, head, staged)).map(({ path }) => path))
  if ((yield* changesBetween(repository, staged, work.tree)).some(({ path }) => stagedPaths.has(path)))
    return "Its worktree has uncommitted changes that are staged, and are not in its files."
  const isDirty = work.tree !== (yield* treeOf(repository, head))
  if (!isDirty && !(yield* isOnlyHere(open, head))) return undefined
  const merged = yield* mergedStateOf(open, work)
  if (merged === undefined) return isDirty ? UNCOMMITTED : UNMERGED
  if (merged.inDoubt.length > 0)
    return `Its worktree was merged, but little of that is left in ${listed(merged.inDoubt.map(readable))}. It may have been backed out.`
  // Commits whose changes were all taken back again bring nothing either, and yet nobody merged them.
  const isEmpty = work.tree === (yield* baseOf(repository, work, undefined)).tree
  const wasNeverMerged = isEmpty && (yield* readDeliveries(open)).merges.length === 0
  return wasNeverMerged && (yield* isOnlyHere(open, head)) ? UNMERGED : undefined
})

/** What would be lost with a worktree, its branch and its store. */
export const unsavedWork = Effect.fnUntraced(function* (
  open: OpenWorktree,
): Effect.fn.Return<string | undefined, Refusal, Home | Scope> {
  const { worktree, repository, store } = open
  const tip = yield* commitNamed(repository, `refs/heads/${branchOf(ownerIdOf(worktree))}`)
  const hasStrayCommits = (
    commits: ReadonlyArray<string | undefined>,
    judged: ReadonlyArray<string>,
  ): Effect.Effect<boolean, Refusal> =>
    Effect.exists(commits, (commit) =>
      commit === undefined ? Effect.succeed(false) : isOnlyHere(open, commit, ...judged),
    )

  if (isLocked(worktree)) return "Its worktree is locked."
  const discarded = isFolder(worktree.path) ? undefined : yield* discardedNoteIn(store).read()
  if (!isFolder(worktree.path) && discarded === undefined)
    return (yield* hasStrayCommits([tip, yield* lastHeadOf(open)], [])) ? UNMERGED : undefined

  const { work, files } = yield* readWork(open)
  if (files !== undefined) {
    const unfinished = yield* unfinishedIn(placeOf(worktree))
    if (unfinished !== undefined) return `Its worktree ${unfinished}.`
    const beyond = yield* beyondGit(open, files)
    if (beyond !== undefined) return `Its worktree has ${beyond}.`
  }
  const staged = discarded ? yield* treeOf(repository, discarded.staged) : yield* stagedTree(open)
  return (yield* unsavedIn(open, work, staged)) ?? ((yield* hasStrayCommits([tip], work.heads)) ? UNMERGED : undefined)
})
