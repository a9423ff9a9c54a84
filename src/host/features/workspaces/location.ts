import { existsSync, writeFileSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import { isInside } from "../../../domain/authority.ts"
import type { Finding } from "../../../domain/maintenance.ts"
import type { Refusal } from "../../../domain/refusal.ts"
import type { Worktree } from "../../../domain/values.ts"
import type { Move } from "../../../domain/worktree.ts"
import { isFolder, namesIn, pointedToBy, resolveLinks } from "../../os/folders.ts"
import type { HomeService } from "../../os/home.ts"
import { onFiles } from "./staging.ts"
import { adminFolderOf, ownerIdOf, worktreesFolderOf } from "./worktrees.ts"

// The log says where a worktree was made. Whose it is, and where it is today, only the disk can say:
// a worktree's `.git` names its record in the repository, and that record names the worktree.

const recordOf = (folder: string): string | undefined => pointedToBy(join(folder, ".git"))

const folderNamedBy = (record: string): string | undefined => {
  const marker = pointedToBy(join(record, "gitdir"))
  return marker && dirname(marker)
}

/** A copy of a home, or a backup restored elsewhere, knows of worktrees that are still the first home's. */
export const isForeign = (home: HomeService, worktree: Worktree): boolean => {
  const own = worktreesFolderOf(home)
  const named = folderNamedBy(adminFolderOf(worktree))
  return dirname(worktree.path) !== own || (named !== undefined && !isInside(own, named))
}

export const foreignAdvice = ({ path }: Worktree): string => `The worktree ${path} belongs to another home.`

const repairAdvice = (folder: string): string =>
  `The repository of the worktree ${folder} has moved or is gone. If it is gone, copy what you need and delete that folder. If it has moved, run there: git worktree repair ${folder}`

/** Why git cannot be used on a worktree, if it cannot. */
export const faultOf = (home: HomeService, worktree: Worktree): string | undefined => {
  if (isForeign(home, worktree)) return foreignAdvice(worktree)
  if (isFolder(worktree.path)) return isFolder(adminFolderOf(worktree)) ? undefined : repairAdvice(worktree.path)
  return isFolder(worktree.gitDirectory)
    ? undefined
    : `The repository ${worktree.gitDirectory} has moved or is gone. Put it back, or leave a link in its place.`
}

/** The home has moved if it has the worktree, or what was kept of it, and the old place does not. */
export const homeMoveOf = (home: HomeService, worktree: Worktree, hasKeptFiles: boolean): Move | undefined => {
  const move = { from: dirname(worktree.path), to: worktreesFolderOf(home) }
  if (move.from === move.to) return undefined
  if (resolveLinks(move.from) === move.to) return move
  const hasArrived = isFolder(join(move.to, ownerIdOf(worktree)))
    ? !existsSync(worktree.path)
    : hasKeptFiles && !existsSync(move.from)
  return hasArrived ? move : undefined
}

/** `git worktree repair` leaves the new place in the worktree's `.git`. An agent can write that too, so the old place must be gone. */
export const repositoryMoveOf = (home: HomeService, worktree: Worktree): Move | undefined => {
  const own = worktreesFolderOf(home)
  if (dirname(worktree.path) !== own || existsSync(adminFolderOf(worktree))) return undefined
  const record = recordOf(worktree.path)
  if (record === undefined || isInside(own, record)) return undefined
  const gitDirectory = dirname(dirname(record))
  if (record !== adminFolderOf({ ...worktree, gitDirectory }) || !isFolder(record)) return undefined
  return [worktree.gitDirectory, gitDirectory].every((folder) => basename(folder) === ".git")
    ? { from: dirname(worktree.gitDirectory), to: dirname(gitDirectory) }
    : { from: worktree.gitDirectory, to: gitDirectory }
}

export const pointRecordAt = (worktree: Worktree): Effect.Effect<void, Refusal> =>
  onFiles(adminFolderOf(worktree), () =>
    writeFileSync(join(adminFolderOf(worktree), "gitdir"), `${join(worktree.path, ".git")}\n`),
  )

/** Tells git where a worktree has gone, before it takes it for deleted and prunes its record. */
export const repairRecord = (home: HomeService, worktree: Worktree): Effect.Effect<void, Refusal> => {
  const named = folderNamedBy(adminFolderOf(worktree))
  const isHere = dirname(worktree.path) === worktreesFolderOf(home) && isFolder(worktree.path)
  return isHere && named !== undefined && !existsSync(named) ? pointRecordAt(worktree) : Effect.void
}

interface Unlinked {
  readonly folder: string
  /** Where the repository believes it to be. */
  readonly named: string | undefined
}

/** The worktrees in the home that their repositories do not name. It needs no log. */
export const unlinkedWorktrees = (home: HomeService): ReadonlyArray<Unlinked> =>
  namesIn(home.file("worktrees")).flatMap((name) => {
    const folder = join(worktreesFolderOf(home), name)
    const record = recordOf(folder)
    const named = record && folderNamedBy(record)
    return record === undefined || named === folder ? [] : { folder, named }
  })

export const examineWorktrees = (home: HomeService): ReadonlyArray<Finding> => {
  const findings = unlinkedWorktrees(home).map(({ folder, named }): Finding => {
    if (named === undefined) return { status: "problem", message: repairAdvice(folder) }
    return existsSync(named)
      ? {
          status: "warning",
          message: `${folder} is a copy of ${named}, which belongs to another home. It is left alone.`,
        }
      : { status: "warning", message: `${folder} has moved here from ${named}. To tell git, run: drover host start` }
  })
  return findings.length > 0 ? findings : [{ status: "ok", message: "Every worktree is linked to its repository." }]
}
