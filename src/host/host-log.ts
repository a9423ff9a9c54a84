import { appendFileSync, renameSync, statSync } from "node:fs"
import type * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import { MiB } from "../domain/limits.ts"

const ROTATE_AT_BYTES = 1 * MiB

const append = (file: string, line: string): void => {
  try {
    if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) >= ROTATE_AT_BYTES) renameSync(file, `${file}.1`)
    appendFileSync(file, `${line}\n`, { mode: 0o600 })
  } catch {
    // A full disk must not take the host down through its own diary.
  }
}

/** The host's diary, for operators. What goes into it is ids and codes, never a prompt or a variable. */
export const hostLog = (file: string, alsoToStderr: boolean): Layer.Layer<never> =>
  Logger.replace(
    Logger.defaultLogger,
    Logger.map(Logger.logfmtLogger, (line) => {
      append(file, line)
      if (alsoToStderr) process.stderr.write(`${line}\n`)
    }),
  )
