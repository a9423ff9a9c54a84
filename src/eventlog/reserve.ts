import { randomBytes } from "node:crypto"
import { appendFileSync, rmSync, statSync } from "node:fs"
import * as Context from "effect/Context"
import { MiB } from "../domain/limits.ts"
import { isDiskFull } from "./storage-faults.ts"

const RESERVE_BYTES = 4 * MiB

/** Room on the log's disk that is kept back for stopping runs and starting a host. */
export interface ReserveService {
  /** Gives the room up, and says whether there was any. */
  readonly release: () => boolean
  /** Takes back as much of it as the disk has. */
  readonly refill: () => void
}

export const reserveBeside = (log: string): ReserveService => {
  const file = `${log}.reserve`
  const size = (): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0
  return {
    release: () => {
      try {
        const isHeld = size() > 0
        rmSync(file)
        return isHeld
      } catch {
        return false
      }
    },
    refill: () => {
      try {
        const lacking = RESERVE_BYTES - size()
        // Zeros would take no room on a file system that compresses.
        if (lacking > 0) appendFileSync(file, randomBytes(lacking), { mode: 0o600 })
      } catch {
        // What did fit stays reserved.
      }
    },
  }
}

/** Runs `work`, and on a full disk once more with the reserve's room. */
export const drawingOn = <A>(reserve: ReserveService, work: () => A): A => {
  try {
    return work()
  } catch (cause) {
    if (!isDiskFull(cause) || !reserve.release()) throw cause
  }
  try {
    return work()
  } finally {
    reserve.refill()
  }
}

/** Only a host that serves a real home keeps one. */
export class Reserve extends Context.Reference<Reserve>()("Reserve", {
  defaultValue: (): ReserveService => ({ release: () => false, refill: () => {} }),
}) {}
