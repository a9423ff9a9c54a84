import { mkdir, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import type { SessionId } from "../../../domain/ids.ts"
import { messageOf } from "../../../domain/refusal.ts"
import type { HomeService } from "../../os/home.ts"
import { type RunFailure, runFailure } from "../run-failure.ts"

export const scratchFolder = (home: HomeService, sessionId: SessionId): string => join(home.file("scratch"), sessionId)

/** The part of a session's scratch folder that lasts as long as the session. */
export const keptFolder = (home: HomeService, sessionId: SessionId): string =>
  join(scratchFolder(home, sessionId), "kept")

/** Work on the host's own files, whose failure fails the run. */
export const onDisk = <A>(what: string, work: () => A | Promise<A>): Effect.Effect<A, RunFailure> =>
  Effect.tryPromise({
    try: async () => work(),
    catch: (cause) => {
      const isFull = (cause as NodeJS.ErrnoException).code === "ENOSPC"
      return runFailure(isFull ? "storage_full" : "runtime_unavailable", `Cannot ${what}: ${messageOf(cause)}`)
    },
  })

export const writeScratchFile = (
  folder: string,
  name: string,
  content: string | Uint8Array,
): Effect.Effect<string, RunFailure> =>
  Effect.tryPromise({
    try: async () => {
      const file = join(folder, name)
      await mkdir(dirname(file), { recursive: true })
      await writeFile(file, content, { mode: 0o600 })
      return file
    },
    catch: (cause) => runFailure("storage_full", `Cannot write a scratch file in ${folder}: ${messageOf(cause)}`),
  })
