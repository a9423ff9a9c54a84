import { randomUUID } from "node:crypto"
import { existsSync, mkdirSync, readFileSync, renameSync, rmdirSync, rmSync } from "node:fs"
import { rm } from "node:fs/promises"
import { join } from "node:path"
import { setImmediate as nextTurn } from "node:timers/promises"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import { messageOf, type Refusal, refusal } from "../../../domain/refusal.ts"
import { syncToDisk, writeDurably } from "../../os/durable-files.ts"
import { isFolder, namesIn } from "../../os/folders.ts"
import { Home } from "../../os/home.ts"
import { Sender, withUmask } from "../../os/sender.ts"
import { fileAt, foldersAbove, type GitPath, readable, statsAt, statsInside } from "./paths.ts"
import { onFiles } from "./staging.ts"

// Changes many files of a checkout, all or none. Each step is a rename, which needs no free space and cannot be half done,
// and a journal in the home lets the next host take the steps back.

const STEPS_PER_TURN = 100

/** Tells whether a file has been replaced or written to. A rename leaves it as it is. */
export type Stamp = string

export const stampAt = (root: string, path: GitPath): Stamp | undefined => {
  const stats = statsInside(root, path)
  return stats && (stats.isDirectory() ? "folder" : `${stats.ino}:${stats.size}:${stats.mtimeNs}`)
}

export type Swap = { readonly path: GitPath } & (
  | { readonly kind: "remove"; readonly old: Stamp }
  | { readonly kind: "make folder"; readonly permissions: number | undefined }
  | { readonly kind: "put"; readonly old: Stamp | undefined; readonly fresh: Stamp }
)

interface Journal {
  readonly root: string
  /** The folder in the checkout, and so on its disk, where the files wait: the fresh ones by path, and the old ones by step. */
  readonly bench: GitPath
  readonly swaps: ReadonlyArray<Swap>
}

export const freshFolder = (bench: GitPath): GitPath => `${bench}/fresh`
export const oldFile = (bench: GitPath, step: number): GitPath => `${bench}/old/${step}`

export const changedMeanwhile = (paths: string): Refusal =>
  refusal("files_changed", `Nothing was changed, because something else wrote to ${paths} meanwhile. Try again.`)

const take = ({ root, bench }: Journal, swap: Swap, step: number): void => {
  const target = fileAt(root, swap.path)
  const isReachable = foldersAbove(swap.path).every((folder) => statsAt(root, folder)?.isDirectory())
  if (!isReachable || stampAt(root, swap.path) !== ("old" in swap ? swap.old : undefined))
    throw changedMeanwhile(readable(swap.path))
  if (swap.kind === "remove") renameSync(target, fileAt(root, oldFile(bench, step)))
  else if (swap.kind === "make folder") mkdirSync(target, swap.permissions)
  else renameSync(fileAt(root, `${freshFolder(bench)}/${swap.path}`), target)
}

/** It does nothing for a step that was not taken, or whose file someone has written to since. */
const takeBack = ({ root, bench }: Journal, swap: Swap, step: number): void => {
  const target = fileAt(root, swap.path)
  const old = statsInside(root, oldFile(bench, step)) && fileAt(root, oldFile(bench, step))
  const now = stampAt(root, swap.path)
  if (swap.kind === "make folder") {
    if (now === "folder") Either.try(() => rmdirSync(target))
  } else if (swap.kind === "remove") {
    const isReachable = foldersAbove(swap.path).every((folder) => statsAt(root, folder)?.isDirectory())
    if (now === undefined && isReachable && old) renameSync(old, target)
  } else if (now === swap.fresh) {
    if (swap.old === undefined) rmSync(target)
    else if (old) renameSync(old, target)
  }
}

const inTurns = async <A>(items: Iterable<A>, act: (item: A) => void): Promise<void> => {
  let done = 0
  for (const item of items) {
    act(item)
    done += 1
    if (done % STEPS_PER_TURN === 0) await nextTurn()
  }
}

const syncFolders = ({ root, swaps }: Journal): Promise<void> =>
  inTurns(new Set(swaps.map(({ path }) => foldersAbove(path).at(-1) ?? ".")), (folder) => {
    if (stampAt(root, folder) === "folder") syncToDisk(fileAt(root, folder))
  })

/** The journal's folder names the bench. For as long as it also lists steps, those are to be taken back. */
const settle = async (folder: string): Promise<void> => {
  const read = (name: string): Journal | undefined =>
    existsSync(join(folder, name)) ? JSON.parse(readFileSync(join(folder, name), "utf8")) : undefined
  const journal = read("swaps") ?? read("bench")
  if (journal !== undefined) {
    // The checkout's disk may not be mounted today.
    if (!isFolder(journal.root) && journal.swaps.length > 0) return
    await inTurns([...journal.swaps.entries()].reverse(), ([step, swap]) => takeBack(journal, swap, step))
    await syncFolders(journal)
    await rm(fileAt(journal.root, journal.bench), { recursive: true, force: true })
  }
  await rm(folder, { recursive: true, force: true })
}

const settleOrLog = (folder: string): Effect.Effect<void> =>
  Effect.catchAll(Effect.tryPromise({ try: () => settle(folder), catch: messageOf }), (message) =>
    Effect.logError(`The changes in ${folder} could not be taken back: ${message}`),
  )

export interface Transaction {
  readonly bench: GitPath
  /** Takes the steps, for which the bench must be ready. If it fails, closing the scope takes them back. */
  readonly commit: (swaps: ReadonlyArray<Swap>) => Effect.Effect<void, Refusal>
}

export const beginTransaction = Effect.fnUntraced(function* (
  root: string,
): Effect.fn.Return<Transaction, Refusal, Home | Scope> {
  const { umask } = yield* Sender
  const id = randomUUID()
  const folder = join((yield* Home).file("journals"), id)
  const bench = `.drover-${id}`
  yield* Effect.addFinalizer(() => settleOrLog(folder))
  yield* onFiles(folder, () => writeDurably(join(folder, "bench"), JSON.stringify({ root, bench, swaps: [] })))
  yield* onFiles(root, () => {
    writeDurably(join(root, bench, ".gitignore"), "*\n")
    for (const name of ["fresh", "old"]) mkdirSync(join(root, bench, name))
  })
  const commit = async (journal: Journal): Promise<void> => {
    writeDurably(join(folder, "swaps"), JSON.stringify(journal))
    await inTurns(journal.swaps.entries(), ([step, swap]) => withUmask(umask, () => take(journal, swap, step)))
    await syncFolders(journal)
    rmSync(join(folder, "swaps"))
    syncToDisk(folder)
  }
  return { bench, commit: (swaps) => onFiles(root, () => commit({ root, bench, swaps })) }
})

/** Takes back whatever a crash left half done. */
export const settleTransactions: Effect.Effect<void, never, Home> = Effect.flatMap(Home, (home) =>
  Effect.forEach(namesIn(home.file("journals")), (name) => settleOrLog(join(home.file("journals"), name)), {
    discard: true,
  }),
)
