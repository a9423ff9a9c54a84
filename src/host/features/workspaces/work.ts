import { existsSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import type { Worktree } from "../../../domain/values.ts"
import type { WorktreeOwner } from "../../../domain/worktree.ts"
import { isFolder } from "../../os/folders.ts"
import { commitNamed, type GitPlace, git, gitLines, withVariables } from "../../os/git.ts"
import { Home } from "../../os/home.ts"
import { forkPointsOf } from "./ancestry.ts"
import { faultOf } from "./location.ts"
import type { Particulars } from "./particulars.ts"
import type { GitPath } from "./paths.ts"
import { foldersAbove, permissionsAt } from "./paths.ts"
import { type FileSnapshot, snapshotOf } from "./snapshots.ts"
import { type Objects, openObjects, StoreFile, storeOf } from "./store.ts"
import { changesBetween, emptyTree } from "./trees.ts"
import { ownerIdOf, parentWorktreeOf, placeOf, repositoryOf } from "./worktrees.ts"

/** A worktree at one moment, with all that a diff or a merge needs of it. */
export interface Work {
  readonly tree: string
  /** Its `HEAD`, and in the middle of a merge the other side too. It has none on a branch without commits. */
  readonly heads: ReadonlyArray<string>
  /** The newest commits in its history that are not the session's own. */
  readonly forkPoints: ReadonlyArray<string>
  /** Of the files that it added and their folders, those that not everyone may read. */
  readonly permissions: ReadonlyArray<readonly [GitPath, number]>
}

export interface DiscardedWork extends Work {
  /** The branch that it was on, by its full name. */
  readonly branch: string | undefined
  /** Its index, as a commit on top of `HEAD`. It is `HEAD` itself where nothing was staged. */
  readonly staged: string
  readonly particulars: Particulars
}

export const discardedNoteIn = (store: string): StoreFile<DiscardedWork> => new StoreFile(store, "discarded")

/** One of this home's worktrees, present or discarded, ready for git. */
export interface OpenWorktree {
  readonly worktree: Worktree
  readonly baseCommit: string | undefined
  readonly store: string
  /** The store of the checkout that it came from, where that is a worktree of Drover's too. */
  readonly parentStore: string | undefined
  readonly objects: Objects
  /** For work on trees and commits, whose results stay out of the repository. */
  readonly repository: GitPlace
}

export const openWorktree = Effect.fnUntraced(function* ({
  id,
  setup: { worktree, workspace },
}: WorktreeOwner): Effect.fn.Return<OpenWorktree, Refusal, Home | Scope> {
  const home = yield* Home
  const fault = faultOf(home, worktree)
  if (fault !== undefined) return yield* refusal("workspace_unavailable", fault)
  const store = storeOf(home, id)
  const parent = parentWorktreeOf(worktree)
  const parentStore = parent && storeOf(home, ownerIdOf(parent))
  const objects = yield* openObjects(repositoryOf(worktree), store, ...(parentStore ? [parentStore] : []))
  const repository = withVariables(repositoryOf(worktree), objects)
  return { worktree, baseCommit: workspace.baseCommit, store, parentStore, objects, repository }
})

export interface ReadWork {
  readonly work: Work
  /** A discarded worktree has none. */
  readonly files: FileSnapshot | undefined
}

const readFolder = Effect.fnUntraced(function* ({
  worktree,
  baseCommit,
  objects,
}: OpenWorktree): Effect.fn.Return<ReadWork, Refusal, Home | Scope> {
  const place = withVariables(placeOf(worktree), objects)
  const heads = yield* gitLines(place, "rev-list", "--no-walk=unsorted", "--ignore-missing", "HEAD", "MERGE_HEAD", "--")
  const files = yield* snapshotOf(placeOf(worktree), objects)
  const forkPoints = yield* forkPointsOf(place, heads, baseCommit, worktree.baseBranch)
  const changes = yield* changesBetween(place, forkPoints[0] ?? (yield* emptyTree(place)), files.tree)
  const added = new Set(
    changes.flatMap(({ path, before }) => (before === undefined ? [...foldersAbove(path), path] : [])),
  )
  const permissions = Array.from(added, (path) => [path, permissionsAt(worktree.path, path)] as const).filter(
    ([, mode]) => (mode & 0o044) !== 0o044,
  )
  return { work: { tree: files.tree, heads, forkPoints, permissions }, files }
})

/** What a worktree holds now, or held when it was discarded. Where its folder exists, that is the truth. */
export const readWork = Effect.fnUntraced(function* (
  open: OpenWorktree,
): Effect.fn.Return<ReadWork, Refusal, Home | Scope> {
  const { worktree, store } = open
  if (isFolder(worktree.path)) return yield* readFolder(open)
  const work = yield* discardedNoteIn(store).read()
  if (work !== undefined) return { work, files: undefined }
  return yield* refusal(
    "workspace_unavailable",
    `The worktree ${worktree.path} is gone. To go on from its last commit, run: drover discard ${ownerIdOf(worktree)}`,
  )
})

/** The last commit of a worktree whose folder may be gone. */
export const lastHeadOf = ({ repository, worktree }: OpenWorktree): Effect.Effect<string | undefined, Refusal> =>
  commitNamed(repository, `worktrees/${ownerIdOf(worktree)}/HEAD`)

const MARKERS = {
  "rebase-merge": "a rebase",
  "rebase-apply": "a rebase",
  MERGE_HEAD: "a merge",
  CHERRY_PICK_HEAD: "a cherry-pick",
  REVERT_HEAD: "a revert",
}

/** What git is in the middle of in a checkout, whose files may then hold conflict markers. */
export const unfinishedIn = Effect.fnUntraced(function* (
  checkout: GitPlace,
): Effect.fn.Return<string | undefined, Refusal> {
  const gitFolder = yield* git(checkout, "rev-parse", "--absolute-git-dir")
  const [, operation] = Object.entries(MARKERS).find(([marker]) => existsSync(join(gitFolder, marker))) ?? []
  if (operation !== undefined) return `${checkout.cwd} is in the middle of ${operation}`
  const unmerged = yield* gitLines(checkout, "ls-files", "--unmerged")
  return unmerged.length > 0 ? `${checkout.cwd} has conflicts that git still lists` : undefined
})
