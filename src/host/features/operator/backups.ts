import {
  chmodSync,
  copyFileSync,
  existsSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs"
import { basename, dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import type { BackupResult, Replayable, RestoreResult } from "../../../domain/maintenance.ts"
import { attempt, type Refusal, refusal } from "../../../domain/refusal.ts"
import { type BackupFile, unpackBackup, writeBackup } from "../../../eventlog/backup.ts"
import { requireNotTruncated } from "../../../eventlog/database.ts"
import { drawingOn, reserveBeside } from "../../../eventlog/reserve.ts"
import { explainFault, storageFault } from "../../../eventlog/storage-faults.ts"
import { livingKeepers } from "../../keeper/registry.ts"
import { attachmentsOf } from "../../os/attachments.ts"
import { sha256 } from "../../os/digest.ts"
import { destinationExists, install, syncToDisk } from "../../os/durable-files.ts"
import { endWith } from "../../os/end-process.ts"
import { requireFolder, resolveLinks } from "../../os/folders.ts"
import type { HomeService } from "../../os/home.ts"
import { REPLACED_PREFIX } from "../../os/home.ts"
import { lockHome } from "../../os/home-lock.ts"
import { homeReceipt } from "./home-receipts.ts"

/** Runs beside the host, in a process of its own, so that it costs the host nothing and works with any version of it. */
export const backUp = Effect.fnUntraced(function* (
  home: HomeService,
  file: string,
  overwrite: boolean,
  key: string | undefined,
): Effect.fn.Return<BackupResult & Replayable, Refusal> {
  const receipt = homeReceipt<BackupResult>(home, key, ["host-backup", resolveLinks(file), overwrite])
  const earlier = yield* attempt(receipt.earlier)
  if (earlier !== undefined) return { ...earlier, replayed: true }
  const log = home.file("log")
  const draft = join(yield* requireFolder(dirname(file)), `.${basename(file)}.${process.pid}.partial`)
  yield* attempt(() => requireNotTruncated(log))
  if (!existsSync(log)) return yield* refusal("folder_not_found", `There is nothing to back up: ${log} does not exist.`)
  if (["", "-wal", "-shm", "-journal", ".new"].some((suffix) => resolveLinks(file) === resolveLinks(log) + suffix))
    return yield* refusal("invalid_request", `${file} is the log's own name.`)
  if (existsSync(file) && !overwrite) return yield* destinationExists(file)
  return yield* Effect.try({
    try: () => {
      // Even to read the log, SQLite has to make a file beside it.
      const headSequence = drawingOn(reserveBeside(log), () => {
        writeFileSync(draft, "", { mode: 0o600 })
        return writeBackup(log, draft, () => attachmentsOf(home))
      })
      syncToDisk(draft)
      const meanwhile = receipt.earlier()
      if (meanwhile !== undefined) return { ...meanwhile, replayed: true }
      const outcome = { file, headSequence, bytes: statSync(draft).size }
      receipt.storeAround(outcome, draft, file, () => install(draft, file, overwrite))
      return { ...outcome, replayed: false }
    },
    catch: (cause) => explainFault(storageFault(log, cause)?.is("log_damaged") ? log : file, cause),
  }).pipe(Effect.ensuring(Effect.sync(() => rmSync(draft, { force: true }))))
})

const keepAttachment = (home: HomeService, backup: string, { name, content }: BackupFile): void => {
  if (sha256(content) !== name)
    throw refusal("invalid_backup", `${backup} is damaged: an attachment does not match its checksum.`)
  const draft = join(home.file("staging"), name)
  writeFileSync(draft, content, { mode: 0o400, flush: true })
  mkdirSync(home.file("attachments"), { recursive: true })
  install(draft, join(home.file("attachments"), name), true)
}

/** Checks a backup while it makes a log of it at `copy`, and gives that log's last sequence. */
const stageBackup = (home: HomeService, file: string, copy: string): number => {
  mkdirSync(home.file("staging"))
  copyFileSync(file, copy)
  chmodSync(copy, 0o600)
  const headSequence = unpackBackup(copy, file, (attachment) => keepAttachment(home, file, attachment))
  syncToDisk(copy)
  return headSequence
}

/** The old log stays whole, with its write-ahead log, which must not be left to be applied to the new one. */
const setLogAside = (home: HomeService): string | undefined => {
  const log = home.file("log")
  const parts = [log, `${log}-wal`].filter(existsSync)
  const folder =
    parts.length > 0
      ? mkdtempSync(join(home.path, `${REPLACED_PREFIX}${new Date().toISOString().slice(0, 10)}-`))
      : undefined
  if (folder === undefined) return undefined
  for (const part of parts) linkSync(part, join(folder, basename(part)))
  syncToDisk(folder)
  for (const suffix of ["-wal", "-shm"]) rmSync(`${log}${suffix}`, { force: true })
  syncToDisk(home.path)
  return folder
}

/** Their agents know of work that the restored log does not. The next host ends what one that had to be killed has left. */
const endKeepers = (home: HomeService): Effect.Effect<void> =>
  Effect.forEach(
    livingKeepers(home),
    Effect.fnUntraced(function* (keeper) {
      if (!(yield* endWith(keeper, "SIGTERM"))) yield* endWith(keeper, "SIGKILL")
    }),
    { concurrency: "unbounded", discard: true },
  )

/** Nothing is replaced until the whole backup has been checked. */
export const restore = (
  home: HomeService,
  file: string,
  key: string | undefined,
): Effect.Effect<RestoreResult & Replayable, Refusal> =>
  Effect.gen(function* () {
    const receipt = homeReceipt<RestoreResult>(home, key, ["host-restore", resolveLinks(file)])
    const earlier = yield* attempt(receipt.earlier)
    if (earlier !== undefined) return { ...earlier, replayed: true }
    if (!statSync(file, { throwIfNoEntry: false })?.isFile())
      return yield* refusal("file_unreadable", `There is no file ${file}.`)
    yield* Effect.mapError(lockHome(home), (error) =>
      error.is("host_running")
        ? refusal("host_running", "A restore needs a stopped host. Stop it with: drover host stop")
        : error,
    )
    const copy = join(home.file("staging"), "restored.db")
    const explain = (cause: unknown): Refusal =>
      explainFault(home.path, cause).is("log_damaged")
        ? refusal("invalid_backup", `${file} is damaged, or is not a backup made by: drover host backup`)
        : explainFault(home.path, cause)
    const meanwhile = yield* attempt(receipt.earlier)
    if (meanwhile !== undefined) return { ...meanwhile, replayed: true }
    yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(home.file("staging"), { recursive: true, force: true })))
    const headSequence = yield* Effect.try({ try: () => stageBackup(home, file, copy), catch: explain })
    yield* endKeepers(home)
    return yield* Effect.try({
      try: () => {
        const outcome = { file, headSequence, replaced: setLogAside(home) }
        receipt.storeAround(outcome, copy, home.file("log"), () => install(copy, home.file("log"), true))
        return { ...outcome, replayed: false }
      },
      catch: explain,
    })
  }).pipe(Effect.scoped)
