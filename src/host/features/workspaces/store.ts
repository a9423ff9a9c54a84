import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { SessionId } from "../../../domain/ids.ts"
import type { Refusal } from "../../../domain/refusal.ts"
import type { Variables } from "../../../domain/values.ts"
import { fingerprint } from "../../os/digest.ts"
import { syncToDisk, writeDurably } from "../../os/durable-files.ts"
import { type GitPlace, git, gitLines, withVariables } from "../../os/git.ts"
import { Home, type HomeService } from "../../os/home.ts"
import { onFiles, stagingFolder } from "./staging.ts"
import { changesBetween, isNested, objectOf } from "./trees.ts"

// What Drover keeps of a session's files: git objects, and notes that say what they are. They lie in the home and never in
// the user's repository, since they hold untracked files, which may be secret or huge, and erasure must reach them.

export const storeOf = (home: HomeService, sessionId: SessionId): string => join(home.file("checkpoints"), sessionId)

const objectsIn = (store: string): string => join(store, "objects")

/** Variables under which git reads a repository's objects and those of some stores, and writes its own to a scratch folder. */
export type Objects = Variables

export const openObjects = Effect.fnUntraced(function* (
  repository: GitPlace,
  ...stores: ReadonlyArray<string>
): Effect.fn.Return<Objects, Refusal, Home | Scope> {
  const borrowed = yield* git(repository, "rev-parse", "--path-format=absolute", "--git-path", "objects")
  const folders = [...stores.map(objectsIn).filter(existsSync), borrowed]
  return {
    GIT_OBJECT_DIRECTORY: yield* stagingFolder,
    GIT_ALTERNATE_OBJECT_DIRECTORIES: folders.map((folder) => JSON.stringify(folder)).join(":"),
  }
})

/** Copies objects into a store, and returns once they are on disk. */
export const keepObjects = Effect.fnUntraced(function* (
  place: GitPlace,
  store: string,
  objects: Iterable<string>,
): Effect.fn.Return<void, Refusal> {
  const packs = join(objectsIn(store), "pack")
  const lines = (ids: Iterable<string>): string => Array.from(ids, (id) => `${id}\n`).join("")
  yield* onFiles(store, () => mkdirSync(packs, { recursive: true, mode: 0o700 }))
  const storeAlone = withVariables(place, {
    GIT_OBJECT_DIRECTORY: objectsIn(store),
    GIT_ALTERNATE_OBJECT_DIRECTORIES: "",
    GIT_NO_LAZY_FETCH: "1",
  })
  const wanted = new Set(objects)
  for (const kept of yield* gitLines(storeAlone, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)"))
    wanted.delete(kept)
  if (wanted.size === 0) return
  const packing = {
    ...place,
    input: lines(wanted),
    settings: ["core.fsync=pack,pack-metadata", "pack.packSizeLimit=0"],
  }
  yield* git(packing, "pack-objects", "--quiet", "--window=0", join(packs, "pack"))
  yield* onFiles(store, () => {
    for (const folder of [packs, objectsIn(store), store]) syncToDisk(folder)
  })
})

/**
 * Keeps both sides of all that differs between two trees. The rest stays borrowed from the repository,
 * so the two can still be compared after its `git gc` has taken a rebased commit.
 */
export const pinTrees = Effect.fnUntraced(function* (
  place: GitPlace,
  store: string,
  from: string,
  to: string,
): Effect.fn.Return<void, Refusal> {
  const changes = yield* changesBetween(place, from, to, "folders too")
  const entries = changes.filter((change) => !isNested(change)).flatMap(({ before, after }) => [before, after])
  yield* keepObjects(place, store, [from, to, ...entries.filter((entry) => entry !== undefined).map(objectOf)])
})

/** A small JSON file of a store. */
export class StoreFile<Content> {
  readonly file: string

  constructor(store: string, name: string) {
    this.file = join(store, `${name}.json`)
  }

  exists(): boolean {
    return existsSync(this.file)
  }

  read(): Effect.Effect<Content | undefined, Refusal> {
    return onFiles(this.file, () => (this.exists() ? JSON.parse(readFileSync(this.file, "utf8")) : undefined))
  }

  write(content: Content): Effect.Effect<void, Refusal> {
    return onFiles(this.file, () => writeDurably(this.file, JSON.stringify(content)))
  }

  remove(): Effect.Effect<void, Refusal> {
    return onFiles(this.file, () => rmSync(this.file, { force: true }))
  }
}

/** Writes a note that never changes, and gives the name by which an event refers to it. */
export const writeCheckpoint = (store: string, content: object): Effect.Effect<string, Refusal> => {
  const name = fingerprint(content)
  return Effect.as(new StoreFile(store, name).write(content), name)
}

export const storeFor = (sessionId: SessionId): Effect.Effect<string, never, Home> =>
  Effect.map(Home, (home) => storeOf(home, sessionId))
