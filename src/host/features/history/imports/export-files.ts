import { createHash, randomUUID } from "node:crypto"
import { createReadStream, createWriteStream, mkdirSync, rmSync, statfsSync, statSync } from "node:fs"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import { pipeline } from "node:stream/promises"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { ArrayFormatter } from "effect/ParseResult"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { type Entry, openPromise } from "yauzl"
import { formatBytes, limits, MiB } from "../../../../domain/limits.ts"
import {
  BundleManifest,
  bundleFiles,
  EXPORT_SCHEMA_VERSION,
  ExportLine,
  type Manifest,
} from "../../../../domain/operations/portability.ts"
import { messageOf, Refusal, refusal } from "../../../../domain/refusal.ts"
import { storageFault } from "../../../../eventlog/storage-faults.ts"
import { Home } from "../../../os/home.ts"
import { linesIn } from "./lines.ts"

const BUNDLE_ENTRIES = 100_000

/** Deflate reaches about 1,000 to 1 only on filler. A small bundle is let through whatever its ratio. */
const LARGEST_RATIO = 200
const ALWAYS_UNPACKED_BYTES = 256 * MiB

export type Node = Extract<ExportLine, { readonly record: "node" }>

/** An export that has been checked from end to end. */
export interface CheckedExport {
  readonly manifest: Manifest
  readonly nodes: () => AsyncIterable<ReadonlyArray<Node>>
  /** Where a bundle's attachments have been unpacked, each under its sum. */
  readonly attachmentsFolder: string
}

const broken = (where: string, problem: string): Refusal =>
  refusal("invalid_export", `${where}: ${problem}. Nothing of this file was imported.`)

const decode = <A, I>(schema: Schema.Schema<A, I>, json: string, where: string): A => {
  const value = Either.getOrThrowWith(
    Either.try(() => JSON.parse(json)),
    () =>
      broken(
        where,
        "it is not JSON. Drover imports its own JSONL exports and bundles, or with --from an agent's history",
      ),
  )
  const version: unknown = (value?.manifest ?? value)?.schemaVersion
  if (typeof version === "number" && version > EXPORT_SCHEMA_VERSION)
    throw broken(where, `schema version ${version} needs a newer Drover`)
  return Either.getOrThrowWith(Schema.decodeUnknownEither(schema)(value), (error) => {
    const [issue] = ArrayFormatter.formatErrorSync(error)
    return broken(
      where,
      `it is not a record of a Drover export (${issue?.path.join(".")}: ${issue?.message.slice(0, 100)})`,
    )
  })
}

/** Reads the whole file once, so that a cut or damaged one is refused before anything is stored. */
const checkLines = async (file: string, name: string): Promise<Manifest> => {
  let [manifest, isEnded]: [Manifest | undefined, boolean] = [undefined, false]
  let session = 0
  let order = 0
  const skipFinished = (): void => {
    for (; order === manifest?.sessions[session]?.itemCount; order = 0) session += 1
  }
  for await (const lines of linesIn(createReadStream(file), name)) {
    for (const { number, text } of lines) {
      const where = `${name}, line ${number}`
      const line = decode(ExportLine, text, where)
      if (isEnded || (line.record === "manifest") !== (manifest === undefined))
        throw broken(where, `a ${line.record} record is out of place`)
      if (line.record === "manifest") manifest = line.manifest
      skipFinished()
      const expected = manifest?.sessions[session]?.sessionId
      if (line.record === "node" && (line.sessionId !== expected || line.createdOrder !== ++order))
        throw broken(where, "an item is missing or repeated")
      if (line.record === "end" && expected !== undefined) throw broken(where, "items are missing")
      isEnded = line.record === "end"
    }
  }
  if (manifest === undefined || !isEnded) throw broken(name, "it is cut short, with no end record")
  return manifest
}

async function* nodesIn(file: string): AsyncGenerator<ReadonlyArray<Node>> {
  for await (const lines of linesIn(createReadStream(file), file)) {
    yield lines.map(({ text }): ExportLine => JSON.parse(text)).filter((line) => line.record === "node")
  }
}

/** Only the files that the manifest lists are unpacked, under names that Drover chooses, and never past their listed size. */
const unpack = async (file: string, folder: string): Promise<void> => {
  const zip = await openPromise(file, { autoClose: false })
  try {
    if (zip.entryCount > BUNDLE_ENTRIES) throw broken(file, `it has more than ${BUNDLE_ENTRIES} entries`)
    const entries = new Map<string, Entry>()
    for await (const entry of zip.eachEntry()) entries.set(entry.fileName, entry)
    const listing = entries.get(bundleFiles.manifest)
    if (listing === undefined || listing.uncompressedSize > limits.recordBytes)
      throw broken(file, `it has no usable ${bundleFiles.manifest}`)
    const { files } = decode(
      BundleManifest,
      String(await buffer(await zip.openReadStreamPromise(listing))),
      `${file}, ${bundleFiles.manifest}`,
    )
    const total = files.reduce((sum, { bytes }) => sum + bytes, 0)
    const { bavail, bsize } = statfsSync(folder)
    if (total > Math.min((bavail * bsize) / 2, Math.max(ALWAYS_UNPACKED_BYTES, LARGEST_RATIO * zip.fileSize))) {
      throw broken(
        file,
        `it would unpack to ${formatBytes(total)}, which is out of proportion to its size or to the free space`,
      )
    }
    if (!files.some(({ path }) => path === bundleFiles.transcript))
      throw broken(file, `it lists no ${bundleFiles.transcript}`)
    for (const { path, bytes, sha256 } of files) {
      const isAttachment =
        /^[0-9a-f]{64}$/.test(sha256) &&
        path === `${bundleFiles.attachments}${sha256}` &&
        bytes <= limits.attachmentBytes
      const entry = isAttachment || path === bundleFiles.transcript ? entries.get(path) : undefined
      if (entry?.uncompressedSize !== bytes) throw broken(file, `${path} is missing, or not as the manifest lists it`)
      const hash = createHash("sha256")
      const source = await zip.openReadStreamPromise(entry)
      const hashing = async function* (chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
        for await (const chunk of chunks) {
          hash.update(chunk)
          yield chunk
        }
      }
      await pipeline(
        source,
        hashing,
        createWriteStream(join(folder, isAttachment ? sha256 : path), {
          mode: 0o400,
          flags: "wx",
          flush: isAttachment,
        }),
      )
      if (hash.digest("hex") !== sha256) throw broken(file, `${path} does not match its checksum`)
    }
  } finally {
    zip.close()
  }
}

const isZip = async (file: string): Promise<boolean> => {
  if (!statSync(file).isFile()) throw new Error("it is not a regular file")
  for await (const head of createReadStream(file, { end: 1 })) return String(head) === "PK"
  return false
}

export const checkExport = Effect.fnUntraced(function* (
  file: string,
): Effect.fn.Return<CheckedExport, Refusal, Home | Scope> {
  const folder = join((yield* Home).file("staging"), randomUUID())
  yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(folder, { recursive: true, force: true })))
  return yield* Effect.tryPromise({
    try: async () => {
      const isBundle = await isZip(file)
      mkdirSync(folder, { recursive: true })
      if (isBundle) await unpack(file, folder)
      const lines = isBundle ? join(folder, bundleFiles.transcript) : file
      return { manifest: await checkLines(lines, file), nodes: () => nodesIn(lines), attachmentsFolder: folder }
    },
    catch: (cause) => {
      const fault = cause instanceof Refusal ? cause : storageFault(folder, cause)
      return fault?.is("storage_unwritable") === false ? fault : broken(file, messageOf(cause))
    },
  })
})
