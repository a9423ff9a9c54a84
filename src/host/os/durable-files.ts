import {
  closeSync,
  existsSync,
  fsyncSync,
  linkSync,
  mkdirSync,
  openSync,
  type PathLike,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs"
import { dirname } from "node:path"
import { type Refusal, refusal } from "../../domain/refusal.ts"

/** Puts a file's content, or a folder's list of names, on disk. */
export const syncToDisk = (path: PathLike): void => {
  const descriptor = openSync(path, "r")
  try {
    fsyncSync(descriptor)
  } finally {
    closeSync(descriptor)
  }
}

export const destinationExists = (path: string): Refusal =>
  refusal("destination_exists", `${path} already exists. Choose another name, or pass --overwrite.`)

/** Gives a finished, synced file its name in one step. Without `overwrite` it throws a refusal if the name is taken. */
export const install = (draft: string, destination: string, overwrite: boolean): void => {
  try {
    // A link, unlike a rename, fails if the name has been taken meanwhile.
    if (overwrite) renameSync(draft, destination)
    else linkSync(draft, destination)
  } catch (cause) {
    throw (cause as NodeJS.ErrnoException).code === "EEXIST" ? destinationExists(destination) : cause
  }
  rmSync(draft, { force: true })
  syncToDisk(dirname(destination))
}

const makeFolder = (folder: string): void => {
  if (existsSync(folder)) return
  makeFolder(dirname(folder))
  mkdirSync(folder, { mode: 0o700 })
  syncToDisk(dirname(folder))
}

/** Writes a file for the owner alone. A crash or a power cut leaves the old content or the new. */
export const writeDurably = (file: string, content: string | Uint8Array): void => {
  const draft = `${file}.new`
  makeFolder(dirname(file))
  // A draft that was left behind would keep its own mode.
  rmSync(draft, { force: true })
  writeFileSync(draft, content, { mode: 0o600, flush: true })
  install(draft, file, true)
}
