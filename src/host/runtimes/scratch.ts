import { mkdir, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import { messageOf } from "../../domain/refusal.ts"
import type { HomeService } from "../home.ts"
import { type RunFailure, runFailure } from "../run-failure.ts"

export const scratchFolder = (home: HomeService, sessionId: string): string => join(home.file("scratch"), sessionId)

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
