import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { isFolder } from "./folders.ts"

/** The git folders of a repository's submodules, and of theirs. A name may have slashes, so they lie at any depth. */
export const submoduleGitFolders = (modules: string): ReadonlyArray<string> =>
  (isFolder(modules) ? readdirSync(modules, { withFileTypes: true }) : [])
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join(modules, name))
    .flatMap((path) =>
      existsSync(join(path, "HEAD"))
        ? [path, ...submoduleGitFolders(join(path, "modules"))]
        : submoduleGitFolders(path),
    )
