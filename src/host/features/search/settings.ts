import { join } from "node:path"
import type { Settings } from "../../os/config.ts"
import { configuredPath, type HomeService } from "../../os/home.ts"

/** Of the well-tried sentence models it is the smallest (23 MB) and the fastest without native code. */
const DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
const DEFAULT_IDLE_SECONDS = 60

export interface ModelSettings {
  /** OWNER/NAME on the Hugging Face hub, or the absolute path of a folder. */
  readonly name: string
  readonly idleMs: number
}

/** Undefined where embeddings are turned off. */
export const modelSettings = (home: HomeService, { semantic = {} }: Settings): ModelSettings | undefined => {
  const { enabled = true, model = DEFAULT_MODEL, idleSeconds = DEFAULT_IDLE_SECONDS } = semantic
  const isHubName = /^\w[\w.-]*\/\w[\w.-]*$/.test(model)
  const name = isHubName ? model : configuredPath(home, model)
  return enabled ? { name, idleMs: idleSeconds * 1000 } : undefined
}

export interface SearchFiles {
  readonly log: string
  readonly folder: string
  readonly index: string
  /** A second index, while one is rebuilt or verified. */
  readonly aside: string
  readonly lock: string
}

export const searchFiles = (home: HomeService): SearchFiles => {
  const folder = home.file("search")
  const index = join(folder, "index.db")
  const aside = join(folder, "aside.db")
  const lock = join(folder, "lock")
  return { log: home.file("log"), folder, index, aside, lock }
}
