import { copyFile, readdir, symlink, writeFile } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Refusal } from "../../../domain/refusal.ts"
import { type GitPlace, git, records, runGit } from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import { onFiles, stagingFolder } from "./staging.ts"

const DATA = /^(objects|refs|packed-refs|reftable|shallow|worktrees|info|index|sharedindex\.\w+)$/

/** The settings that say how the data and the files are stored. None of them names a command. */
const FORMAT =
  /^(core|extensions)\.(repositoryformatversion|objectformat|refstorage|filemode|symlinks|ignorecase|precomposeunicode|autocrlf)\n(\w+)$/

/**
 * Opens a repository whose config an agent may have written, and in which even `rev-list` could run a command.
 * Git gets a scratch git folder that links to the repository's data. `marker` is a git folder, or a `.git` file.
 */
export const openUntrusted = Effect.fnUntraced(function* (
  marker: string,
  cwd: string,
): Effect.fn.Return<GitPlace, Refusal, Home | Scope> {
  const folder = yield* stagingFolder
  const place = { cwd, env: { GIT_DIR: folder, GIT_WORK_TREE: cwd } }
  const source = yield* git(place, "rev-parse", "--resolve-git-dir", marker)
  const { stdout } = yield* runGit(place, ["config", "--file", join(source, "config"), "--list", "-z"])
  const config = records(stdout.toString()).flatMap((row) =>
    FORMAT.test(row) ? row.replace(FORMAT, "[$1]\n$2 = $3\n") : [],
  )
  yield* onFiles(folder, async () => {
    await writeFile(join(folder, "config"), config.join(""))
    await copyFile(join(source, "HEAD"), join(folder, "HEAD"))
    for (const name of await readdir(source)) if (DATA.test(name)) await symlink(join(source, name), join(folder, name))
  })
  return place
})
