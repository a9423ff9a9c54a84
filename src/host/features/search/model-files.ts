import { existsSync, readFileSync } from "node:fs"
import { homedir } from "node:os"
import { isAbsolute, join } from "node:path"

export const TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json"] as const

/** In order of preference. */
export const WEIGHT_FILES = ["onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"] as const

export const MODEL_LAYOUT = `${TOKENIZER_FILES.join(", ")} and one of ${WEIGHT_FILES.join(", ")}`

export interface ModelFiles {
  readonly folder: string
  readonly weights: string
}

/** A model's folder in the cache that the Hugging Face libraries share. The host asks too, so this loads none of them. */
export const cacheFolderOf = (name: string): string => {
  const { HF_HUB_CACHE, HUGGINGFACE_HUB_CACHE, HF_HOME, XDG_CACHE_HOME } = process.env
  const home = HF_HOME || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "huggingface")
  const cache = HF_HUB_CACHE || HUGGINGFACE_HUB_CACHE || join(home, "hub")
  return join(cache.replace(/^~(?=\/|$)/, homedir), `models--${name.replace("/", "--")}`)
}

const snapshotOf = (name: string): string | undefined => {
  const reference = join(cacheFolderOf(name), "refs/main")
  return existsSync(reference)
    ? join(cacheFolderOf(name), "snapshots", readFileSync(reference, "utf8").trim())
    : undefined
}

/** Where a model is on this machine, if all of it is. */
export const findModel = (name: string): ModelFiles | undefined => {
  const folder = isAbsolute(name) ? name : snapshotOf(name)
  if (folder === undefined || !TOKENIZER_FILES.every((file) => existsSync(join(folder, file)))) return undefined
  const weights = WEIGHT_FILES.map((file) => join(folder, file)).find((file) => existsSync(file))
  return weights === undefined ? undefined : { folder, weights }
}
