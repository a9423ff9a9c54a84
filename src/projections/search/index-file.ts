import { existsSync, rmSync, writeFileSync } from "node:fs"
import Sqlite, { type Database } from "better-sqlite3"
import { MiB } from "../../domain/limits.ts"
import type { Cursor } from "../../domain/values.ts"
import { corpora } from "./documents.ts"

/** Raise it with any change to the tables, or to what a word is. An index of another version is built again. */
export const INDEX_VERSION = 1

const WAL_KEPT_BYTES = 16 * MiB
const PAGE_CACHE_KIB = 32 * 1024
const MAPPED_BYTES = 2000 * MiB

/** A phrase reads half a leaf of its commonest word for each place where its rarest stands, so leaves are small. */
const LEAF_BYTES = 1000

// FTS5 seeks quickly only forwards, and searches go from new to old, so a document's rowid is the negative of its id.
// The tables hold no text: snippets are cut from the log.
const corpusSchema = (corpus: string): string => `
  CREATE VIRTUAL TABLE ${corpus} USING fts5 (words, content = '', contentless_delete = 1, tokenize = 'ascii');
  INSERT INTO ${corpus} (${corpus}, rank) VALUES ('pgsz', ${LEAF_BYTES});
  CREATE VIRTUAL TABLE ${corpus}_words USING fts5vocab (${corpus}, 'row');
  CREATE TABLE ${corpus}_vectors (id INTEGER PRIMARY KEY, signs BLOB NOT NULL, vector BLOB NOT NULL) STRICT;
  CREATE INDEX ${corpus}_signs ON ${corpus}_vectors (id, signs);`

const SCHEMA = `
  CREATE TABLE state (json TEXT NOT NULL) STRICT;
  CREATE TABLE sessions (
    number INTEGER PRIMARY KEY, sequence INTEGER NOT NULL, sessionId TEXT NOT NULL, projectPath TEXT NOT NULL,
    checkoutPath TEXT NOT NULL, workspacePath TEXT NOT NULL, ancestors TEXT NOT NULL, archived INTEGER NOT NULL,
    updatedAt INTEGER NOT NULL, titleAt INTEGER NOT NULL, firstInput INTEGER NOT NULL, latestReply INTEGER NOT NULL
  ) STRICT;
  CREATE TABLE items (id INTEGER PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL, isProse INTEGER NOT NULL) STRICT;
  CREATE TABLE vector_uses (session INTEGER PRIMARY KEY, usedAt INTEGER NOT NULL) STRICT;
  ${corpora.map(corpusSchema).join("")}
  INSERT INTO state VALUES ('{"sequence":0,"sessionCount":0}');
  PRAGMA user_version = ${INDEX_VERSION};`

export interface IndexState {
  /** The last event that has been read. */
  readonly sequence: number
  /** The log's head at the last write. A log that never reached it is a restored backup, or another log. */
  readonly cursor?: Cursor | undefined
  readonly sessionCount: number
  /** Erased text has been deleted from the tables, and may still be in the file. */
  readonly needsScrub?: boolean
  /** The model that made the vectors: its name in the settings, and a hash of its weights. */
  readonly model?: { readonly name: string; readonly digest: string; readonly dimensions: number }
}

export const isDamage = (cause: unknown): boolean =>
  cause instanceof Sqlite.SqliteError && /^SQLITE_(CORRUPT|NOTADB|CONSTRAINT|IOERR_SHORT_READ)/.test(cause.code)

/** The write-ahead log goes first, so that it is never applied to a new file of the same name. */
export const removeIndex = (file: string): void => {
  for (const suffix of ["-wal", "-shm", ""]) rmSync(`${file}${suffix}`, { force: true, recursive: true })
}

export const stateOf = (db: Database): IndexState => {
  if (db.pragma("user_version", { simple: true }) !== INDEX_VERSION) throw new Error("it is of another version")
  return JSON.parse(String(db.prepare("SELECT json FROM state").pluck().get()))
}

/** Opens the file, and creates it if there is none. */
export const openIndexFile = (file: string): Database => {
  const isNew = !existsSync(file)
  if (isNew) {
    removeIndex(file)
    writeFileSync(file, "", { mode: 0o600 })
  }
  const db = new Sqlite(file)
  try {
    db.pragma("journal_mode = WAL")
    // Commits that a power cut takes are read from the log again.
    db.pragma("synchronous = NORMAL")
    db.pragma(`journal_size_limit = ${WAL_KEPT_BYTES}`)
    db.pragma(`cache_size = -${PAGE_CACHE_KIB}`)
    if (isNew) db.transaction(() => db.exec(SCHEMA))()
    return db
  } catch (cause) {
    db.close()
    throw cause
  }
}

/** Opens the file so that nothing is ever written to the disk: all changes stay in one open transaction, in memory. */
export const openIndexUnsaved = (file: string): Database => {
  const db = new Sqlite(file, { fileMustExist: true })
  // Without this, even a reader would make a file of shared memory.
  db.pragma("locking_mode = EXCLUSIVE")
  db.pragma("cache_spill = OFF")
  db.pragma("temp_store = MEMORY")
  return db.exec("BEGIN")
}

export const emptyIndexInMemory = (): Database => new Sqlite(":memory:").exec(SCHEMA)

/**
 * The OS reads ahead in a mapped file, which halves a search whose pages are not yet in memory.
 * Left mapped, the whole file would come to count as the indexer's memory.
 */
export const whileMapped = <A>(db: Database, read: () => A): A => {
  db.pragma(`mmap_size = ${MAPPED_BYTES}`)
  try {
    return read()
  } finally {
    db.pragma("mmap_size = 0")
  }
}

/** One row, read beside the indexer or without it. It throws if the file is missing or cannot be used. */
export const peekState = (file: string): IndexState => {
  const db = new Sqlite(file, { readonly: true, fileMustExist: true, timeout: 0 })
  try {
    return stateOf(db)
  } finally {
    db.close()
  }
}
