import { createHash } from "node:crypto"
import { statSync } from "node:fs"
import { PassThrough, type Readable, type Writable } from "node:stream"
import { pipeline } from "node:stream/promises"
import * as Effect from "effect/Effect"
import { ZipFile } from "yazl"
import { type BundleManifest, bundleFiles, type Manifest } from "../../../../domain/operations/portability.ts"
import type { Refusal } from "../../../../domain/refusal.ts"
import type { Attachment } from "../../../../domain/values.ts"
import type { Reader } from "../../../../eventlog/reader.ts"
import type { Projections } from "../../../../projections/projections.ts"
import type { Write } from "../../../core/handler.ts"
import { attachmentFile } from "../../../os/attachments.ts"
import { Home } from "../../../os/home.ts"
import { writeExportText } from "./contents.ts"

/** A ZIP of the transcript, its attachments, and a manifest with the size and sum of each. Errors of `sink` are defects. */
export const writeBundle = Effect.fnUntraced(function* (
  manifest: Manifest,
  sink: Writable,
  mtime: Date,
): Effect.fn.Return<void, Refusal, Home | Projections | Reader> {
  const home = yield* Home
  const zip = new ZipFile()
  const lines = new PassThrough()
  const hash = createHash("sha256")
  const attachments = new Map<string, Attachment>()
  let bytes = 0
  zip.on("error", (cause) => sink.destroy(cause))
  zip.addReadStream(lines, bundleFiles.transcript, { mtime, forceZip64Format: true })

  const put: Write<string> = (piece) =>
    Effect.async((resume) => {
      const chunk = Buffer.from(piece)
      hash.update(chunk)
      bytes += chunk.length
      lines.write(chunk, () => resume(Effect.void))
    })

  const fill = Effect.gen(function* () {
    yield* writeExportText(manifest, "jsonl", put, (items) => {
      for (const attachment of items.flatMap((item) => item.attachments ?? []))
        attachments.set(attachment.sha256, attachment)
    })
    lines.end()
    const files: Array<BundleManifest["files"][number]> = [
      { path: bundleFiles.transcript, bytes, sha256: hash.digest("hex") },
    ]
    for (const attachment of attachments.values()) {
      const file = attachmentFile(home, attachment)
      const path = `${bundleFiles.attachments}${attachment.sha256}`
      // A session that was imported from plain JSONL names attachments that never came with it.
      const stats = statSync(file, { throwIfNoEntry: false })
      if (stats === undefined) continue
      zip.addFile(file, path, { mtime, mode: 0o100644 })
      files.push({ path, bytes: stats.size, sha256: attachment.sha256 })
    }
    zip.addBuffer(Buffer.from(JSON.stringify({ ...manifest, files }, null, 2)), bundleFiles.manifest, { mtime })
    zip.end()
  })
  yield* Effect.all([fill, Effect.promise((signal) => pipeline(zip.outputStream as Readable, sink, { signal }))], {
    concurrency: 2,
  })
})
