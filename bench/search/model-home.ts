import { join } from "node:path"
import type { Corpus } from "../corpus.ts"
import { Drover } from "../drover.ts"

const MODEL_CACHE = join(import.meta.dirname, "../../node_modules/.cache/models")

/** A running home whose host can fetch the default model, once, into a cache of the repository's. */
export const openWithModel = async (corpus?: Corpus): Promise<Drover> => {
  const drover = await Drover.open(corpus)
  await drover.stopHost()
  const passedOn = Object.entries(process.env).filter(([name]) => /^(HF_|NODE_EXTRA_CA_CERTS$)/.test(name))
  Object.assign(drover.env, Object.fromEntries(passedOn), { HF_HUB_CACHE: MODEL_CACHE })
  await drover.startHost()
  return drover
}
