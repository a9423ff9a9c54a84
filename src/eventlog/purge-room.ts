import { accessSync, constants, statfsSync, statSync } from "node:fs"
import { dirname } from "node:path"
import type { Database } from "better-sqlite3"
import { formatBytes, KiB, MiB } from "../domain/limits.ts"
import { refusal } from "../domain/refusal.ts"

/** The write-ahead log adds a header to each page, and the erasures are events themselves. */
const MARGIN = { factor: 1.02, bytes: 1 * MiB, bytesPerSession: 4 * KiB }

const isWritableFolder = (path: string | undefined): path is string => {
  try {
    accessSync(`${path}/.`, constants.W_OK | constants.X_OK)
    return path !== undefined && path !== ""
  } catch {
    return false
  }
}

/** Where SQLite puts a vacuum's copy, by its own order of search. */
const temporaryFolder = (): string =>
  [process.env.SQLITE_TMPDIR, process.env.TMPDIR, "/var/tmp", "/usr/tmp", "/tmp"].find(isWritableFolder) ?? "."

const requireFree = (folder: string, bytes: number): void => {
  const { bavail, bsize } = statfsSync(folder)
  if (bavail * bsize >= bytes) return
  throw refusal(
    "storage_full",
    `Erasing rewrites the log, which takes ${formatBytes(bytes)} in ${folder}, where ${formatBytes(bavail * bsize)} is free. Free some disk space and try again.`,
  )
}

/** Throws a refusal unless the log can be rewritten: once into the temporary folder, and once into its write-ahead log. */
export const requireRoomToPurge = (db: Database, sessionCount: number): void => {
  const logBytes = Number(db.pragma("page_count", { simple: true })) * Number(db.pragma("page_size", { simple: true }))
  const copyBytes = Math.ceil(logBytes * MARGIN.factor) + MARGIN.bytes + sessionCount * MARGIN.bytesPerSession
  // The file grows by the pages that are so far only in the write-ahead log.
  const homeBytes = copyBytes + Math.max(0, logBytes - statSync(db.name).size)
  const home = dirname(db.name)
  const temporary = temporaryFolder()
  const isOneDisk = statSync(home).dev === statSync(temporary).dev
  requireFree(home, isOneDisk ? homeBytes + copyBytes : homeBytes)
  requireFree(temporary, copyBytes)
}
