import Sqlite, { type Database } from "better-sqlite3"
import { refusal } from "../domain/refusal.ts"
import { checkFormat, migrations, requireDroverLog } from "./format.ts"

// A backup is the log itself with one more table, which holds the attachments.

export interface BackupFile {
  readonly name: string
  readonly content: Buffer
}

export const using = <A>(db: Database, use: (db: Database) => A): A => {
  try {
    return use(db)
  } finally {
    db.close()
  }
}

export const openReadOnly = (file: string): Database => new Sqlite(file, { readonly: true, fileMustExist: true })

const headOf = (db: Database): number => Number(db.prepare("SELECT max(sequence) FROM events").pluck().get())

/** What SQLite's own check finds wrong with a file. It reads every page. */
export const damageIn = (db: Database): string | undefined => {
  const verdict = String(db.pragma("quick_check(1)", { simple: true }))
  return verdict === "ok" ? undefined : verdict.replace(/\s+/g, " ")
}

/** Copies one snapshot of a log that may be in use, and gives its last sequence. `files` is read after the snapshot. */
export const writeBackup = (log: string, destination: string, files: () => Iterable<BackupFile>): number => {
  using(openReadOnly(log), (db) => {
    requireDroverLog(db)
    db.prepare("VACUUM INTO ?").run(destination)
  })
  return using(new Sqlite(destination), (db) => {
    db.pragma("journal_mode = OFF")
    db.exec(
      "DROP TABLE IF EXISTS backup_files; CREATE TABLE backup_files (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    )
    const insert = db.prepare("INSERT INTO backup_files VALUES (@name, @content)")
    db.transaction(() => {
      for (const file of files()) insert.run(file)
    })()
    return headOf(db)
  })
}

/** Whether this log came from a backup, and no host has yet taken the precautions for that. */
export const isFreshFromBackup = (db: Database): boolean =>
  db.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'backup_files'").get() !== undefined

export const forgetBackupOrigin = (db: Database): void => void db.exec("DROP TABLE backup_files")

/** Checks a copy of a backup and takes its attachments out, which leaves a log. It gives the last sequence. */
export const unpackBackup = (copy: string, original: string, keep: (file: BackupFile) => void): number =>
  using(new Sqlite(copy), (db) => {
    if (!isFreshFromBackup(db))
      throw refusal("invalid_backup", `${original} is not a backup made by: drover host backup`)
    checkFormat(db, migrations, original)
    const damage = damageIn(db)
    if (damage !== undefined) throw refusal("invalid_backup", `${original} is damaged: ${damage}`)
    for (const file of db.prepare<[], BackupFile>("SELECT name, content FROM backup_files").iterate()) keep(file)
    db.pragma("secure_delete = ON")
    db.exec("DELETE FROM backup_files")
    db.pragma("incremental_vacuum")
    return headOf(db)
  })
