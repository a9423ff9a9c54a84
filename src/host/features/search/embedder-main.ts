import { constants, getPriority, setPriority } from "node:os"
import { isAbsolute } from "node:path"
import { fileURLToPath } from "node:url"
import { invocationOfThisProcess, notifyParent, serveParent } from "./child-service.ts"
import type { EmbedderApi, ModelPhase } from "./model.ts"
import { downloadModel } from "./model-download.ts"
import { findModel, MODEL_LAYOUT } from "./model-files.ts"
import { type Embedding, loadSentenceModel } from "./sentence-model.ts"
import type { ModelSettings } from "./settings.ts"

// The embedder's entry point. The indexer starts it, and only it loads the model's libraries or uses the network.

const PROGRESS_EVERY_MS = 100

const { name, idleMs } = invocationOfThisProcess<ModelSettings>()
process.title = "drover-embedder"
setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL))

/** `fetch` keeps the reason for a failure in its cause. */
const explain = (cause: unknown): string =>
  cause instanceof Error
    ? [cause.message, cause.cause && explain(cause.cause)].filter(Boolean).join(": ")
    : String(cause)

const failing = (what: string) => (cause: unknown) => Promise.reject(new Error(what, { cause }))

const download = (): Promise<void> => {
  notifyParent<ModelPhase>({ phase: "connecting" })
  let toldAt = Number.NEGATIVE_INFINITY
  return downloadModel(name, (bytes, totalBytes) => {
    if (performance.now() - toldAt < PROGRESS_EVERY_MS) return
    toldAt = performance.now()
    notifyParent<ModelPhase>({ phase: "downloading", download: { bytes, totalBytes } })
  })
}

const load = async (): Promise<(text: string) => Promise<Embedding>> => {
  if (!isAbsolute(name) && findModel(name) === undefined) await download().catch(failing("it could not be downloaded"))
  notifyParent<ModelPhase>({ phase: "loading" })
  const files = findModel(name)
  if (files === undefined) throw new Error(`it is not a folder with ${MODEL_LAYOUT}`)
  const wasmFile = fileURLToPath(new URL("onnxruntime.wasm", import.meta.url))
  return loadSentenceModel(files, wasmFile).catch(failing(`${files.folder} could not be loaded`))
}

let model: ReturnType<typeof load> | undefined
let turn: Promise<unknown> = Promise.resolve()

const api: EmbedderApi = {
  embed: (text) => {
    model ??= load()
    const loaded = model
    // A session runs one text at a time.
    const embedding = turn.then(async () => (await loaded)(text))
    turn = embedding
    return embedding
  },
}

serveParent(api, { idleMs, explain })
