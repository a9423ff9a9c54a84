import { join } from "node:path"
import * as Context from "effect/Context"
import { homeFiles } from "../domain/protocol.ts"

export interface HomeService {
  readonly path: string
  readonly file: (name: keyof typeof homeFiles) => string
}

export const homeAt = (path: string): HomeService => ({ path, file: (name) => join(path, homeFiles[name]) })

/** The folder that holds everything this host owns. */
export class Home extends Context.Tag("Home")<Home, HomeService>() {}
