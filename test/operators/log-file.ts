import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import Sqlite from "better-sqlite3"
import { using } from "../../src/eventlog/backup.ts"
import { sha256 } from "../../src/host/os/digest.ts"

export const logOf = (home) => join(home.path, "log.db")

/** Opens a home's log from outside, as an operator's SQLite shell would. */
export const inLog = (home, use) => using(new Sqlite(logOf(home)), use)

export const digestOf = (file) => (existsSync(file) ? sha256(readFileSync(file)) : "absent")

/** Makes the last event of a type unreadable, and gives its sequence. */
export const spoil = (home, type, sessionId, change) =>
  inLog(home, (db) => {
    const trigger = db.prepare("SELECT sql FROM sqlite_schema WHERE name = 'events_refuse_update'").pluck().get()
    const last = db.prepare("SELECT max(sequence) FROM events WHERE type = ? AND sessionId = ?")
    const sequence = last.pluck().get(type, sessionId)
    db.exec(`DROP TRIGGER events_refuse_update; UPDATE events SET ${change} WHERE sequence = ${sequence}; ${trigger}`)
    return sequence
  })

/** Runs a shell command in a new session, and gives its id once it has ended. */
export const finished = async (home, command, ...flags) =>
  (await home.json("run", "shell", command, "--yolo", ...flags)).lines[0].session_id
