import { existsSync } from "node:fs"
import { isAbsolute } from "node:path"
import type { Finding } from "../../../domain/maintenance.ts"
import { messageOf } from "../../../domain/refusal.ts"
import { peekState } from "../../../projections/search/index-file.ts"
import type { Settings } from "../../os/config.ts"
import type { HomeService } from "../../os/home.ts"
import { findModel, MODEL_LAYOUT } from "./model-files.ts"
import { type ModelSettings, modelSettings, searchFiles } from "./settings.ts"

const examineIndex = (file: string): Finding => {
  if (!existsSync(file)) return { status: "ok", message: "The index will be built from the log when it is needed." }
  try {
    const { sequence } = peekState(file)
    return { status: "ok", message: `${file} has read the log through event ${sequence}.` }
  } catch (cause) {
    return {
      status: "warning",
      message: `${file} cannot be read (${messageOf(cause)}). The next search builds it again.`,
    }
  }
}

const examineModel = (model: ModelSettings | undefined): Finding => {
  if (model === undefined) return { status: "ok", message: "Embeddings are turned off, so search is lexical." }
  const { name } = model
  const files = findModel(name)
  if (files !== undefined) return { status: "ok", message: `The model is ${files.weights}.` }
  return isAbsolute(name)
    ? {
        status: "problem",
        message: `${name} is not a folder with ${MODEL_LAYOUT}. Mend semantic.model in config.json.`,
      }
    : { status: "ok", message: `The model ${name} will be downloaded by the first search that needs it.` }
}

/** The state of the index and of the model. It starts no process and uses no network. */
export const examineSearch = (home: HomeService, settings: Settings): ReadonlyArray<Finding> => [
  examineIndex(searchFiles(home).index),
  examineModel(modelSettings(home, settings)),
]
