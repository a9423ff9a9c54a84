import { chmodSync, mkdirSync, rmSync, statfsSync, statSync } from "node:fs"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { explainFault } from "../../eventlog/storage-faults.ts"
import { lock } from "./file-lock.ts"
import type { HomeService } from "./home.ts"

const PRIVATE = 0o700

/** Long enough for one of several hosts that start at once to win, rather than all giving way. */
const LOCK_WAIT_MS = 100

/** Linux's numbers for the file systems whose locks and shared memory SQLite cannot trust. */
const networkFileSystems = new Map([
  [0x6969, "NFS"],
  [0x517b, "SMB"],
  [0xff534d42, "CIFS"],
  [0xfe534d42, "SMB2"],
  [0x01021997, "9P"],
  [0x5346414f, "AFS"],
  [0x6b414653, "AFS"],
  [0x00c36400, "Ceph"],
  [0x0bd00bd0, "Lustre"],
])

export const requireLocalDisk = (path: string, fileSystemType: number): void => {
  const name = networkFileSystems.get(fileSystemType)
  if (name === undefined) return
  throw refusal(
    "storage_unwritable",
    `${path} is on a network file system (${name}), where the log is not safe. Set DROVER_HOME to a folder on a local disk.`,
  )
}

/** Takes away what others may do with a folder, and leaves the owner's own choice, such as read-only, alone. */
export const makePrivateFolder = (path: string): void => {
  mkdirSync(path, { recursive: true, mode: PRIVATE })
  const { mode } = statSync(path)
  if ((mode & 0o077) !== 0) chmodSync(path, mode & PRIVATE)
}

/** Makes this process the home's only host until the scope closes. */
export const lockHome = (home: HomeService): Effect.Effect<void, Refusal, Scope> =>
  Effect.acquireRelease(
    Effect.try({
      try: () => {
        makePrivateFolder(home.path)
        if (process.platform === "linux") requireLocalDisk(home.path, statfsSync(home.path).type)
        makePrivateFolder(home.file("run"))
        const locks = [lock(home.file("lock"), LOCK_WAIT_MS), lock(home.file("firstLock"), LOCK_WAIT_MS)]
        for (const leftover of ["socket", "staging"] as const)
          rmSync(home.file(leftover), { recursive: true, force: true })
        return locks
      },
      catch: (cause) => explainFault(home.path, cause),
    }),
    (locks) => Effect.forEach(locks, (db) => Effect.sync(() => db.close())),
  )
