import { constants, existsSync } from "node:fs"
import { copyFile, mkdtemp, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { setImmediate } from "node:timers/promises"
import Sqlite, { type Database } from "better-sqlite3"
import { messageOf, refusal } from "../../../../../domain/refusal.ts"
import type { Variables } from "../../../../../domain/values.ts"
import { asObject, asText, parseObject } from "../../../../keeper/runners/json-values.ts"
import { programs } from "../../../../keeper/runners/native/programs.ts"
import { isFolder, resolveLinks } from "../../../../os/folders.ts"
import type { Conversation, HistoryRequest, SourceItem } from "../source.ts"
import { itemsOf, timeOf } from "./entries.ts"
import { isSettled, partEntries } from "./opencode-parts.ts"
import { inUserHome, isLocated, noHistory, UNLOCATED } from "./places.ts"

const FILE_NAME = "opencode.db"
const PARTS_PER_BATCH = 200
const POSITIONS_PER_MS = 1000

/** What OpenCode calls a session until a model has named it. */
const PLACEHOLDER_TITLE = /^New session - \d{4}-/

interface SessionRow {
  readonly id: unknown
  readonly directory: unknown
  readonly title: unknown
  readonly createdAtMs: unknown
}

interface PartRow {
  readonly messageId: string
  readonly messageAtMs: unknown
  readonly message: string
  readonly partId: string | null
  readonly partAtMs: unknown
  readonly part: string | null
}

const SESSIONS = `SELECT id, directory, title, time_created AS createdAtMs FROM session
  WHERE parent_id IS NULL ORDER BY time_updated, id`

const PARTS = `SELECT m.id AS messageId, m.time_created AS messageAtMs, m.data AS message,
    p.id AS partId, p.time_created AS partAtMs, p.data AS part
  FROM message m LEFT JOIN part p ON p.message_id = m.id WHERE m.session_id = ? ORDER BY m.time_created, m.id, p.id`

/** Only the latest reply can still grow. An earlier one that is not complete was cut off by a crash. */
const LATEST_REPLY = `SELECT id FROM message WHERE session_id = ? AND json_valid(data) AND data ->> 'role' = 'assistant'
  ORDER BY time_created DESC, id DESC LIMIT 1`

const databaseFile = (variables: Variables): string =>
  resolve(
    variables.XDG_DATA_HOME || inUserHome(variables, ".local/share"),
    "opencode",
    variables.OPENCODE_DB || FILE_NAME,
  )

const snapshotOf = (file: string): Database => {
  const db = new Sqlite(file, { readonly: true })
  try {
    db.exec("BEGIN; SELECT 1 FROM session LIMIT 1")
    return db
  } catch (cause) {
    db.close()
    throw cause
  }
}

/** Even to read a database that nobody has open, SQLite makes files beside it. So such a one is read from a copy. */
const openUnchanged = async (file: string): Promise<Database> => {
  const hasWal = (): boolean => existsSync(`${file}-wal`)
  if (hasWal()) return snapshotOf(file)
  const folder = await mkdtemp(join(tmpdir(), "drover-import-"))
  try {
    await copyFile(file, join(folder, FILE_NAME), constants.COPYFILE_FICLONE)
    // OpenCode may have started meanwhile, and written to the file.
    return snapshotOf(hasWal() ? file : join(folder, FILE_NAME))
  } finally {
    await rm(folder, { recursive: true })
  }
}

/**
 * An undo deletes messages, so an item's position comes from its message's time, and not from a count.
 * It stops at what is still being written.
 */
function* itemsIn(
  rows: Iterable<PartRow>,
  latestReply: unknown,
  createdAtMs: number,
  onLoss: (reason: string) => void,
): Generator<ReadonlyArray<SourceItem>> {
  let isGrowing = false
  let current: { readonly id: string; readonly data: ReturnType<typeof parseObject> } | undefined
  for (const row of rows) {
    if (row.messageId !== current?.id) {
      if (isGrowing) return
      current = { id: row.messageId, data: parseObject(row.message) }
      if (current.data === undefined) onLoss(`Message ${row.messageId} is not a JSON object.`)
      isGrowing = row.messageId === latestReply && asObject(current.data?.time).completed === undefined
    }
    if (current.data === undefined || row.part === null) continue
    const part = parseObject(row.part)
    if (isGrowing && part !== undefined && !isSettled(part)) return
    const messageAtMs = timeOf(row.messageAtMs) ?? createdAtMs
    const entries = part === undefined ? [{ loss: "It is not a JSON object." }] : partEntries(current.data, part)
    const endedAtMs = timeOf(asObject(asObject(part?.state).time).end)
    const startedAtMs = current.data.role === "user" ? messageAtMs : (timeOf(row.partAtMs) ?? messageAtMs)
    yield itemsOf(entries, startedAtMs, (reason) => onLoss(`Part ${row.partId}: ${reason}`)).map((item) => ({
      leastPosition: messageAtMs * POSITIONS_PER_MS,
      ...item,
      timestampMs: item.kind === "tool_result" ? (endedAtMs ?? startedAtMs) : startedAtMs,
    }))
  }
}

async function* readItems(
  db: Database,
  sessionId: string,
  createdAtMs: number,
  onLoss: (reason: string) => void,
): AsyncGenerator<ReadonlyArray<SourceItem>> {
  let batch: Array<ReadonlyArray<SourceItem>> = []
  try {
    const latestReply = db.prepare(LATEST_REPLY).pluck().get(sessionId)
    const rows = db.prepare<[string], PartRow>(PARTS).iterate(sessionId)
    for (const items of itemsIn(rows, latestReply, createdAtMs, onLoss)) {
      if (batch.push(items) < PARTS_PER_BATCH) continue
      yield batch.flat()
      batch = []
      // SQLite reads on the host's thread.
      await setImmediate()
    }
  } catch (cause) {
    onLoss(messageOf(cause))
  }
  yield batch.flat()
}

export async function* read({ path, variables, skip }: HistoryRequest): AsyncGenerator<Conversation> {
  const place = path ?? databaseFile(variables)
  const file = resolveLinks(isFolder(place) ? join(place, FILE_NAME) : place)
  if (!existsSync(file)) throw noHistory(programs.opencode, place)
  let db: Database | undefined
  try {
    db = await openUnchanged(file)
    const sessions = db.prepare<[], SessionRow>(SESSIONS).all()
    for (const session of sessions) {
      const contextId = asText(session.id)
      const directory = asText(session.directory)
      const title = asText(session.title)
      const onLoss = (reason: string): void => skip({ file, reason: `Session ${contextId}: ${reason}` })
      const createdAtMs = timeOf(session.createdAtMs) ?? Date.now()
      if (!isLocated(contextId, directory)) {
        onLoss(UNLOCATED)
        continue
      }
      const items = readItems(db, contextId, createdAtMs, onLoss)
      yield { file, contextId, directory, createdAtMs, title: PLACEHOLDER_TITLE.test(title) ? undefined : title, items }
    }
  } catch (cause) {
    throw refusal("file_unreadable", `Cannot read ${file} as OpenCode's database: ${messageOf(cause)}`)
  } finally {
    db?.close()
  }
}
