import { randomUUID } from "node:crypto"
import { existsSync, lstatSync, mkdirSync, rmSync, type Stats, statSync, utimesSync } from "node:fs"
import { copyFile } from "node:fs/promises"
import { join } from "node:path"
import { chunksOf, partition, partitionMap } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { explainFault } from "../../eventlog/storage-faults.ts"
import { isFolder } from "../folders.ts"
import { Home } from "../home.ts"
import { type GitPlace, git, gitBytes, records, runGit } from "./git.ts"

export const GITLINK_MODE = "160000"

/** With these, git takes the files as they are, reads and writes outside a sparse checkout's patterns, and leaves submodules be. */
const PLAINLY = [
  "core.splitIndex=false",
  "core.safecrlf=false",
  "core.ignoreStat=false",
  "core.sparseCheckout=false",
  "submodule.recurse=false",
]

export interface Snapshot {
  /** The checkout's files as a git tree: tracked or not, but not those that are ignored. */
  readonly tree: string
  /** The checkout, with an index of its own that matches `tree`. */
  readonly place: GitPlace
  /** Submodules and nested repositories. Of their files `tree` has nothing, and at most names a commit. */
  readonly nested: ReadonlyArray<{ readonly path: string; readonly commit?: string }>
  /** The paths marked skip-worktree. To git, such a file that is absent is left out rather than deleted. */
  readonly skipped: ReadonlySet<string>
}

export const statsAt = (folder: string, path: string): Stats | undefined =>
  Either.getOrUndefined(Either.try(() => lstatSync(join(folder, path), { throwIfNoEntry: false })))

/**
 * Does the work of `git add --all`, which would run git inside each nested repository, under a config that an agent can write.
 * It leaves untracked repositories out, and gives their paths. Names pass through as Latin-1, which keeps every byte.
 */
const addAll = Effect.fnUntraced(function* (place: GitPlace): Effect.fn.Return<ReadonlyArray<string>, Refusal> {
  const list = (...args: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<string>, Refusal> =>
    Effect.map(gitBytes({ ...place, outputBytes: Infinity }, ...args, "-z"), (rows) => records(rows.toString("latin1")))
  const update = (paths: ReadonlyArray<string>, ...how: ReadonlyArray<string>): Effect.Effect<unknown, Refusal> => {
    const input = Buffer.from(`${paths.join("\0")}\0`, "latin1")
    if (paths.length === 0) return Effect.void
    return Effect.filterOrFail(
      runGit({ ...place, input }, ["update-index", ...how, "-z", "--stdin"]),
      // Git only warns of a name that it cannot store, such as `.GIT`.
      ({ status, stderr }) => status === 0 && !stderr.includes("Ignoring path"),
      ({ stderr }) => refusal("git_failed", `git update-index failed in ${place.cwd}: ${stderr}`),
    )
  }
  const changes = chunksOf(yield* list("diff-files", "--name-status", "--ignore-submodules=dirty"), 2)
  const [present, gone] = partitionMap(changes, ([status, path = ""]) =>
    status === "D" ? Either.right(path) : Either.left(path),
  )
  yield* update(gone, "--force-remove")
  yield* update(present, "--add", "--remove", "--replace")
  const untracked = yield* list("ls-files", "--others", "--exclude-standard")
  const [files, repositories] = partition(untracked, (path) => path.endsWith("/"))
  yield* update(files, "--add", "--remove", "--replace")
  return repositories.map((path) => Buffer.from(path.slice(0, -1), "latin1").toString())
})

/** The rows of `ls-files -v --stage` that are not plain files. A lowercase tag is assume-unchanged, and S is skip-worktree. */
const UNUSUAL_ENTRY = /(?<=^|\0)(?!H 1[02])(\w) ((\d+) (\w+) \d\t([^\0]+)\0)/g

const readFiles = Effect.fnUntraced(function* (place: GitPlace): Effect.fn.Return<Snapshot, Refusal> {
  const leftOut = yield* addAll(place)
  const [tree, listing] = yield* Effect.all(
    [git(place, "write-tree"), git({ ...place, outputBytes: Infinity }, "ls-files", "-z", "-v", "--stage")],
    { concurrency: 2 },
  )
  const nested: Array<Snapshot["nested"][number]> = leftOut.map((path) => ({ path }))
  const skipped = new Set<string>()
  let unread = ""
  for (const [, tag = "", entry, mode, commit = "", path = ""] of listing.matchAll(UNUSUAL_ENTRY)) {
    if (mode === GITLINK_MODE) nested.push({ path, commit })
    if (tag.toUpperCase() === "S") skipped.add(path)
    if (skipped.has(path) ? statsAt(place.cwd, path) : tag === "h") unread += entry
  }
  if (unread === "") return { tree, place, nested, skipped }
  // Entering them anew drops the marks that kept git from looking at their files.
  yield* git({ ...place, input: unread }, "update-index", "-z", "--index-info")
  yield* addAll(place)
  return { tree: yield* git(place, "write-tree"), place, nested, skipped }
})

/** The path for a folder that goes when the scope closes. */
export const stagingFolder: Effect.Effect<string, never, Home | Scope> = Effect.acquireRelease(
  Effect.map(Home, (home) => join(home.file("staging"), randomUUID())),
  (folder) => Effect.sync(() => rmSync(folder, { recursive: true, force: true })),
)

/**
 * Reads a checkout through a copy of its index, so that the real one is never touched.
 * Unless the objects are to be kept, they go to a scratch folder, and the repository is not written at all.
 */
export const snapshotOf = Effect.fnUntraced(function* (
  checkout: GitPlace,
  objects: "keep" | "discard",
): Effect.fn.Return<Snapshot, Refusal, Home | Scope> {
  if (!isFolder(checkout.cwd)) return yield* refusal("workspace_unavailable", `The folder ${checkout.cwd} is gone.`)
  const folder = yield* stagingFolder
  const paths = yield* git(
    checkout,
    "rev-parse",
    "--path-format=absolute",
    "--git-path",
    "index",
    "--git-path",
    "objects",
  )
  const [index = "", store = ""] = paths.split("\n")
  const GIT_INDEX_FILE = join(folder, "index")
  yield* Effect.tryPromise({
    try: async () => {
      mkdirSync(join(folder, "objects"), { recursive: true })
      if (!existsSync(index)) return
      // Git distrusts an entry that is as new as its index, so a copy with today's date would hide a quick edit.
      const { atime, mtime } = statSync(index)
      await copyFile(index, GIT_INDEX_FILE)
      utimesSync(GIT_INDEX_FILE, atime, mtime)
    },
    catch: (cause) => explainFault(folder, cause),
  })
  const elsewhere = {
    GIT_OBJECT_DIRECTORY: join(folder, "objects"),
    GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(store),
  }
  return yield* readFiles({
    cwd: checkout.cwd,
    env: { ...checkout.env, GIT_INDEX_FILE, ...(objects === "discard" && elsewhere) },
    settings: PLAINLY,
  })
})
