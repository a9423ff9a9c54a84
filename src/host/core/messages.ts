import { randomUUID } from "node:crypto"
import { constants } from "node:fs"
import { mkdir, open, rm, writeFile } from "node:fs/promises"
import { basename, join } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import mime from "mime/lite"
import type { Caller } from "../../domain/authority.ts"
import { isOwner } from "../../domain/authority.ts"
import type { PreparedMessage } from "../../domain/decisions/command.ts"
import { formatBytes, limits } from "../../domain/limits.ts"
import type { Message } from "../../domain/operations/control.ts"
import { messageOf, Refusal, refusal } from "../../domain/refusal.ts"
import type { Attachment } from "../../domain/values.ts"
import { explainFault } from "../../eventlog/storage-faults.ts"
import { keepAttachments } from "../os/attachments.ts"
import { sha256 } from "../os/digest.ts"
import { resolveLinks } from "../os/folders.ts"
import { Home, type HomeService } from "../os/home.ts"
import { realPathOf, requireOutsideHome, requireWithinRoots } from "./roots.ts"

export interface StagedMessage extends PreparedMessage {
  /** Moves the attachments into the store. Call it only once the command is accepted, so that a refusal stores nothing. */
  readonly keep: () => void
}

const readAttachment = (path: string, check: (real: string) => void): Effect.Effect<Buffer, Refusal> =>
  Effect.tryPromise({
    try: async () => {
      check(resolveLinks(path))
      // Without O_NONBLOCK, opening a named pipe would wait for ever.
      const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK)
      try {
        const stats = await file.stat()
        if (!stats.isFile()) throw new Error("it is not a regular file")
        // A link may have been swapped since the check, so the file that was really opened is checked too.
        check(realPathOf(file.fd, path))
        if (stats.size <= limits.attachmentBytes) return await file.readFile()
        throw refusal(
          "attachment_too_large",
          `${path} is over the limit of ${formatBytes(limits.attachmentBytes)} for an attachment.`,
        )
      } finally {
        await file.close()
      }
    },
    catch: (cause) => {
      if (cause instanceof Refusal) return cause
      const isMissing = (cause as NodeJS.ErrnoException).code === "ENOENT"
      return refusal("file_unreadable", `Cannot attach ${path}: ${isMissing ? "it does not exist." : messageOf(cause)}`)
    },
  })

interface Staged {
  readonly attachment: Attachment
  readonly file: string
}

const stage = Effect.fnUntraced(function* (
  home: HomeService,
  path: string,
  caller: Caller,
): Effect.fn.Return<Staged, Refusal, Scope> {
  const content = yield* readAttachment(path, (real) => {
    requireWithinRoots(caller.attachmentRoots, real, path, "attachment")
    if (!isOwner(caller)) requireOutsideHome(home, real, path)
  })
  const file = join(home.file("staging"), randomUUID())
  yield* Effect.addFinalizer(() => Effect.promise(() => rm(file, { force: true })))
  yield* Effect.tryPromise({
    try: async () => {
      await mkdir(home.file("staging"), { recursive: true })
      await writeFile(file, content, { mode: 0o400, flush: true })
    },
    catch: (cause) => explainFault(file, cause),
  }).pipe(Effect.uninterruptible)
  const mediaType = mime.getType(path) ?? "application/octet-stream"
  return { file, attachment: { name: basename(path), mediaType, bytes: content.length, sha256: sha256(content) } }
})

/** Checks a message against the limits, and copies its attachments aside, so that later edits of them change nothing. */
export const stageMessage = Effect.fnUntraced(function* (
  message: Message,
  caller: Caller,
): Effect.fn.Return<StagedMessage, Refusal, Home | Scope> {
  const home = yield* Home
  const text = message.text.toWellFormed()
  const paths = message.attachments ?? []
  const bytes = Buffer.byteLength(text)
  if (bytes > limits.inputBytes) {
    return yield* refusal(
      "input_too_large",
      `The text is over the limit of ${formatBytes(limits.inputBytes)}. Attach it as a file instead.`,
    )
  }
  if (paths.length > limits.attachmentsPerInput) {
    return yield* refusal("attachment_too_large", `An input takes at most ${limits.attachmentsPerInput} attachments.`)
  }
  if (paths.length === 0 && !/\S/.test(text)) return yield* refusal("invalid_request", "The message is empty.")
  const staged = yield* Effect.forEach(paths, (path) => stage(home, path, caller))
  const attachments = staged.length > 0 ? staged.map(({ attachment }) => attachment) : undefined
  // They leave the list as they move, since the writer may run a command's work twice.
  const keep = (): void =>
    keepAttachments(
      home,
      staged.splice(0).map(({ file, attachment }) => ({ file, ...attachment })),
    )
  return { content: { text, attachments }, bytes, sha256: sha256(text), keep }
})
