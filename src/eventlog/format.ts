import type { Database } from "better-sqlite3"
import { VERSION } from "../domain/protocol.ts"
import { refusal } from "../domain/refusal.ts"

/** "DRVR", so that another program's database is never taken for a log. */
const APPLICATION_ID = 0x44525652

const refuse = (verb: string, table: string, condition = "true"): string =>
  `CREATE TRIGGER ${table}_refuse_${verb} BEFORE ${verb} ON ${table} WHEN ${condition}
   BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;`

/** Step N takes a log from format N to N + 1. A released step never changes. */
export const migrations: ReadonlyArray<string> = [
  `CREATE TABLE events (
     sequence INTEGER PRIMARY KEY,
     timestamp INTEGER NOT NULL,
     type TEXT NOT NULL,
     version INTEGER NOT NULL,
     caller TEXT NOT NULL,
     sessionId TEXT,
     runId TEXT,
     textAt INTEGER,
     data TEXT NOT NULL
   ) STRICT;
   CREATE INDEX events_by_session ON events (sessionId);
   CREATE INDEX events_by_type ON events (type);
   CREATE INDEX events_erasures ON events (sessionId) WHERE type = 'session.erased';
   CREATE TABLE texts (sequence INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;
   CREATE TABLE receipts (
     caller TEXT NOT NULL,
     key TEXT NOT NULL,
     hash TEXT NOT NULL,
     pending INTEGER NOT NULL,
     outcome TEXT NOT NULL,
     PRIMARY KEY (caller, key)
   ) STRICT, WITHOUT ROWID;
   ${refuse("update", "events")} ${refuse("delete", "events")}
   ${refuse("update", "texts")}
   ${refuse(
     "delete",
     "texts",
     `NOT EXISTS (SELECT 1 FROM events INDEXED BY events_erasures WHERE type = 'session.erased'
     AND sessionId = (SELECT sessionId FROM events WHERE sequence = OLD.sequence) AND sequence > OLD.sequence)`,
   )}`,
  // Format 2 has events that 0.1.0 cannot read, and grants that it would take for wider ones.
  // The stored session states are made again under another name, and erasure lists the items that came from other sessions.
  `DROP TABLE IF EXISTS session_checkpoints;
   CREATE INDEX events_quotations ON events (sequence) WHERE instr(data, '"fromSessionId":');
   CREATE TABLE keeper_positions (sessionId TEXT PRIMARY KEY, keeperId TEXT NOT NULL, position INTEGER NOT NULL) STRICT, WITHOUT ROWID;`,
]

/** Every format keeps this query working, so that any Drover can name the one that a log needs. */
const lastWriter = (db: Database): unknown =>
  db
    .prepare("SELECT data ->> 'version' FROM events WHERE type = 'host.started' ORDER BY sequence DESC LIMIT 1")
    .pluck()
    .get()

export const requireDroverLog = (db: Database, name = db.name): void => {
  const isEmpty = db.prepare("SELECT 1 FROM sqlite_schema LIMIT 1").get() === undefined
  if (isEmpty || db.pragma("application_id", { simple: true }) === APPLICATION_ID) return
  throw refusal("log_damaged", `${name} is not a Drover log. Move it away, or set DROVER_HOME to another folder.`)
}

/** The file's format, 0 for an empty one. It only reads, and throws a refusal for a file that must not be written. */
export const checkFormat = (db: Database, steps: ReadonlyArray<string> = migrations, name = db.name): number => {
  requireDroverLog(db, name)
  const format = Number(db.pragma("user_version", { simple: true }))
  if (format <= steps.length) return format
  throw refusal(
    "version_mismatch",
    `${name} has log format ${format}, and Drover ${VERSION} reads up to ${steps.length}. Install Drover ${lastWriter(db)} or later.`,
  )
}

/** Brings a log to the current format in one transaction, so that a failure leaves it as it was. */
export const migrate = (db: Database, steps: ReadonlyArray<string> = migrations): void => {
  const format = checkFormat(db, steps)
  if (format === steps.length) return
  db.transaction(() => {
    for (const step of steps.slice(format)) db.exec(step)
    db.pragma(`application_id = ${APPLICATION_ID}`)
    db.pragma(`user_version = ${steps.length}`)
  }).immediate()
}
