import { appendFileSync, renameSync, statSync } from "node:fs"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import type { Scope } from "effect/Scope"
import { MiB } from "../../domain/limits.ts"
import type { Secrets } from "../../domain/secrets.ts"

const ROTATE_AT_BYTES = 1 * MiB

const append = (file: string, line: string): void => {
  try {
    if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) >= ROTATE_AT_BYTES) renameSync(file, `${file}.1`)
    appendFileSync(file, `${line}\n`, { mode: 0o600 })
  } catch {
    // A full disk must not take the host down through its own diary.
  }
}

/** It is the module's, because the last line of a crashing host is written outside every layer. */
const secretsInUse = new Set<Secrets>()

/** Keeps an agent's secrets out of the lines that quote another program, while the scope lasts. */
export const maskInHostLog = (secrets: Secrets): Effect.Effect<void, never, Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => void secretsInUse.add(secrets)),
    () => Effect.sync(() => secretsInUse.delete(secrets)),
  )

/** The host's diary, for operators. What goes into it is ids and codes, never a prompt or a variable. */
export const hostLog = (file: string, alsoToStderr: boolean): Layer.Layer<never> =>
  Logger.replace(
    Logger.defaultLogger,
    Logger.map(Logger.logfmtLogger, (entry) => {
      const line = [...secretsInUse].reduce((text, secrets) => secrets.maskExcerpt(text), entry)
      append(file, line)
      if (alsoToStderr) process.stderr.write(`${line}\n`)
    }),
  )
