import { existsSync, mkdirSync, rmSync } from "node:fs"
import { rm } from "node:fs/promises"
import { basename, dirname, join, relative } from "node:path"
import * as Effect from "effect/Effect"
import { PROCESS_FAMILY_VARIABLE } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import type { SessionSetup, Worktree } from "../../domain/values.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { fingerprint } from "../digest.ts"
import { checkoutOf, isCheckout, resolveLinks } from "../folders.ts"
import type { HomeService } from "../home.ts"
import { commitNamed, type GitPlace, git, runGit } from "./git.ts"

export const branchOf = (sessionId: string): string => `drover/${sessionId}`

/** Keeps the last merged state of a worktree from being collected. The next merge begins from it. */
export const mergedRefOf = ({ path }: Worktree): string => `refs/drover/merged/${basename(path)}`

/** Marks the git processes that change a repository for this home. */
export const gitFamilyOf = (worktreesFolder: string): string => `git.${fingerprint(worktreesFolder)}`

const marked = ({ path }: Worktree): Record<string, string> => ({
  [PROCESS_FAMILY_VARIABLE]: gitFamilyOf(dirname(path)),
})

export const adminFolderOf = ({ path, gitDirectory }: Worktree): string =>
  join(gitDirectory, "worktrees", basename(path))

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

/** The checkout that a worktree came from, which may be another of Drover's. */
export const originOf = (worktree: Worktree): GitPlace =>
  dirname(worktree.origin) === dirname(worktree.path)
    ? placeOf({ ...worktree, path: worktree.origin })
    : { cwd: worktree.origin, env: marked(worktree) }

type Placement = Pick<SessionSetup, "workspace" | "worktree">

/** Checks that a worktree can be made from a folder, and gives where a session's would be. It changes nothing. */
export const planWorktree = Effect.fnUntraced(function* (
  home: HomeService,
  directory: string,
  parent: Worktree | undefined,
  baseRef = "HEAD",
): Effect.fn.Return<(sessionId: string) => Placement, Refusal> {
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
  const folder = resolveLinks(home.file("worktrees"))
  return (sessionId) => ({
    worktree: { path: join(folder, sessionId), origin, gitDirectory },
    workspace: {
      path: join(folder, sessionId, relative(origin, directory)),
      branch: branchOf(sessionId),
      baseCommit,
    },
  })
})

/** Removes a worktree with its branch, or whatever a cut attempt left of them. */
export const removeWorktree = Effect.fnUntraced(function* (worktree: Worktree): Effect.fn.Return<void, Refusal> {
  yield* Effect.promise(() => rm(worktree.path, { recursive: true, force: true }))
  if (!existsSync(worktree.gitDirectory)) return
  // `git worktree prune` would also take the user's own worktrees that are on a disk not mounted today.
  rmSync(adminFolderOf(worktree), { recursive: true, force: true })
  const branch = branchOf(basename(worktree.path))
  const lock = join(worktree.gitDirectory, "refs/heads", `${branch}.lock`)
  // In a reftable repository `refs/heads` is a file, which `force` does not forgive.
  if (existsSync(lock)) rmSync(lock)
  yield* runGit(repositoryOf(worktree), ["branch", "--delete", "--force", branch])
  yield* runGit(repositoryOf(worktree), ["update-ref", "-d", mergedRefOf(worktree)])
})

/** It leaves either a whole worktree or nothing. */
export const createWorktree = (worktree: Worktree, { workspace }: SessionSetup): Effect.Effect<void, Refusal> =>
  Effect.gen(function* () {
    const { branch = "", baseCommit = "" } = workspace
    yield* git(
      repositoryOf(worktree),
      "worktree",
      "add",
      "--quiet",
      "--no-track",
      "-b",
      branch,
      "--",
      worktree.path,
      baseCommit,
    )
    // The folder that the session was started from may hold nothing that is tracked.
    mkdirSync(workspace.path, { recursive: true })
  }).pipe(Effect.tapError(() => Effect.ignore(removeWorktree(worktree))))

/** The worktree that a session works in: its own, or one that it shares with a session above it. */
export const worktreeAround = (setup: SessionSetup): Effect.Effect<Worktree | undefined, never, SessionStates> =>
  Effect.map(
    SessionStates,
    (states) =>
      [setup, ...setup.ancestors.toReversed().map((id) => states.getUnlessQuarantined(id)?.setup)].find(
        (candidate) => candidate?.worktree,
      )?.worktree,
  )
