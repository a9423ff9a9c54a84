import { mkdirSync, readFileSync, renameSync, rmSync } from "node:fs"
import { join } from "node:path"
import type { Attachment } from "../../domain/values.ts"
import type { BackupFile } from "../../eventlog/backup.ts"
import { syncToDisk } from "./durable-files.ts"
import { namesIn } from "./folders.ts"
import type { HomeService } from "./home.ts"

// The store of attachments. Each file is named by the SHA-256 of its content.

export const attachmentFile = (home: HomeService, { sha256 }: Attachment): string =>
  join(home.file("attachments"), sha256)

/** Moves staged files into the store, durably. */
export const keepAttachments = (
  home: HomeService,
  staged: ReadonlyArray<{ readonly file: string; readonly sha256: string }>,
): void => {
  if (staged.length === 0) return
  if (mkdirSync(home.file("attachments"), { recursive: true }) !== undefined) syncToDisk(home.path)
  for (const { file, sha256: name } of staged) renameSync(file, join(home.file("attachments"), name))
  syncToDisk(home.file("attachments"))
}

export function* attachmentsOf(home: HomeService): Iterable<BackupFile> {
  const folder = home.file("attachments")
  for (const name of namesIn(folder)) yield { name, content: readFileSync(join(folder, name)) }
}

export const removeUnusedAttachments = (home: HomeService, used: ReadonlySet<string>): void => {
  const folder = home.file("attachments")
  for (const name of namesIn(folder)) if (!used.has(name)) rmSync(join(folder, name))
}
