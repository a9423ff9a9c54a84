import { existsSync, renameSync, rmSync } from "node:fs"
import { rm } from "node:fs/promises"
import { basename, dirname, join, relative } from "node:path"
import * as Effect from "effect/Effect"
import type { SessionId } from "../../../domain/ids.ts"
import { PROCESS_FAMILY_VARIABLE } from "../../../domain/protocol.ts"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import type { SessionSetup, Worktree } from "../../../domain/values.ts"
import { fingerprint } from "../../os/digest.ts"
import { checkoutOf, isCheckout, resolveLinks } from "../../os/folders.ts"
import { commitNamed, type GitPlace, git, runGit } from "../../os/git.ts"
import type { HomeService } from "../../os/home.ts"
import { ensureFolder, onFiles } from "./staging.ts"

export const branchOf = (sessionId: SessionId): string => `drover/${sessionId}`

/** A worktree is named after the session that owns it. */
export const ownerIdOf = ({ path }: Worktree): SessionId => basename(path) as SessionId

/** Where 0.1.0 kept the states of a worktree that it merged, as a chain of commits. */
export const mergedRefOf = (worktree: Worktree): string => `refs/drover/merged/${ownerIdOf(worktree)}`

/** Keeps the commits of a discarded worktree, whatever becomes of its branch. */
export const discardedRefOf = (worktree: Worktree): string => `refs/drover/discarded/${ownerIdOf(worktree)}`

export const worktreesFolderOf = (home: HomeService): string => resolveLinks(home.file("worktrees"))

/** A worktree is put together or taken apart here, so that one which is at its own path is always whole. */
export const transitFolderOf = ({ path }: Worktree): string => `${path}.transit`

/** Marks the git processes that change a repository for this home. */
export const gitFamilyOf = (worktreesFolder: string): string => `git.${fingerprint(worktreesFolder)}`

const marked = ({ path }: Worktree): Record<string, string> => ({
  [PROCESS_FAMILY_VARIABLE]: gitFamilyOf(dirname(path)),
})

export const adminFolderOf = ({ path, gitDirectory }: Worktree): string =>
  join(gitDirectory, "worktrees", basename(path))

export const isLocked = (worktree: Worktree): boolean => existsSync(join(adminFolderOf(worktree), "locked"))

export const repositoryOf = (worktree: Worktree): GitPlace => ({
  cwd: worktree.gitDirectory,
  env: { ...marked(worktree), GIT_DIR: worktree.gitDirectory },
})

/** An agent can rewrite its worktree's `.git` file, so git is told where the repository is rather than left to look. */
export const placeOf = (worktree: Worktree): GitPlace => ({
  cwd: worktree.path,
  env: {
    ...marked(worktree),
    GIT_DIR: adminFolderOf(worktree),
    GIT_COMMON_DIR: worktree.gitDirectory,
    GIT_WORK_TREE: worktree.path,
  },
})

/** The checkout that a worktree came from, where that is another of Drover's. */
export const parentWorktreeOf = (worktree: Worktree): Worktree | undefined =>
  dirname(worktree.origin) === dirname(worktree.path) ? { ...worktree, path: worktree.origin } : undefined

export const originOf = (worktree: Worktree): GitPlace => {
  const parent = parentWorktreeOf(worktree)
  return parent ? placeOf(parent) : { cwd: worktree.origin, env: marked(worktree) }
}

type Placement = Pick<SessionSetup, "workspace" | "worktree">

/** Checks that a worktree can be made from a folder, and gives where a session's would be. It changes nothing. */
export const planWorktree = Effect.fnUntraced(function* (
  home: HomeService,
  directory: string,
  parent: Worktree | undefined,
  baseRef = "HEAD",
): Effect.fn.Return<(sessionId: SessionId) => Placement, Refusal> {
  if (baseRef.startsWith("-"))
    return yield* refusal(
      "invalid_request",
      `--base-ref ${baseRef} looks like an option. Give a branch, a tag or a commit.`,
    )
  const origin = parent?.path ?? checkoutOf(directory)
  const place = parent ? placeOf(parent) : { cwd: origin }
  if (!isCheckout(origin)) {
    return yield* refusal(
      "not_a_repository",
      `A worktree needs a git repository, and ${directory} is not in one. Run git init, and commit.`,
    )
  }
  const gitDirectory = resolveLinks(yield* git(place, "rev-parse", "--path-format=absolute", "--git-common-dir"))
  const baseCommit = baseRef.includes("\0") ? undefined : yield* commitNamed(place, baseRef)
  if (baseCommit === undefined) {
    return yield* baseRef === "HEAD"
      ? refusal("no_commit", `${origin} has no commit yet, and a worktree needs one to begin from.`)
      : refusal("ref_not_found", `${origin} has no branch, tag or commit "${baseRef}".`)
  }
  const fullName = yield* git(place, "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", baseRef)
  const baseBranch = /^refs\/(heads|remotes)\//.test(fullName) ? fullName : undefined
  const folder = worktreesFolderOf(home)
  return (sessionId) => ({
    worktree: { path: join(folder, sessionId), origin, gitDirectory, baseBranch },
    workspace: {
      path: join(folder, sessionId, relative(origin, directory)),
      branch: branchOf(sessionId),
      baseCommit,
    },
  })
})

/** Removes a worktree's folder and git's record of it, or whatever a cut attempt left of them. */
export const removeCheckout = (worktree: Worktree): Effect.Effect<void, Refusal> =>
  onFiles(worktree.path, async () => {
    const transit = transitFolderOf(worktree)
    await rm(transit, { recursive: true, force: true })
    if (existsSync(worktree.path)) renameSync(worktree.path, transit)
    // `git worktree prune` would also take the user's own worktrees that are on a disk not mounted today.
    await rm(adminFolderOf(worktree), { recursive: true, force: true })
    await rm(transit, { recursive: true, force: true })
  })

/** Removes a worktree with its refs. Call it only for one of this home's own. */
export const removeWorktree = Effect.fnUntraced(function* (
  worktree: Worktree,
  branchToo: boolean,
): Effect.fn.Return<void, Refusal> {
  yield* removeCheckout(worktree)
  if (!existsSync(worktree.gitDirectory)) return
  const branch = branchOf(ownerIdOf(worktree))
  const lock = join(worktree.gitDirectory, "refs/heads", `${branch}.lock`)
  // In a reftable repository `refs/heads` is a file, which `force` does not forgive.
  if (existsSync(lock)) rmSync(lock)
  if (branchToo) yield* runGit(repositoryOf(worktree), ["branch", "--delete", "--force", branch])
  for (const ref of [mergedRefOf(worktree), discardedRefOf(worktree)])
    yield* runGit(repositoryOf(worktree), ["update-ref", "-d", ref])
})

export const addCheckout = (
  worktree: Worktree,
  path: string,
  commit: string,
  ...how: ReadonlyArray<string>
): Effect.Effect<void, Refusal> => git(repositoryOf(worktree), "worktree", "add", "--quiet", ...how, "--", path, commit)

/** It leaves either a whole worktree or nothing. */
export const createWorktree = (worktree: Worktree, { workspace }: SessionSetup): Effect.Effect<void, Refusal> =>
  addCheckout(
    worktree,
    worktree.path,
    workspace.baseCommit ?? "HEAD",
    "--no-track",
    "-b",
    branchOf(ownerIdOf(worktree)),
  ).pipe(
    // The folder that the session was started from may hold nothing that is tracked.
    Effect.tap(() => ensureFolder(workspace.path)),
    Effect.tapError(() => Effect.ignore(removeWorktree(worktree, true))),
  )
