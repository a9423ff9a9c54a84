import { closeSync, existsSync, mkdtempSync, openSync, rmSync, symlinkSync } from "node:fs"
import { basename, dirname, join } from "node:path"

// A socket's path may have about 100 bytes, and a home's may have more. Changing the working directory would
// disturb every other thread of the program, so the socket's folder gets a second, short name for a moment.

/** The longest socket path that both Linux and macOS take. */
const SOCKET_PATH_BYTES = 100

const DESCRIPTORS = "/proc/self/fd"

const throughDescriptor = <A>(path: string, use: (shortPath: string) => A): A => {
  const folder = openSync(dirname(path), "r")
  try {
    return use(`${DESCRIPTORS}/${folder}/${basename(path)}`)
  } finally {
    closeSync(folder)
  }
}

/** For macOS, which has no /proc, and whose own temporary folder has a long name too. */
export const throughLink = <A>(path: string, use: (shortPath: string) => A): A => {
  const scratch = mkdtempSync("/tmp/drover-")
  try {
    symlinkSync(path, join(scratch, "socket"))
    return use(join(scratch, "socket"))
  } finally {
    rmSync(scratch, { recursive: true })
  }
}

/** The short path lasts only until `use` returns. That is enough for Node, which makes the connect call at once. */
export const withShortPath = <A>(path: string, use: (shortPath: string) => A): A => {
  if (Buffer.byteLength(path) <= SOCKET_PATH_BYTES) return use(path)
  return existsSync(DESCRIPTORS) ? throughDescriptor(path, use) : throughLink(path, use)
}
