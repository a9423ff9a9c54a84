import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Refusal } from "../../domain/refusal.ts"
import type { Worktree } from "../../domain/values.ts"
import { isCheckout, isFolder } from "../folders.ts"
import type { Home } from "../home.ts"
import { git, runGit } from "./git.ts"
import { type Snapshot, snapshotOf } from "./snapshots.ts"
import { openUntrusted } from "./untrusted.ts"
import { adminFolderOf } from "./worktrees.ts"

export interface Nested {
  /** The submodules and nested repositories whose files are not those of the commit that the snapshot names. */
  readonly edited: ReadonlyArray<string>
  /** The `.git` of each of the others, at any depth. */
  readonly repositories: ReadonlyArray<string>
}

/** Looks for the work that a snapshot cannot hold. */
export const nestedIn = Effect.fnUntraced(function* ({
  place,
  nested,
}: Snapshot): Effect.fn.Return<Nested, Refusal, Home | Scope> {
  const edited: Array<string> = []
  const repositories: Array<string> = []
  for (const { path, commit } of nested) {
    const cwd = join(place.cwd, path)
    if (commit !== undefined && (!isFolder(cwd) || readdirSync(cwd).length === 0)) continue
    // A new worktree's submodules are empty folders, and git does not see what is put in one.
    if (commit === undefined || !isCheckout(cwd)) {
      edited.push(path)
      continue
    }
    const marker = join(cwd, ".git")
    const checkout = yield* openUntrusted(marker, cwd)
    const named = yield* runGit(checkout, ["rev-parse", `${commit}^{tree}`])
    // Without the commit, or without a way to read it, nothing shows that the files are saved.
    const files = named.status === 0 ? yield* snapshotOf(checkout, "discard") : undefined
    const deeper = files?.tree === named.stdout.toString().trim() ? yield* nestedIn(files) : undefined
    if (deeper?.edited.length === 0) repositories.push(marker, ...deeper.repositories)
    else edited.push(path)
  }
  return { edited, repositories }
})

/** The git folders of a repository's submodules, and of theirs. A name may have slashes, so they lie at any depth. */
export const submoduleGitFolders = (modules: string): ReadonlyArray<string> =>
  (isFolder(modules) ? readdirSync(modules, { withFileTypes: true }) : [])
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join(modules, name))
    .flatMap((path) =>
      existsSync(join(path, "HEAD"))
        ? [path, ...submoduleGitFolders(join(path, "modules"))]
        : submoduleGitFolders(path),
    )

/** Whether commits or stashes that no remote has would go with a worktree, which has its own clone of each submodule. */
export const hasUnpushed = (
  worktree: Worktree,
  repositories: ReadonlyArray<string>,
): Effect.Effect<boolean, Refusal, Home | Scope> =>
  Effect.exists([...repositories, ...submoduleGitFolders(join(adminFolderOf(worktree), "modules"))], (marker) =>
    openUntrusted(marker, worktree.gitDirectory).pipe(
      Effect.flatMap((place) =>
        git(place, "rev-list", "--max-count=1", "--exclude=refs/tags/*", "--all", "--not", "--remotes"),
      ),
      Effect.map((commit) => commit !== ""),
    ),
  )
