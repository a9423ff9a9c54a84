import type { Stats } from "node:fs"
import { mkdir, mkdtemp, rm } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { SessionId } from "../../../../domain/ids.ts"
import { formatBytes } from "../../../../domain/limits.ts"
import { resolveLinks } from "../../../os/folders.ts"
import type { HomeService } from "../../../os/home.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import { readRecord, writeRecord } from "../contained/ledger.ts"
import { keptFolder, onDisk, scratchFolder } from "../scratch.ts"
import {
  type Content,
  digestAt,
  digestOf,
  isTracked,
  look,
  put,
  setAside,
  spellingCheck,
  stampOf,
  takeAway,
  travelRule,
  visitFiles,
} from "./local-files.ts"
import { fetchedCopy, type RemoteFile, type RemoteFiles, TRANSFER_BYTES, TRANSFER_FILES } from "./remote-files.ts"

const CONFLICTS_NAMED = 20

/** What both sides last agreed on for one file. The stamps only save reading a file that has not been touched. */
interface Agreed {
  readonly digest: string
  readonly localStamp?: string | undefined
  readonly remoteStamp?: string | undefined
}

interface Saved {
  readonly sandboxId: string
  readonly files: ReadonlyArray<readonly [string, Agreed]>
}

/** Keeps the user's folders and their copy in a sandbox alike. Where both have changed a file, the user's version stays. */
export interface Mirror {
  readonly pull: Effect.Effect<void, RunFailure>
  /** It overwrites the sandbox's files, so pull first. */
  readonly push: Effect.Effect<void, RunFailure>
}

export interface MirrorSite {
  readonly home: HomeService
  readonly sessionId: SessionId
  readonly sandboxId: string
  readonly folders: ReadonlyArray<string>
  readonly tell: (text: string) => void
}

const tooLarge = (what: string): RunFailure =>
  runFailure(
    "workspace_unavailable",
    `${what} more than ${TRANSFER_FILES} files or ${formatBytes(TRANSFER_BYTES)}. Have git ignore some, or use a smaller folder.`,
  )

const conflictNote = (paths: ReadonlyArray<string>, folder: string): string =>
  [
    `These files changed both here and in the sandbox. Yours are untouched, and the sandbox's are under ${folder}, unless it removed them:`,
    ...paths.slice(0, CONFLICTS_NAMED),
    ...(paths.length > CONFLICTS_NAMED ? [`and ${paths.length - CONFLICTS_NAMED} more`] : []),
  ].join("\n")

export const makeMirror = ({ home, sessionId, sandboxId, folders, tell }: MirrorSite, remote: RemoteFiles): Mirror => {
  const scratch = scratchFolder(home, sessionId)
  const kept = keptFolder(home, sessionId)
  const file = join(kept, "mirror.json")
  const saved = readRecord<Saved>(file)
  let isFresh = saved?.sandboxId !== sandboxId
  const agreed = new Map(isFresh ? [] : saved?.files)
  const mayTravel = travelRule(folders, resolveLinks(home.path))
  const save = Effect.suspend(() => writeRecord(file, { sandboxId, files: [...agreed] } satisfies Saved))

  const staging: Effect.Effect<string, RunFailure, Scope> = Effect.acquireRelease(
    onDisk(`write in ${scratch}`, () =>
      mkdir(scratch, { recursive: true }).then(() => mkdtemp(join(scratch, "transfer-"))),
    ),
    (folder) => Effect.ignore(Effect.tryPromise(() => rm(folder, { recursive: true, force: true }))),
  )

  /** Takes over one change from the sandbox, which is a removal without `theirs`. It says whether that met a local change. */
  const takeOver = async (
    conflicts: string,
    path: string,
    theirs?: Content,
    remoteStamp?: string,
  ): Promise<boolean> => {
    const before = agreed.get(path)?.digest ?? "absent"
    const digest = theirs ? await digestOf(theirs) : "absent"
    const found = look(path)
    const ours = typeof found === "string" ? found : await digestAt(path, found)
    const isNews = digest !== before && digest !== ours
    if (isNews && ours === before) await (theirs ? put(path, theirs) : takeAway(path, folders))
    const isConflict = isNews && ours !== before
    if (isConflict && theirs) await setAside(join(conflicts, path), theirs)
    if (theirs) agreed.set(path, { digest, remoteStamp })
    else agreed.delete(path)
    return isConflict
  }

  const isChanged = ([path, { stamp, isIgnored }]: readonly [string, RemoteFile]): boolean =>
    agreed.has(path) ? agreed.get(path)?.remoteStamp !== stamp : !isIgnored && mayTravel(path)

  const pull = Effect.gen(function* () {
    if (isFresh) return
    const listing = yield* remote.list
    const removed = [...agreed.keys()].filter((path) => !listing.has(path))
    const changed = [...listing].filter(isChanged)
    if (removed.length + changed.length === 0) return
    if (changed.length > TRANSFER_FILES) return yield* tooLarge("The sandbox has changed")
    const folder = yield* staging
    const wanted = changed.flatMap(([path, { link }]) => (link === undefined ? path : []))
    if (wanted.length > 0) yield* remote.fetch(wanted, folder)

    const conflicts = resolveLinks(join(kept, "conflicts", new Date().toISOString()))
    const met: Array<string> = []
    yield* onDisk("bring the sandbox's changes back", async () => {
      for (const path of removed) if (await takeOver(conflicts, path)) met.push(path)
      for (const [path, { stamp, link }] of changed) {
        const copy = fetchedCopy(folder, path)
        const theirs = link === undefined ? copy && { file: copy } : { link }
        if (theirs && (await takeOver(conflicts, path, theirs, stamp))) met.push(path)
      }
    }).pipe(
      Effect.ensuring(Effect.sync(() => met.length > 0 && tell(conflictNote(met, conflicts)))),
      Effect.zipRight(save),
      Effect.uninterruptible,
    )
  }).pipe(Effect.scoped)

  const localChanges = Effect.gen(function* () {
    const seen = new Set<string>()
    const touched = new Map<string, Stats>()
    let count = 0
    let bytes = 0
    for (const folder of folders) {
      yield* visitFiles(folder, mayTravel, (path, stats) => {
        count += 1
        seen.add(path)
        bytes += stats.size
        if (agreed.get(path)?.localStamp !== stampOf(stats)) touched.set(path, stats)
        return count > TRANSFER_FILES || bytes > TRANSFER_BYTES ? tooLarge("The session's folders hold") : Effect.void
      })
    }
    const changes = new Map<string, Agreed>()
    for (const [path, stats] of touched) {
      const now = { digest: yield* onDisk(`read ${path}`, () => digestAt(path, stats)), localStamp: stampOf(stats) }
      const before = agreed.get(path)
      if (before?.digest === now.digest) agreed.set(path, { ...before, ...now })
      else changes.set(path, now)
    }
    // A file that was not seen may only have become ignored.
    const isSpelledSo = spellingCheck()
    const isRemoved = (path: string): boolean =>
      typeof look(path) === "string" || !(seen.has(path) || isSpelledSo(path))
    return { changes, removed: yield* onDisk("look for removed files", () => [...agreed.keys()].filter(isRemoved)) }
  })

  const push = Effect.gen(function* () {
    const { changes, removed } = yield* localChanges
    if (!isFresh && removed.length + changes.size === 0) return
    if (removed.length > 0) yield* remote.remove(removed)
    for (const path of removed) agreed.delete(path)
    if (changes.size > 0) yield* remote.send([...changes.keys()], yield* staging)
    if (isFresh) yield* Effect.forEach(yield* Effect.filter(folders, isTracked), remote.startRepository)
    const listing = yield* remote.list
    for (const [path, now] of changes) {
      // A file that did not arrive must not later pass for one that the agent removed.
      if (listing.has(path)) agreed.set(path, { ...now, remoteStamp: listing.get(path)?.stamp })
    }
    yield* save
    isFresh = false
  }).pipe(Effect.scoped)

  return { pull, push }
}
