import { fstatSync, readlinkSync, realpathSync, statSync } from "node:fs"
import { isInside } from "../../domain/authority.ts"
import { refusal } from "../../domain/refusal.ts"
import { resolveLinks } from "../os/folders.ts"
import type { HomeService } from "../os/home.ts"

/** Throws a refusal unless `real`, a path with its links resolved, is inside one of a caller's roots. */
export const requireWithinRoots = (
  roots: ReadonlyArray<string>,
  real: string,
  given: string,
  purpose: "attachment" | "export",
): void => {
  if (roots.some((root) => isInside(root, real))) return
  throw refusal(
    "outside_scope",
    `${given} is outside this caller's ${purpose} roots: ${roots.join(", ") || "it has none"}.`,
  )
}

/** Where an open file really is. Linux says so outright. Elsewhere the path is resolved again, and must still lead to that file. */
export const realPathOf = (descriptor: number, path: string): string => {
  if (process.platform === "linux") return readlinkSync(`/proc/self/fd/${descriptor}`)
  const real = realpathSync.native(path)
  const opened = fstatSync(descriptor)
  const found = statSync(real)
  if (opened.dev === found.dev && opened.ino === found.ino) return real
  throw refusal("file_unreadable", `${path} was replaced while it was being opened.`)
}

/** The home holds the log, the secrets and the definitions. Only its worktrees are anyone's working files. */
export const requireOutsideHome = (home: HomeService, real: string, given: string): void => {
  if (!isInside(resolveLinks(home.path), real) || isInside(resolveLinks(home.file("worktrees")), real)) return
  throw refusal("outside_scope", `${given} is inside Drover's own home.`)
}
