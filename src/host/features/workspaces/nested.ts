import { readdirSync } from "node:fs"
import { join, relative } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Refusal } from "../../../domain/refusal.ts"
import type { Worktree } from "../../../domain/values.ts"
import { isCheckout, isFolder } from "../../os/folders.ts"
import { git, runGit } from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import { submoduleGitFolders } from "../../os/submodules.ts"
import { type FileSnapshot, snapshotOf } from "./snapshots.ts"
import { openObjects } from "./store.ts"
import { openUntrusted } from "./untrusted.ts"
import { adminFolderOf } from "./worktrees.ts"

export interface Nested {
  /** The submodules and nested repositories whose files are not those of the commit that the snapshot names. */
  readonly edited: ReadonlyArray<string>
  /** The files of each of the others, at any depth. */
  readonly unedited: ReadonlyArray<FileSnapshot>
}

/** Looks for the work that a snapshot cannot hold. */
export const nestedIn = Effect.fnUntraced(function* ({
  place,
  nested,
}: FileSnapshot): Effect.fn.Return<Nested, Refusal, Home | Scope> {
  const edited: Array<string> = []
  const unedited: Array<FileSnapshot> = []
  for (const { path, commit } of nested) {
    const cwd = join(place.cwd, path)
    if (commit !== undefined && (!isFolder(cwd) || readdirSync(cwd).length === 0)) continue
    // A new worktree's submodules are empty folders, and git does not see what is put in one.
    if (commit === undefined || !isCheckout(cwd)) {
      edited.push(path)
      continue
    }
    const checkout = yield* openUntrusted(join(cwd, ".git"), cwd)
    const named = yield* runGit(checkout, ["rev-parse", `${commit}^{tree}`])
    // Without the commit, or without a way to read it, nothing shows that the files are saved.
    const files = named.status === 0 ? yield* snapshotOf(checkout, yield* openObjects(checkout)) : undefined
    const deeper = files?.tree === named.stdout.toString().trim() ? yield* nestedIn(files) : undefined
    if (files && deeper?.edited.length === 0) unedited.push(files, ...deeper.unedited)
    else edited.push(path)
  }
  return { edited, unedited }
})

/** The repositories whose commits or stashes no remote has, and would go with a worktree, which has its own clone of each submodule. */
export const unpushedIn = Effect.fnUntraced(function* (
  worktree: Worktree,
  { unedited }: Nested,
): Effect.fn.Return<ReadonlyArray<string>, Refusal, Home | Scope> {
  const modules = join(adminFolderOf(worktree), "modules")
  const repositories = [
    ...unedited.map(({ place: { cwd } }) => ({ name: relative(worktree.path, cwd), marker: join(cwd, ".git") })),
    ...submoduleGitFolders(modules).map((marker) => ({ name: relative(modules, marker), marker })),
  ]
  const unpushed = yield* Effect.filter(repositories, ({ marker }) =>
    openUntrusted(marker, worktree.gitDirectory).pipe(
      Effect.flatMap((place) =>
        git(place, "rev-list", "--max-count=1", "--exclude=refs/tags/*", "--all", "--not", "--remotes"),
      ),
      Effect.map((commit) => commit !== ""),
    ),
  )
  return unpushed.map(({ name }) => name)
})
