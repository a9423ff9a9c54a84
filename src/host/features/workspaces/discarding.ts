import { renameSync, rmSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { SessionId } from "../../../domain/ids.ts"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import type { WorktreeOwner } from "../../../domain/worktree.ts"
import { isFolder } from "../../os/folders.ts"
import { branchAt, commitNamed, git, gitLines, shortName, withVariables } from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import { pointRecordAt } from "./location.ts"
import { dropParticulars, keepParticulars, NO_PARTICULARS, restoreParticulars } from "./particulars.ts"
import { branchersOf, type Locating } from "./relocation.ts"
import { snapshotOf, withIndexCopy } from "./snapshots.ts"
import { ensureFolder, onFiles } from "./staging.ts"
import { pinTrees } from "./store.ts"
import { commitOf, treeOf } from "./trees.ts"
import { beyondGit } from "./unsaved-work.ts"
import type { ReadWork } from "./work.ts"
import {
  type DiscardedWork,
  discardedNoteIn,
  lastHeadOf,
  type OpenWorktree,
  openWorktree,
  readWork,
  unfinishedIn,
} from "./work.ts"
import {
  addCheckout,
  branchOf,
  discardedRefOf,
  isLocked,
  ownerIdOf,
  placeOf,
  removeCheckout,
  repositoryOf,
  transitFolderOf,
} from "./worktrees.ts"
import { writeTree } from "./writer.ts"

// A discarded worktree's commits stay in the repository under a ref, and its uncommitted files go to the session's store.
// Either direction may be cut at any point and run again.

/** `leaving` are the sessions whose worktrees are discarded first. */
export const requireNoBranchers = Effect.fnUntraced(function* (
  session: WorktreeOwner,
  leaving: ReadonlySet<SessionId> = new Set(),
): Effect.fn.Return<void, Refusal, Locating> {
  const brancher = (yield* branchersOf(session)).find(
    ({ id, worktree }) => worktree?.status !== "discarded" && worktree?.status !== "failed" && !leaving.has(id),
  )
  if (brancher !== undefined)
    return yield* refusal(
      "worktree_in_use",
      `The worktree of ${brancher.id} merges into this one. Merge or discard that first: drover discard ${brancher.id}`,
    )
})

/** Reads a worktree that is there, and refuses if discarding it would lose something. */
export const readDiscardable = Effect.fnUntraced(function* (
  open: OpenWorktree,
  force: boolean,
): Effect.fn.Return<ReadWork, Refusal, Home | Scope> {
  if (isLocked(open.worktree))
    return yield* refusal(
      "worktree_in_use",
      `The worktree is locked. Unlock it with: git worktree unlock ${open.worktree.path}`,
    )
  const unfinished = yield* unfinishedIn(placeOf(open.worktree))
  if (unfinished !== undefined) return yield* refusal("worktree_in_use", `${unfinished}. Finish or abort that first.`)
  const { work, files } = yield* readWork(open)
  if (work.heads.length === 0)
    return yield* refusal(
      "no_commit",
      `${open.worktree.path} is on a branch that has no commit yet. Commit there first.`,
    )
  const beyond = files === undefined || force ? undefined : yield* beyondGit(open, files)
  if (beyond === undefined) return { work, files }
  return yield* refusal(
    "unsaved_work",
    `Nothing was discarded, because the worktree has ${beyond}. To delete those with it, add --force.`,
  )
})

/** Refuses before anything is stored. The discard itself looks again, once the agents there have ended. */
export const checkDiscard = Effect.fnUntraced(function* (
  session: WorktreeOwner,
  force: boolean,
): Effect.fn.Return<void, Refusal, Locating | Scope> {
  const open = yield* openWorktree(session)
  yield* requireNoBranchers(session)
  if (isFolder(open.worktree.path)) yield* readDiscardable(open, force)
}, Effect.scoped)

const presentWork = Effect.fnUntraced(function* (
  open: OpenWorktree,
  force: boolean,
): Effect.fn.Return<DiscardedWork, Refusal, Home | Scope> {
  const { work, files } = yield* readDiscardable(open, force)
  const place = placeOf(open.worktree)
  // What is staged is in the repository already, so that is where its tree goes too.
  const index = yield* git(yield* withIndexCopy(place), "write-tree")
  const isStaged = index !== (yield* treeOf(place, "HEAD"))
  const staged = isStaged ? yield* commitOf(place, index, ...work.heads) : yield* git(place, "rev-parse", "HEAD")
  yield* pinTrees(open.repository, open.store, yield* treeOf(place, "HEAD"), work.tree)
  const particulars = files ? yield* keepParticulars(files, open.store) : NO_PARTICULARS
  return { ...work, branch: yield* branchAt(place), staged, particulars }
})

/** Of a worktree that someone deleted, its last commit is all that is left. */
const deletedWork = Effect.fnUntraced(function* (open: OpenWorktree): Effect.fn.Return<DiscardedWork, Refusal> {
  const { repository, worktree, baseCommit } = open
  const branch = `refs/heads/${branchOf(ownerIdOf(worktree))}`
  const forkPoints = baseCommit === undefined ? [] : [baseCommit]
  const head = (yield* lastHeadOf(open)) ?? (yield* commitNamed(repository, branch)) ?? baseCommit ?? "HEAD"
  return {
    tree: yield* treeOf(repository, head),
    heads: [head],
    forkPoints,
    permissions: [],
    branch,
    staged: head,
    particulars: NO_PARTICULARS,
  }
})

export const discardWorktree = Effect.fnUntraced(function* (
  session: WorktreeOwner,
  force: boolean,
): Effect.fn.Return<void, Refusal, Home | Scope> {
  const open = yield* openWorktree(session)
  const { worktree, store } = open
  const note = discardedNoteIn(store)
  if (isFolder(worktree.path) || !note.exists()) {
    const work = isFolder(worktree.path) ? yield* presentWork(open, force) : yield* deletedWork(open)
    // Git does not sync what it writes by default, and the files are about to go.
    const repository = { ...repositoryOf(worktree), settings: ["core.fsync=committed,reference"] }
    yield* git(repository, "update-ref", discardedRefOf(worktree), work.staged)
    yield* note.write(work)
  }
  yield* removeCheckout(worktree)
}, Effect.scoped)

/** The worktree goes back on its branch, unless that has moved or is checked out elsewhere. Then its `HEAD` is detached. */
const checkOutHead = Effect.fnUntraced(function* (
  { worktree, repository }: OpenWorktree,
  path: string,
  branch: string | undefined,
  head: string,
): Effect.fn.Return<void, Refusal> {
  if (branch === undefined) return yield* addCheckout(worktree, path, head, "--detach")
  const tip = yield* commitNamed(repository, branch)
  if (tip === undefined) return yield* addCheckout(worktree, path, head, "--no-track", "-b", shortName(branch))
  const isTaken = (yield* gitLines(repository, "worktree", "list", "--porcelain")).includes(`branch ${branch}`)
  return yield* tip === head && !isTaken
    ? addCheckout(worktree, path, shortName(branch))
    : addCheckout(worktree, path, head, "--detach")
})

const rebuild = Effect.fnUntraced(function* (
  open: OpenWorktree,
  { tree, heads, branch, staged, particulars }: DiscardedWork,
): Effect.fn.Return<void, Refusal, Home | Scope> {
  const { worktree, objects, store } = open
  const [head = staged] = heads
  // Git names its record after the folder, so the folder in transit has the worktree's own name.
  const path = join(transitFolderOf(worktree), ownerIdOf(worktree))
  const place = { ...withVariables(placeOf(worktree), { GIT_WORK_TREE: path }), cwd: path }
  yield* removeCheckout(worktree)
  yield* checkOutHead(open, path, branch, head)
  yield* writeTree({ from: yield* snapshotOf(place, objects), to: tree, store })
  yield* restoreParticulars(path, store, particulars)
  if (staged !== head) yield* git(place, "read-tree", "-m", "-i", staged)
  yield* pointRecordAt(worktree)
  yield* onFiles(worktree.path, () => renameSync(path, worktree.path))
})

export const restoreWorktree = Effect.fnUntraced(function* (
  session: WorktreeOwner,
): Effect.fn.Return<void, Refusal, Home | Scope> {
  const open = yield* openWorktree(session)
  const { worktree, store } = open
  const note = discardedNoteIn(store)
  if (!isFolder(worktree.path)) {
    const work = yield* note.read()
    if (work === undefined)
      return yield* refusal("workspace_unavailable", `The files of the discarded worktree are missing from ${store}.`)
    yield* Effect.tapError(rebuild(open, work), () => Effect.ignore(removeCheckout(worktree)))
  }
  yield* onFiles(worktree.path, () => rmSync(transitFolderOf(worktree), { recursive: true, force: true }))
  yield* ensureFolder(session.setup.workspace.path)
  yield* note.remove()
  yield* dropParticulars(store)
  yield* git(repositoryOf(worktree), "update-ref", "-d", discardedRefOf(worktree))
}, Effect.scoped)
