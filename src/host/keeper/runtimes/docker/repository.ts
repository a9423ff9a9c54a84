import { existsSync, lstatSync, mkdirSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import type * as Effect from "effect/Effect"
import { isInside } from "../../../../domain/authority.ts"
import { pointedToBy } from "../../../os/folders.ts"
import { submoduleGitFolders } from "../../../os/submodules.ts"
import type { RunFailure } from "../../run-failure.ts"
import { onDisk } from "../scratch.ts"

/** What git needs in a container, and what must not change there because git on the host would run it. */
export interface RepositoryAccess {
  readonly writable: ReadonlyArray<string>
  readonly readOnly: ReadonlyArray<string>
  /** Files that would redirect git to another config, and that do not exist, so that no mount can guard them. */
  readonly forbidden: ReadonlyArray<string>
}

const NO_ACCESS: RepositoryAccess = { writable: [], readOnly: [], forbidden: [] }

/** A linked worktree's own git folder. An agent can write a `.git` file, so it counts only if the repository points back. */
const linkedGitFolder = (marker: string, shared: ReadonlyArray<string>): string | undefined => {
  const own = pointedToBy(marker)
  if (own === undefined || basename(dirname(own)) !== "worktrees") return undefined
  const common = dirname(dirname(own))
  const mayBeForged = shared.some((folder) => isInside(folder, own) && !isInside(folder, common))
  return !mayBeForged && pointedToBy(join(own, "gitdir")) === marker ? own : undefined
}

const within = (folder: string, ...names: ReadonlyArray<string>): ReadonlyArray<string> =>
  names.map((name) => join(folder, name))

const accessTo = (marker: string, shared: ReadonlyArray<string>): RepositoryAccess => {
  const kind = lstatSync(marker, { throwIfNoEntry: false })
  if (kind === undefined) return NO_ACCESS
  const own = kind.isFile() ? linkedGitFolder(marker, shared) : undefined
  if (own === undefined && !kind.isDirectory()) return { ...NO_ACCESS, readOnly: kind.isFile() ? [marker] : [] }
  const common = own === undefined ? marker : dirname(dirname(own))
  const gitFolders = [common, ...submoduleGitFolders(join(own ?? common, "modules"))]
  for (const folder of gitFolders) if (!existsSync(join(folder, "hooks"))) mkdirSync(join(folder, "hooks"))
  const redirections = [...new Set([...gitFolders, own ?? common])].flatMap((folder) =>
    within(folder, "commondir", "config.worktree"),
  )
  return {
    writable: own === undefined ? [] : [common, own],
    readOnly: [
      ...gitFolders.flatMap((folder) => within(folder, "hooks", "config")),
      ...redirections,
      // The other worktrees are not mounted, so git in the container would prune them.
      join(common, "worktrees"),
      ...(own === undefined ? [] : [marker, join(own, "gitdir"), join(common, "modules")]),
    ],
    forbidden: redirections.filter((file) => basename(file) === "commondir" && !existsSync(file)),
  }
}

export const repositoryAccess = (
  folder: string,
  shared: ReadonlyArray<string>,
): Effect.Effect<RepositoryAccess, RunFailure> =>
  onDisk(`read the repository of ${folder}`, () => accessTo(join(folder, ".git"), shared))
