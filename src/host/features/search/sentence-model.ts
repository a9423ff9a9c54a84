import { readFileSync } from "node:fs"
import { join } from "node:path"
import { Tokenizer } from "@huggingface/tokenizers"
import { env, InferenceSession, Tensor } from "onnxruntime-web/wasm"
import { sha256 } from "../../os/digest.ts"
import { type ModelFiles, TOKENIZER_FILES } from "./model-files.ts"

/** Small sentence models are trained on texts of about this length, and time grows faster than length. */
const TEXT_TOKENS = 256

export interface Embedding {
  /** Of length 1, or all zero for a blank text. */
  readonly vector: Float32Array
  /** A hash of the weights. Vectors can be compared only if theirs is the same. */
  readonly digest: string
}

/** The mean of the tokens' vectors, scaled to length 1. */
const pooled = ({ data, dims }: Tensor): Float32Array => {
  const sum = new Float32Array(dims.at(-1) ?? 0)
  for (let index = 0; index < data.length; index += 1)
    sum[index % sum.length] = (sum[index % sum.length] ?? 0) + Number(data[index])
  const length = Math.hypot(...sum) || 1
  return sum.map((value) => value / length)
}

export const loadSentenceModel = async (
  { folder, weights }: ModelFiles,
  wasmFile: string,
): Promise<(text: string) => Promise<Embedding>> => {
  env.wasm.numThreads = 1
  env.wasm.wasmBinary = readFileSync(wasmFile)
  const [vocabulary, config] = TOKENIZER_FILES.map((file) => JSON.parse(readFileSync(join(folder, file), "utf8")))
  const tokenizer = new Tokenizer(vocabulary, config)
  const bytes = readFileSync(weights)
  const digest = sha256(bytes)
  const session = await InferenceSession.create(bytes)

  return async (text) => {
    const { ids: all } = tokenizer.encode(text)
    // The last token closes the text, so it is kept.
    const ids = all.length > TEXT_TOKENS ? [...all.slice(0, TEXT_TOKENS - 1), ...all.slice(-1)] : all
    const valuesOf = (input: string): Array<number> =>
      input === "input_ids" ? ids : ids.map(() => Number(input === "attention_mask"))
    const inputs = session.inputNames.map((input) => [
      input,
      new Tensor("int64", BigInt64Array.from(valuesOf(input), BigInt), [1, ids.length]),
    ])
    const outputs = await session.run(Object.fromEntries(inputs))
    const output = outputs.sentence_embedding ?? Object.values(outputs)[0]
    if (output === undefined) throw new Error("it has no output")
    const vector = pooled(output)
    return { vector: text.trim() === "" ? vector.fill(0) : vector, digest }
  }
}
