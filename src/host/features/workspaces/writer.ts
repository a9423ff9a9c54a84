import { constants, readdirSync, rmdirSync } from "node:fs"
import { chmod, copyFile, lutimes, open, readlink, symlink } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import type { Refusal } from "../../../domain/refusal.ts"
import { feeding, git, gitRecords, withVariables } from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import { fileAt, foldersAbove, type GitPath, identityAt, listed, readable, statsAt, statsInside } from "./paths.ts"
import type { FileSnapshot } from "./snapshots.ts"
import { onFiles } from "./staging.ts"
import { pinTrees } from "./store.ts"
import { beginTransaction, changedMeanwhile, freshFolder, oldFile, type Stamp, type Swap, stampAt } from "./swaps.ts"
import { type Change, changesBetween, isNested, modeOf, objectOf, withIndexOf } from "./trees.ts"

// The one way in which Drover writes to a user's files. All that can fail or take long, such as a filter or a full disk,
// happens on a bench beside them. Only then are the files swapped.

const FILES_AT_ONCE = 16

export interface TreeWrite {
  /** The checkout as it was read. A file that has changed since is never overwritten. */
  readonly from: FileSnapshot
  readonly to: string
  /** Where both trees are pinned first. */
  readonly store: string
  /** The most that these new files and folders may permit. Git knows no such thing. */
  readonly permissions?: ReadonlyMap<GitPath, number>
  /** Runs when the new files are ready, and may still refuse. */
  readonly beforeSwaps?: (identityOf: (path: GitPath) => string | undefined) => Effect.Effect<void, Refusal>
  /** Follows the last swap at once, and cannot be interrupted. */
  readonly afterSwaps?: Effect.Effect<void>
}

const holdsOnly = (root: string, folder: GitPath, files: ReadonlySet<GitPath>): boolean =>
  readdirSync(fileAt(root, folder), "latin1").every((name) => {
    const path = `${folder}/${name}`
    return statsAt(root, path)?.isDirectory() ? holdsOnly(root, path, files) : files.has(path)
  })

/** The new files for which something that a snapshot lacks, such as an ignored file, would have to go. */
export const blockedAmong = (root: string, changes: ReadonlyArray<Change>): ReadonlyArray<GitPath> => {
  const leaving = new Set(changes.flatMap(({ path, after }) => (after === undefined ? path : [])))
  const isBlocked = (path: GitPath): boolean => {
    const obstacle = foldersAbove(path).find((folder) => !statsAt(root, folder)?.isDirectory()) ?? path
    const stats = statsAt(root, obstacle)
    if (stats === undefined || leaving.has(obstacle)) return false
    return !stats.isDirectory() || !holdsOnly(root, path, leaving)
  }
  return changes.flatMap(({ path, before }) => (before === undefined && isBlocked(path) ? path : []))
}

const requireUnchanged = Effect.fnUntraced(function* (
  { place }: FileSnapshot,
  changes: ReadonlyArray<Change>,
): Effect.fn.Return<void, Refusal> {
  const touched = new Set(yield* gitRecords(place, "diff-files", "--name-only", "--ignore-submodules", "-z"))
  const paths = [...changes.flatMap(({ path }) => (touched.has(path) ? path : [])), ...blockedAmong(place.cwd, changes)]
  if (paths.length > 0) return yield* changedMeanwhile(listed(paths.map(readable)))
})

/** Has git write the new files to the bench, through the repository's filters. */
const checkOut = Effect.fnUntraced(function* (
  { from, to }: TreeWrite,
  changes: ReadonlyArray<Change>,
  bench: GitPath,
): Effect.fn.Return<void, Refusal, Home | Scope> {
  const paths = changes.flatMap(({ path, after }) => (after === undefined ? [] : path))
  const place = feeding(yield* withIndexOf(from.place, to), paths)
  const folder = join(place.cwd, freshFolder(bench))
  // Git prefers the attributes that it finds in the checkout. Where those change, it is shown only the empty bench.
  yield* changes.some(({ path }) => path.endsWith(".gitattributes"))
    ? git(withVariables(place, { GIT_WORK_TREE: folder }), "checkout-index", "-z", "--stdin")
    : git(place, "checkout-index", `--prefix=${folder}/`, "-z", "--stdin")
})

const permissionsOfFile = (root: string, path: GitPath): number | undefined => {
  const stats = statsInside(root, path)
  return stats?.isFile() ? Number(stats.mode) & 0o777 : undefined
}

/** A file keeps its permissions, also under a new name, but for a change of the executable bit. */
const permissionRules = (
  { from, permissions }: TreeWrite,
  changes: ReadonlyArray<Change>,
): ((change: Change, fromGit: number) => number) => {
  const root = from.place.cwd
  const removed = new Map(
    changes.flatMap((change) => (change.before && !change.after ? [[objectOf(change.before), change]] : [])),
  )
  return (change, fromGit) => {
    const source = change.before || !change.after ? change : removed.get(objectOf(change.after))
    const kept = source && permissionsOfFile(root, source.path)
    if (kept === undefined) return fromGit & (permissions?.get(change.path) ?? 0o777)
    if (source?.before && change.after && modeOf(source.before) === modeOf(change.after)) return kept
    const isExecutable = (fromGit & 0o100) !== 0
    return isExecutable ? kept | ((kept & 0o444) >> 2) : kept & ~0o111
  }
}

const syncFile = async (file: Buffer): Promise<void> => {
  const handle = await open(file, "r")
  await handle.sync().finally(() => handle.close())
}

const backUp = async (root: string, path: GitPath, copyPath: GitPath): Promise<void> => {
  const stats = statsAt(root, path)
  const copy = fileAt(root, copyPath)
  if (stats?.isSymbolicLink()) await symlink(await readlink(fileAt(root, path), "buffer"), copy)
  else await copyFile(fileAt(root, path), copy, constants.COPYFILE_FICLONE).then(() => syncFile(copy))
  if (stats !== undefined) await lutimes(copy, stats.atime, stats.mtime)
}

/** Removals come first, since a file may give way to a folder, or a folder to a file. */
const planSwaps = (
  { from, permissions }: TreeWrite,
  bench: GitPath,
  changes: ReadonlyArray<Change>,
  stamps: ReadonlyMap<GitPath, Stamp | undefined>,
): ReadonlyArray<Swap> => {
  const root = from.place.cwd
  const removals: Array<Swap> = []
  const emptied: Array<Swap> = []
  const folders = new Set<GitPath>()
  const puts: Array<Swap> = []
  for (const { path, after } of changes) {
    const old = stamps.get(path)
    if (after === undefined) {
      if (old !== undefined) removals.push({ kind: "remove", path, old })
      continue
    }
    const isFolder = old === "folder"
    if (isFolder) emptied.push({ kind: "remove", path, old })
    for (const folder of foldersAbove(path)) if (stampAt(root, folder) !== "folder") folders.add(folder)
    const fresh = stampAt(root, `${freshFolder(bench)}/${path}`)
    if (fresh === undefined) throw changedMeanwhile(readable(path))
    puts.push({ kind: "put", path, old: isFolder ? undefined : old, fresh })
  }
  return [
    ...removals,
    ...emptied,
    ...Array.from(folders, (path): Swap => ({ kind: "make folder", path, permissions: permissions?.get(path) })),
    ...puts,
  ]
}

/** Git removes a folder with its last file. */
const removeEmptyFolders = (root: string, changes: ReadonlyArray<Change>): void => {
  const folders = new Set(changes.flatMap(({ path, after }) => (after === undefined ? foldersAbove(path) : [])))
  for (const folder of [...folders].sort().reverse())
    if (stampAt(root, folder) === "folder") Either.try(() => rmdirSync(fileAt(root, folder)))
}

/** Turns a checkout's files from one tree into another, or leaves every byte as it was. Its index and its submodules are left alone. */
export const writeTree = Effect.fnUntraced(function* (write: TreeWrite): Effect.fn.Return<void, Refusal, Home | Scope> {
  const { from, to, store, beforeSwaps = () => Effect.void, afterSwaps = Effect.void } = write
  const root = from.place.cwd
  const changes = (yield* changesBetween(from.place, from.tree, to)).filter((change) => !isNested(change))
  if (changes.length === 0)
    return yield* Effect.zipRight(
      beforeSwaps(() => undefined),
      afterSwaps,
    )
  const stamps = new Map(changes.map(({ path }) => [path, stampAt(root, path)]))
  yield* requireUnchanged(from, changes)
  yield* pinTrees(from.place, store, from.tree, to)

  const { bench, commit } = yield* beginTransaction(root)
  yield* checkOut(write, changes, bench)
  const permissionsFor = permissionRules(write, changes)
  const finish = async (change: Change): Promise<void> => {
    const path = `${freshFolder(bench)}/${change.path}`
    const fromGit = permissionsOfFile(root, path)
    if (fromGit === undefined) return
    await syncFile(fileAt(root, path))
    await chmod(fileAt(root, path), permissionsFor(change, fromGit))
  }
  yield* Effect.forEach(changes, (change) => onFiles(root, () => finish(change)), { concurrency: FILES_AT_ONCE })
  const swaps = yield* onFiles(root, () => planSwaps(write, bench, changes, stamps))
  yield* Effect.forEach(
    swaps,
    (swap, step) =>
      swap.kind === "put" && swap.old
        ? onFiles(root, () => backUp(root, swap.path, oldFile(bench, step)))
        : Effect.void,
    { concurrency: FILES_AT_ONCE },
  )
  yield* beforeSwaps((path) => identityAt(root, `${freshFolder(bench)}/${path}`))
  yield* Effect.uninterruptible(Effect.zipRight(commit(swaps), afterSwaps))
  removeEmptyFolders(root, changes)
}, Effect.scoped)
