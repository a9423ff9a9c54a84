import { existsSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from "node:fs"
import { basename, dirname, isAbsolute, join, resolve, sep } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import type { Workspace } from "../../domain/values.ts"
import { git } from "./git.ts"

export const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory()

/** A folder that is missing counts as empty. */
export const namesIn = (folder: string): ReadonlyArray<string> => (existsSync(folder) ? readdirSync(folder) : [])

const LINKS_FOLLOWED = 40

const linkTarget = (path: string): string | undefined => Either.getOrUndefined(Either.try(() => readlinkSync(path)))

/** Where a path leads, or would lead once it is created. A dangling link is followed too, as a write would follow it. */
export const resolveLinks = (path: string, hops = 0): string => {
  if (existsSync(path)) return realpathSync.native(path)
  const parent = resolveLinks(dirname(path), hops)
  const target = hops < LINKS_FOLLOWED ? linkTarget(path) : undefined
  if (target === undefined) return join(parent, basename(path))
  return resolveLinks(isAbsolute(target) ? target : `${parent}${sep}${target}`, hops + 1)
}

/** Where a file of git's leads that holds one path, such as a worktree's `.git`. */
export const pointedToBy = (file: string): string | undefined =>
  Either.getOrUndefined(
    Either.try(() => resolveLinks(resolve(dirname(file), readFileSync(file, "utf8").replace(/^gitdir: |\n$/g, "")))),
  )

export const requireFolder = (path: string): Effect.Effect<string, Refusal> =>
  isFolder(path)
    ? Effect.succeed(resolveLinks(path))
    : refusal("folder_not_found", existsSync(path) ? `${path} is not a folder.` : `The folder ${path} does not exist.`)

/** A sandbox may leave an empty `.git` behind, which is no repository to git either. */
export const isCheckout = (folder: string): boolean => {
  const marker = join(folder, ".git")
  return isFolder(marker)
    ? existsSync(join(marker, "HEAD"))
    : Boolean(statSync(marker, { throwIfNoEntry: false })?.size)
}

const enclosingCheckout = (folder: string): string | undefined => {
  if (isFolder(folder) && isCheckout(folder)) return folder
  return dirname(folder) === folder ? undefined : enclosingCheckout(dirname(folder))
}

/** The root of the git checkout around a folder, or the folder itself outside one. */
export const checkoutOf = (path: string): string => {
  const folder = resolveLinks(path)
  return enclosingCheckout(folder) ?? folder
}

/** The main checkout of the repository around a folder. It differs from `checkoutOf` inside a linked worktree. */
export const projectOf = (path: string): Effect.Effect<string> => {
  const checkout = checkoutOf(path)
  const marker = join(checkout, ".git")
  if (!existsSync(marker) || isFolder(marker)) return Effect.succeed(checkout)
  return git({ cwd: checkout }, "rev-parse", "--path-format=absolute", "--git-common-dir").pipe(
    Effect.map((common) => (basename(common) === ".git" ? resolveLinks(dirname(common)) : checkout)),
    Effect.orElseSucceed(() => checkout),
  )
}

/** A folder as a workspace, with its branch and commit if it is in a repository that has one. */
export const workspaceAt = (path: string): Effect.Effect<Workspace> => {
  if (enclosingCheckout(path) === undefined) return Effect.succeed({ path })
  return git({ cwd: path }, "rev-parse", "HEAD", "--abbrev-ref", "HEAD").pipe(
    Effect.map((output): Workspace => {
      const [baseCommit, branch] = output.split("\n")
      return { path, branch: branch === "HEAD" ? undefined : branch, baseCommit }
    }),
    Effect.orElseSucceed(() => ({ path })),
  )
}
