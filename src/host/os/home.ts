import { statSync } from "node:fs"
import { homedir } from "node:os"
import { join, resolve } from "node:path"
import * as Context from "effect/Context"
import { homeFiles } from "../../domain/protocol.ts"

export interface HomeService {
  readonly path: string
  readonly file: (name: keyof typeof homeFiles) => string
}

export const homeAt = (path: string): HomeService => ({ path, file: (name) => join(path, homeFiles[name]) })

/** Hosts and keepers work from inside their home, so after `mv` they are still in it, with paths that no longer lead to it. */
export const hasMoved = (home: HomeService): boolean =>
  statSync(home.path, { throwIfNoEntry: false })?.ino !== statSync(".").ino

/** A path in config.json starts from Drover's home, or with `~/` from the user's. */
export const configuredPath = (home: HomeService, path: string): string =>
  resolve(home.path, path.replace(/^~(?=\/)/, homedir))

/** The folder that holds everything this host owns. */
export class Home extends Context.Tag("Home")<Home, HomeService>() {}

/** Begins the name of each folder in which a restore has set a log aside. */
export const REPLACED_PREFIX = "replaced-"
