import { type BigIntStats, lstatSync } from "node:fs"
import * as Either from "effect/Either"

/** A path inside a checkout, with one character for each byte, since git's names need not be UTF-8. */
export type GitPath = string

const PATHS_SHOWN = 20

export const gitPathOf = (text: string): GitPath => Buffer.from(text).toString("latin1")

export const readable = (path: GitPath): string => Buffer.from(path, "latin1").toString()

export const fileAt = (root: string, path: GitPath): Buffer => Buffer.from(`${gitPathOf(root)}/${path}`, "latin1")

export const statsAt = (root: string, path: GitPath): BigIntStats | undefined =>
  Either.getOrUndefined(Either.try(() => lstatSync(fileAt(root, path), { bigint: true, throwIfNoEntry: false })))

/** The folders above a path, from the top down. */
export const foldersAbove = (path: GitPath): ReadonlyArray<GitPath> =>
  Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index))

/** The same as `statsAt`, but what lies behind a link is no part of the checkout. */
export const statsInside = (root: string, path: GitPath): BigIntStats | undefined =>
  foldersAbove(path).every((folder) => statsAt(root, folder)?.isDirectory()) ? statsAt(root, path) : undefined

export const permissionsAt = (root: string, path: GitPath): number => Number(statsAt(root, path)?.mode) & 0o777

/** Stays the same for as long as a file is only written into or renamed. A disk that keeps no time of birth gives none. */
export const identityAt = (root: string, path: GitPath): string | undefined => {
  const stats = statsAt(root, path)
  return stats?.birthtimeNs ? `${stats.ino}:${stats.birthtimeNs}` : undefined
}

/** Names for a message, which must stay short however many there are. */
export const listed = (names: ReadonlyArray<string>): string => {
  const more = names.length > PATHS_SHOWN ? ` and ${names.length - PATHS_SHOWN} more` : ""
  return names.slice(0, PATHS_SHOWN).join(", ") + more
}
