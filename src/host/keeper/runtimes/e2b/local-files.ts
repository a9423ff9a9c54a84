import { createHash, randomUUID } from "node:crypto"
import { createReadStream, lstatSync, readdirSync, type Stats } from "node:fs"
import { copyFile, mkdir, readdir, readlink, rename, rm, rmdir, symlink, writeFile } from "node:fs/promises"
import { basename, dirname, join, relative, resolve, sep } from "node:path"
import { pipeline } from "node:stream/promises"
import * as Effect from "effect/Effect"
import { isInside } from "../../../../domain/authority.ts"
import { checkoutOf, isCheckout, isFolder, resolveLinks } from "../../../os/folders.ts"
import { git, records } from "../../../os/git.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import { onDisk } from "../scratch.ts"

// The user's side of the folders that a sandbox has a copy of. Paths are absolute, and no link is ever followed.

/** A file's new content: a file to copy, or the target of a link. */
export type Content = { readonly file: string } | { readonly link: string }

/** Whether a path may travel. Git's own files and Drover's home never do, in either direction. */
export const travelRule =
  (folders: ReadonlyArray<string>, homePath: string) =>
  (path: string): boolean =>
    path === resolve(path) &&
    folders.some(
      (folder) =>
        isInside(folder, path) &&
        (isInside(homePath, folder) || !isInside(homePath.toLowerCase(), path.toLowerCase())) &&
        !relative(folder, path).toLowerCase().split(sep).includes(".git"),
    )

/** `blocked` if a folder is at the path, or anything but folders above it. */
export const look = (path: string): Stats | "absent" | "blocked" => {
  try {
    if (resolveLinks(dirname(path)) !== dirname(path)) return "blocked"
    const stats = lstatSync(path)
    return stats.isFile() || stats.isSymbolicLink() ? stats : "blocked"
  } catch (cause) {
    return (cause as NodeJS.ErrnoException).code === "ENOENT" ? "absent" : "blocked"
  }
}

/** Makes a check of a file's exact name. On macOS, `look` also finds a file by a name in another case. */
export const spellingCheck = (): ((path: string) => boolean) => {
  const listings = new Map<string, ReadonlySet<string>>()
  return (path) => {
    const names = listings.get(dirname(path)) ?? new Set(readdirSync(dirname(path)))
    listings.set(dirname(path), names)
    return names.has(basename(path))
  }
}

export const stampOf = ({ ino, size, ctimeMs }: Stats): string => `${ino}:${size}:${ctimeMs}`

export const digestOf = async (content: Content): Promise<string> => {
  if ("link" in content) return `link:${content.link}`
  const hash = createHash("sha256")
  await pipeline(createReadStream(content.file), hash)
  return `${lstatSync(content.file).mode & 0o100 ? "program" : "file"}:${hash.digest("base64url")}`
}

export const digestAt = async (path: string, stats: Stats): Promise<string> =>
  digestOf(stats.isSymbolicLink() ? { link: await readlink(path) } : { file: path })

/** Whether git decides what of this folder counts. It does not where the whole folder is ignored. */
export const isTracked = (folder: string): Effect.Effect<boolean> => {
  const checkout = checkoutOf(folder)
  if (checkout === folder) return Effect.succeed(isCheckout(folder))
  return Effect.isFailure(git({ cwd: checkout }, "check-ignore", "--quiet", "--", folder))
}

/** If git cannot tell what it ignores, nothing is uploaded. */
const unignoredIn = (cwd: string): Effect.Effect<ReadonlyArray<string>, RunFailure> =>
  Effect.mapBoth(git({ cwd }, "ls-files", "-z", "--cached", "--others", "--exclude-standard"), {
    onSuccess: records,
    onFailure: ({ message }) => runFailure("workspace_unavailable", message),
  })

/** Visits a folder's files, apart from those that git ignores. */
export const visitFiles = Effect.fnUntraced(function* (
  folder: string,
  mayTravel: (path: string) => boolean,
  visit: (path: string, stats: Stats) => Effect.Effect<void, RunFailure>,
  mayBeTracked = true,
): Effect.fn.Return<void, RunFailure> {
  const asksGit = (mayBeTracked || isCheckout(folder)) && (yield* isTracked(folder))
  const names = yield* asksGit ? unignoredIn(folder) : onDisk(`list ${folder}`, () => readdir(folder))
  for (const path of new Set(names.map((name) => join(folder, name).replace(/\/$/, "")))) {
    if (path === folder || !mayTravel(path)) continue
    const found = look(path)
    if (typeof found !== "string") yield* visit(path, found)
    else if (found === "blocked" && resolveLinks(path) === path && isFolder(path))
      yield* visitFiles(path, mayTravel, visit, false)
  }
})

/** Readers see the old file or the new, never half of one. */
export const put = async (path: string, content: Content): Promise<void> => {
  const draft = join(dirname(path), `.drover-${randomUUID()}`)
  await mkdir(dirname(path), { recursive: true })
  try {
    await ("link" in content ? symlink(content.link, draft) : copyFile(content.file, draft))
    await rename(draft, path)
  } finally {
    await rm(draft, { force: true })
  }
}

/** Saves a version that lost a conflict. A link becomes a file that holds its target, so that nothing is written through it. */
export const setAside = async (path: string, content: Content): Promise<void> => {
  // Only a forged listing has a file and a folder at one path.
  if (look(path) === "blocked") return
  await mkdir(dirname(path), { recursive: true })
  await ("link" in content ? writeFile(path, content.link) : copyFile(content.file, path))
}

/** Removes a file, and as git does, the folders that it leaves empty. */
export const takeAway = async (path: string, roots: ReadonlyArray<string>): Promise<void> => {
  await rm(path)
  try {
    for (let folder = dirname(path); !roots.includes(folder); folder = dirname(folder)) await rmdir(folder)
  } catch {
    // The folder has more in it.
  }
}
