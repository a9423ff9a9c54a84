import { createHash } from "node:crypto"
import { createWriteStream, existsSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import { pipeline } from "node:stream/promises"
import { downloadFile, type ListFileEntry, listFiles, modelInfo } from "@huggingface/hub"
import { cacheFolderOf, MODEL_LAYOUT, TOKENIZER_FILES, WEIGHT_FILES } from "./model-files.ts"

const isOn = (value = ""): boolean => /^(1|on|yes|true)$/i.test(value)

/** The library's own option refuses a token that does not start with `hf_`, such as a mirror's. */
const fetchWith =
  (token: string): typeof fetch =>
  (url, options) => {
    const headers = new Headers(options?.headers)
    headers.set("authorization", `Bearer ${token}`)
    return fetch(url, { ...options, headers })
  }

/** The hub names a file by its SHA-256 if it is large, and as git does otherwise. That name is checked here. */
const store = async (
  source: AsyncIterable<Uint8Array>,
  { lfs, oid, size, path }: ListFileEntry,
  blob: string,
  onBytes: (bytes: number) => void,
): Promise<void> => {
  const hash = lfs ? createHash("sha256") : createHash("sha1").update(`blob ${size}\0`)
  const draft = `${blob}.${process.pid}.incomplete`
  const discard = (): void => rmSync(draft, { force: true })
  process.once("exit", discard)
  async function* counted(): AsyncGenerator<Uint8Array> {
    for await (const chunk of source) {
      hash.update(chunk)
      onBytes(chunk.length)
      yield chunk
    }
  }
  await pipeline(counted, createWriteStream(draft, { flush: true }))
  if (hash.digest("hex") !== (lfs?.oid ?? oid)) throw new Error(`${path} arrived damaged`)
  renameSync(draft, blob)
}

/**
 * Fetches the files that embedding needs into the shared cache, in its usual layout. The hub library's own way there
 * tells no progress, and needs requests that read-only mirrors refuse.
 */
export const downloadModel = async (
  name: string,
  onProgress: (bytes: number, totalBytes: number) => void,
): Promise<void> => {
  const { HF_ENDPOINT, HF_TOKEN, HF_HUB_OFFLINE } = process.env
  if (isOn(HF_HUB_OFFLINE)) throw new Error("HF_HUB_OFFLINE is set")
  const hubUrl = (HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "")
  const hub = { hubUrl, fetch: HF_TOKEN ? fetchWith(HF_TOKEN) : fetch }
  const { sha: revision } = await modelInfo({ ...hub, name, revision: "main", additionalFields: ["sha"] })

  const listed = new Map<string, ListFileEntry>()
  for await (const entry of listFiles({ ...hub, repo: name, revision, recursive: true })) listed.set(entry.path, entry)
  const lacking = (): Error => new Error(`it does not have ${MODEL_LAYOUT}`)
  const weights = WEIGHT_FILES.find((path) => listed.has(path))
  if (weights === undefined) throw lacking()
  const paths = [...TOKENIZER_FILES, weights]
  const entries = paths.flatMap((path) => listed.get(path) ?? [])
  if (entries.length < paths.length) throw lacking()
  const etagOf = ({ lfs, oid = "" }: ListFileEntry): string => lfs?.oid ?? oid
  // These become the names of files.
  if (![revision, ...entries.map(etagOf)].every((hash) => /^[0-9a-f]+$/.test(hash)))
    throw new Error(`${hubUrl} does not answer as a model hub does`)

  const cache = cacheFolderOf(name)
  const totalBytes = entries.reduce((sum, { size }) => sum + size, 0)
  let bytes = 0
  const onBytes = (more: number): void => {
    bytes += more
    onProgress(bytes, totalBytes)
  }
  onBytes(0)
  for (const entry of entries) {
    const { path, size } = entry
    const blob = join(cache, "blobs", etagOf(entry))
    const pointer = join(cache, "snapshots", revision, path)
    for (const file of [blob, pointer]) mkdirSync(dirname(file), { recursive: true })
    if (existsSync(blob)) onBytes(size)
    else {
      const downloadInfo = { size, etag: etagOf(entry), url: `${hubUrl}/${name}/resolve/${revision}/${path}` }
      const file = await downloadFile({ ...hub, repo: name, path, downloadInfo })
      await store((file ?? new Blob([])).stream(), entry, blob, onBytes)
    }
    if (!existsSync(pointer)) symlinkSync(relative(dirname(pointer), blob), pointer)
  }
  mkdirSync(join(cache, "refs"), { recursive: true })
  writeFileSync(join(cache, "refs/main"), revision)
}
