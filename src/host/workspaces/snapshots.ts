import { randomUUID } from "node:crypto"
import { existsSync, mkdirSync, rmSync, statSync, utimesSync } from "node:fs"
import { copyFile } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { explainFault } from "../../eventlog/storage-faults.ts"
import { isFolder } from "../folders.ts"
import { Home } from "../home.ts"
import { type GitPlace, git } from "./git.ts"

export interface Snapshot {
  /** The checkout's files as a git tree: tracked or not, but not those that are ignored. */
  readonly tree: string
  /** The checkout, with an index of its own that matches `tree`. */
  readonly place: GitPlace
}

/**
 * Reads a checkout through a copy of its index, so that the real one is never touched.
 * Unless the objects are to be kept, they go to a scratch folder, and the repository is not written at all.
 */
export const snapshotOf = (
  checkout: GitPlace,
  objects: "keep" | "discard",
): Effect.Effect<Snapshot, Refusal, Home | Scope> =>
  Effect.gen(function* () {
    if (!isFolder(checkout.cwd)) return yield* refusal("workspace_unavailable", `The folder ${checkout.cwd} is gone.`)
    const folder = join((yield* Home).file("staging"), randomUUID())
    yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(folder, { recursive: true, force: true })))
    const paths = yield* git(
      checkout,
      "rev-parse",
      "--path-format=absolute",
      "--git-path",
      "index",
      "--git-path",
      "objects",
    )
    const [index = "", store = ""] = paths.split("\n")
    const GIT_INDEX_FILE = join(folder, "index")
    yield* Effect.tryPromise({
      try: async () => {
        mkdirSync(join(folder, "objects"), { recursive: true })
        if (!existsSync(index)) return
        // Git distrusts an entry that is as new as its index, so a copy with today's date would hide a quick edit.
        const { atime, mtime } = statSync(index)
        await copyFile(index, GIT_INDEX_FILE)
        utimesSync(GIT_INDEX_FILE, atime, mtime)
      },
      catch: (cause) => explainFault(folder, cause),
    })
    const elsewhere = {
      GIT_OBJECT_DIRECTORY: join(folder, "objects"),
      GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(store),
    }
    const place = {
      cwd: checkout.cwd,
      env: { ...checkout.env, GIT_INDEX_FILE, ...(objects === "discard" && elsewhere) },
    }
    yield* git(place, "-c", "core.splitIndex=false", "-c", "core.safecrlf=false", "add", "--all")
    return { tree: yield* git(place, "write-tree"), place }
  })
