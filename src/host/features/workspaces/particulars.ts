import { createHash, randomUUID } from "node:crypto"
import { chmodSync, constants, copyFileSync, createReadStream, mkdirSync, readdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { pipeline } from "node:stream/promises"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Refusal } from "../../../domain/refusal.ts"
import { syncToDisk } from "../../os/durable-files.ts"
import { feeding, gitRecords, runGit } from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import { fileAt, type GitPath, gitPathOf, permissionsAt, statsAt, statsInside } from "./paths.ts"
import type { FileSnapshot } from "./snapshots.ts"
import { onFiles, stagingFolder } from "./staging.ts"

/** What a folder has beyond its git tree. */
export interface Particulars {
  /** Each folder, and each file whose permissions are not the usual ones there. */
  readonly folders: ReadonlyArray<readonly [GitPath, permissions: number]>
  readonly files: ReadonlyArray<readonly [GitPath, permissions: number]>
  /** The files that git's filters would not give back as they are, such as a notebook with its output, by the names of their copies. */
  readonly verbatim: ReadonlyArray<readonly [GitPath, copy: string]>
}

export const NO_PARTICULARS: Particulars = { folders: [], files: [], verbatim: [] }

const copiesIn = (store: string): string => join(store, "verbatim")

const foldersIn = (root: string, folder: GitPath, leftOut: ReadonlySet<GitPath>): ReadonlyArray<GitPath> =>
  readdirSync(fileAt(root, folder), "latin1").flatMap((name) => {
    const path = folder + name
    const isWanted = name !== ".git" && !leftOut.has(`${path}/`) && statsAt(root, path)?.isDirectory()
    return isWanted ? [path, ...foldersIn(root, `${path}/`, leftOut)] : []
  })

const digestOf = async (file: Buffer): Promise<string> => {
  const hash = createHash("sha256")
  await pipeline(createReadStream(file), hash)
  return hash.digest("hex")
}

/** A filter or a change of line endings that drops anything changes a file's size, so only such files are tried. */
const lossyAmong = Effect.fnUntraced(function* (
  { place }: FileSnapshot,
  resized: ReadonlyArray<GitPath>,
): Effect.fn.Return<ReadonlyArray<GitPath>, Refusal, Home | Scope> {
  if (resized.length === 0) return []
  const trial = yield* stagingFolder
  // A file whose filter fails is missing from the trial, and so counts as lost.
  yield* runGit(feeding(place, resized), ["checkout-index", `--prefix=${trial}/`, "-z", "--stdin"])
  return yield* Effect.filter(resized, (path) =>
    onFiles(
      place.cwd,
      async () =>
        !statsAt(trial, path) || (await digestOf(fileAt(trial, path))) !== (await digestOf(fileAt(place.cwd, path))),
    ),
  )
})

export const keepParticulars = Effect.fnUntraced(function* (
  snapshot: FileSnapshot,
  store: string,
): Effect.fn.Return<Particulars, Refusal, Home | Scope> {
  const { place, tree } = snapshot
  const root = place.cwd
  const usual = permissionsAt(root, ".")
  const files: Array<readonly [GitPath, number]> = []
  const resized: Array<GitPath> = []
  for (const row of yield* gitRecords(place, "ls-tree", "-r", "-z", "--long", "--full-tree", tree)) {
    const path = row.slice(row.indexOf("\t") + 1)
    const [mode, , , size] = row.split(/\s+/, 4)
    const stats = statsAt(root, path)
    if (!stats?.isFile()) continue
    const permissions = Number(stats.mode) & 0o777
    if (permissions !== (mode === "100755" ? usual : usual & 0o666)) files.push([path, permissions])
    if (String(stats.size) !== size) resized.push(path)
  }
  const ignored = yield* gitRecords(
    place,
    "ls-files",
    "--others",
    "--ignored",
    "--exclude-standard",
    "--directory",
    "-z",
  )
  const leftOut = new Set([...ignored, ...snapshot.nested.map(({ path }) => `${gitPathOf(path)}/`)])
  const lossy = yield* lossyAmong(snapshot, resized)
  return yield* onFiles(store, () => {
    mkdirSync(copiesIn(store), { recursive: true })
    const verbatim = lossy.map((path) => {
      const copy = randomUUID()
      copyFileSync(fileAt(root, path), join(copiesIn(store), copy), constants.COPYFILE_FICLONE)
      syncToDisk(join(copiesIn(store), copy))
      return [path, copy] as const
    })
    syncToDisk(copiesIn(store))
    const folders = foldersIn(root, "", leftOut).map((path) => [path, permissionsAt(root, path)] as const)
    return { folders, files, verbatim }
  })
})

/** Call it on a folder that nobody else uses yet. */
export const restoreParticulars = (
  root: string,
  store: string,
  { folders, files, verbatim }: Particulars,
): Effect.Effect<void, Refusal> =>
  onFiles(root, () => {
    const isFile = (path: GitPath): boolean => statsInside(root, path)?.isFile() === true
    for (const [path] of folders) mkdirSync(fileAt(root, path), { recursive: true })
    for (const [path, copy] of verbatim) if (isFile(path)) copyFileSync(join(copiesIn(store), copy), fileAt(root, path))
    for (const [path, permissions] of files) if (isFile(path)) chmodSync(fileAt(root, path), permissions)
    for (const [path, permissions] of folders.toReversed()) chmodSync(fileAt(root, path), permissions)
  })

export const dropParticulars = (store: string): Effect.Effect<void, Refusal> =>
  onFiles(store, () => rmSync(copiesIn(store), { recursive: true, force: true }))
