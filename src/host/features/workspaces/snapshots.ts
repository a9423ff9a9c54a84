import { existsSync, statSync, utimesSync } from "node:fs"
import { copyFile } from "node:fs/promises"
import { join, relative } from "node:path"
import { chunksOf, partition, partitionMap } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import { isInside } from "../../../domain/authority.ts"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import { isFolder, resolveLinks } from "../../os/folders.ts"
import { feeding, type GitPlace, git, gitBytes, gitFailure, gitRecords, PLAINLY, runGit } from "../../os/git.ts"
import { Home } from "../../os/home.ts"
import { type GitPath, gitPathOf, readable, statsAt } from "./paths.ts"
import { onFiles, stagingFolder } from "./staging.ts"
import type { Objects } from "./store.ts"
import { GITLINK_MODE } from "./trees.ts"

export interface FileSnapshot {
  /** The checkout's files as a git tree: tracked or not, but not those that are ignored. */
  readonly tree: string
  /** The checkout, with an index of its own that matches `tree`. */
  readonly place: GitPlace
  /** Submodules and nested repositories. Of their files `tree` has nothing, and at most names a commit. */
  readonly nested: ReadonlyArray<{ readonly path: string; readonly commit?: string }>
  /** The paths marked skip-worktree. To git, such a file that is absent is left out rather than deleted. */
  readonly skipped: ReadonlySet<GitPath>
}

/** Given the files that are untracked and not ignored, it says which files to read beside the tracked ones. */
export type ChooseUntracked = (untracked: ReadonlyArray<GitPath>) => ReadonlyArray<GitPath>

const updateIndex = (
  place: GitPlace,
  paths: ReadonlyArray<GitPath>,
  ...how: ReadonlyArray<string>
): Effect.Effect<unknown, Refusal> =>
  paths.length === 0
    ? Effect.void
    : Effect.filterOrFail(
        runGit(feeding(place, paths), ["update-index", ...how, "-z", "--stdin"]),
        // Git only warns of a name that it cannot store, such as `.GIT`.
        ({ status, stderr }) => status === 0 && !stderr.includes("Ignoring path"),
        ({ stderr }) => gitFailure(place, "update-index", stderr),
      )

// The next two do the work of `git add --all`, which would run git inside each nested repository, under a config that an agent can write.

const addTracked = Effect.fnUntraced(function* (place: GitPlace): Effect.fn.Return<void, Refusal> {
  const changes = chunksOf(
    yield* gitRecords(place, "diff-files", "--name-status", "--ignore-submodules=dirty", "-z"),
    2,
  )
  const [present, gone] = partitionMap(changes as Array<[string, GitPath]>, ([status, path]) =>
    status === "D" ? Either.right(path) : Either.left(path),
  )
  yield* updateIndex(place, gone, "--force-remove")
  yield* updateIndex(place, present, "--add", "--remove", "--replace")
})

/** It leaves untracked repositories out, and gives their paths. */
const addUntracked = Effect.fnUntraced(function* (
  place: GitPlace,
  choose: ChooseUntracked,
): Effect.fn.Return<ReadonlyArray<string>, Refusal, Home> {
  // A home that lies in the checkout holds every session's text, and the owner's secret.
  const homePath = resolveLinks((yield* Home).path)
  const homeHere = isInside(place.cwd, homePath) ? `${gitPathOf(relative(place.cwd, homePath))}/` : undefined
  const listing = yield* gitRecords(place, "ls-files", "--others", "--exclude-standard", "-z")
  const untracked = homeHere === undefined ? listing : listing.filter((path) => !path.startsWith(homeHere))
  const [files, repositories] = partition(untracked, (path) => path.endsWith("/"))
  // Git would take a chosen file that is marked skip-worktree out of the index, although it is there.
  yield* updateIndex(place, choose(files), "--add", "--remove", "--replace", "--ignore-skip-worktree-entries")
  return repositories.map((path) => readable(path.slice(0, -1)))
})

/** The rows of `ls-files -v --stage` that are not plain files. A lowercase tag is assume-unchanged, and S is skip-worktree. */
const UNUSUAL_ENTRY = /(?<=^|\0)(?!H 1[02])(?<tag>\w) (?<row>(?<mode>\d+) (?<commit>\w+) \d\t(?<path>[^\0]+))\0/g

type UnusualEntry = Readonly<Record<"tag" | "row" | "mode" | "commit" | "path", string>>

const readFiles = Effect.fnUntraced(function* (
  place: GitPlace,
  choose: ChooseUntracked,
): Effect.fn.Return<FileSnapshot, Refusal, Home> {
  yield* addTracked(place)
  const repositories = yield* addUntracked(place, choose)
  const [tree, listing] = yield* Effect.all(
    [git(place, "write-tree"), gitBytes({ ...place, outputBytes: Infinity }, "ls-files", "-z", "-v", "--stage")],
    { concurrency: 2 },
  )
  const nested: Array<FileSnapshot["nested"][number]> = repositories.map((path) => ({ path }))
  const skipped = new Set<GitPath>()
  const unread: Array<string> = []
  for (const { groups } of listing.toString("latin1").matchAll(UNUSUAL_ENTRY)) {
    const { tag, row, mode, commit, path } = groups as UnusualEntry
    if (mode === GITLINK_MODE) nested.push({ path: readable(path), commit })
    if (tag.toUpperCase() === "S") skipped.add(path)
    if (skipped.has(path) ? statsAt(place.cwd, path) : tag === "h") unread.push(row)
  }
  if (unread.length === 0) return { tree, place, nested, skipped }
  // Entering them anew drops the marks that kept git from looking at their files.
  yield* git(feeding(place, unread), "update-index", "-z", "--index-info")
  yield* addTracked(place)
  return { tree: yield* git(place, "write-tree"), place, nested, skipped }
})

/** The same checkout with a copy of its index, so that the real one is never touched. */
export const withIndexCopy = Effect.fnUntraced(function* (
  checkout: GitPlace,
): Effect.fn.Return<GitPlace, Refusal, Home | Scope> {
  if (!isFolder(checkout.cwd)) return yield* refusal("workspace_unavailable", `The folder ${checkout.cwd} is gone.`)
  const index = yield* git(checkout, "rev-parse", "--path-format=absolute", "--git-path", "index")
  const copy = join(yield* stagingFolder, "index")
  yield* onFiles(copy, async () => {
    if (!existsSync(index)) return
    // Git distrusts an entry that is as new as its index, so a copy with today's date would hide a quick edit.
    const { atime, mtime } = statSync(index)
    await copyFile(index, copy)
    utimesSync(copy, atime, mtime)
  })
  return { cwd: checkout.cwd, env: { ...checkout.env, GIT_INDEX_FILE: copy }, settings: PLAINLY }
})

/** Reads a checkout's files into scratch objects. Its repository is not written at all. */
export const snapshotOf = (
  checkout: GitPlace,
  objects: Objects,
  choose: ChooseUntracked = (untracked) => untracked,
): Effect.Effect<FileSnapshot, Refusal, Home | Scope> =>
  Effect.flatMap(withIndexCopy(checkout), (place) => readFiles({ ...place, env: { ...place.env, ...objects } }, choose))

/** The files that a snapshot leaves out because git ignores them. */
export const ignoredIn = ({ place }: FileSnapshot): Effect.Effect<ReadonlyArray<string>, Refusal> =>
  Effect.map(gitRecords(place, "ls-files", "--others", "--ignored", "--exclude-standard", "-z"), (paths) =>
    paths.map(readable),
  )
