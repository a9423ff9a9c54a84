import { execFileSync } from "node:child_process"
import { copyFileSync, existsSync, readFileSync } from "node:fs"
import { join } from "node:path"

const modules = join(import.meta.dirname, "node_modules")
const lock = join(import.meta.dirname, "package-lock.json")
const installedLock = join(modules, "installed-lock.json")

/** A file of a peer. The peers are installed when one is first needed, and again when their lock file has changed. */
export const peerFile = (path: string): string => {
  if (!existsSync(installedLock) || !readFileSync(installedLock).equals(readFileSync(lock))) {
    console.error("Installing the peers")
    // `npm ci` would refuse the lock file, which lacks the optional binaries of some platforms.
    execFileSync("npm", ["install", "--no-save", "--loglevel=error"], {
      cwd: import.meta.dirname,
      stdio: ["ignore", 2, 2],
    })
    copyFileSync(lock, installedLock)
  }
  return join(modules, path)
}

/** acpx needs a newer Node than Drover does. */
export const peerNode = (): string => peerFile("node/bin/node")
