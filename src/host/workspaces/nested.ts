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
import { adminFolderOf } from "./worktrees.ts"

export interface Nested {
  /** The submodules and nested repositories whose files are not those of the commit that the snapshot names. */
  readonly edited: ReadonlyArray<string>
  /** The git directories of the others, at any depth. */
  readonly repositories: ReadonlyArray<string>
}

/** Looks for the work that a snapshot cannot hold. */
export const nestedIn = ({ place, nested }: Snapshot): Effect.Effect<Nested, Refusal, Home | Scope> =>
  Effect.gen(function* () {
    const edited: Array<string> = []
    const repositories: Array<string> = []
    for (const { path, commit } of nested) {
      const cwd = join(place.cwd, path)
      if (!isFolder(cwd) || readdirSync(cwd).length === 0) continue
      // A new worktree's submodules are empty folders, and git does not see what is put in one.
      if (commit === undefined || !isCheckout(cwd)) {
        edited.push(path)
        continue
      }
      const checkout = { cwd, env: { GIT_DIR: join(cwd, ".git"), GIT_WORK_TREE: cwd } }
      const named = yield* runGit(checkout, ["rev-parse", `${commit}^{tree}`])
      const files = yield* snapshotOf(checkout, "discard")
      const deeper = yield* nestedIn(files)
      if (files.tree !== named.stdout.toString().trim() || deeper.edited.length > 0) edited.push(path)
      else repositories.push(checkout.env.GIT_DIR, ...deeper.repositories)
    }
    return { edited, repositories }
  })

/** A submodule's name may have slashes, and it may have submodules of its own. */
const modulesIn = (folder: string): ReadonlyArray<string> => {
  if (!isFolder(folder)) return []
  if (existsSync(join(folder, "HEAD"))) return [folder, ...modulesIn(join(folder, "modules"))]
  return readdirSync(folder).flatMap((name) => modulesIn(join(folder, name)))
}

/** Whether commits or stashes that no remote has would go with a worktree, which has its own clone of each submodule. */
export const hasUnpushed = (worktree: Worktree, repositories: ReadonlyArray<string>): Effect.Effect<boolean, Refusal> =>
  Effect.exists([...repositories, ...modulesIn(join(adminFolderOf(worktree), "modules"))], (GIT_DIR) => {
    // The folder that a submodule's own settings name may be gone.
    const place = { cwd: worktree.gitDirectory, env: { GIT_DIR, GIT_WORK_TREE: worktree.gitDirectory } }
    const unpushed = git(place, "rev-list", "--max-count=1", "--exclude=refs/tags/*", "--all", "--not", "--remotes")
    return Effect.map(unpushed, (commit) => commit !== "")
  })
