import { randomUUID } from "node:crypto"
import { mkdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Refusal } from "../../../domain/refusal.ts"
import { explainFault } from "../../../eventlog/storage-faults.ts"
import { Home } from "../../os/home.ts"
import { Sender, withUmask } from "../../os/sender.ts"

/** Work on files, whose failure names `place` and the way out. */
export const onFiles = <A>(place: string, work: () => A | Promise<A>): Effect.Effect<A, Refusal> =>
  Effect.uninterruptible(Effect.tryPromise({ try: async () => work(), catch: (cause) => explainFault(place, cause) }))

/** Makes a folder of the user's, as the sender would. */
export const ensureFolder = (folder: string): Effect.Effect<void, Refusal> =>
  Effect.flatMap(Sender, ({ umask }) =>
    onFiles(folder, () => withUmask(umask, () => void mkdirSync(folder, { recursive: true }))),
  )

/** An empty folder that goes when the scope closes. */
export const stagingFolder: Effect.Effect<string, Refusal, Home | Scope> = Effect.acquireRelease(
  Effect.map(Home, (home) => join(home.file("staging"), randomUUID())),
  (folder) => Effect.sync(() => rmSync(folder, { recursive: true, force: true })),
).pipe(Effect.tap((folder) => onFiles(folder, () => mkdirSync(folder, { recursive: true }))))
