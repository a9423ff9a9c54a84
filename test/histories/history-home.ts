import { mkdirSync, readdirSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import Sqlite from "better-sqlite3"
import { onTestFinished } from "vitest"
import { TestHome } from "../support/home.ts"
import { fixtureFile, rowsIn } from "./recording.ts"

export const recorded = (name) => rowsIn(fixtureFile(name))
export const asLines = (rows) => rows.map((row) => `${typeof row === "string" ? row : JSON.stringify(row)}\n`).join("")

/** The recorded conversation, by kinds. Each agent had the same one. */
export const recordedKinds = [
  ...["user_message", "reasoning", "assistant_message", "tool_call", "tool_result", "tool_call", "tool_result"],
  ...["user_message", "tool_call", "tool_result", "assistant_message"],
  ...["user_message", "tool_call", "tool_result", "summary", "assistant_message"],
]

const places = {
  claude: (rows) => `.claude/projects/-scratch-work/${rows.find(({ sessionId }) => sessionId).sessionId}.jsonl`,
  codex: ([{ payload }]) => `.codex/sessions/2027/01/02/rollout-2027-01-02T10-00-00-${payload.id}.jsonl`,
  pi: ([{ id }]) => `.pi/agent/sessions/--scratch-work--/2027-01-02T10-00-00-000Z_${id}.jsonl`,
}

/** A home whose user has agents' histories. */
export class HistoryHome extends TestHome {
  /** Writes rows where the agent keeps them, and gives the file. */
  keep(agent, rows = recorded(agent)) {
    return this.write(join(this.env.HOME, places[agent](rows)), asLines(rows))
  }

  /** Makes OpenCode's recorded database, and leaves it open with all its rows in the write-ahead log. */
  keepDatabase() {
    const file = join(this.env.HOME, ".local/share/opencode/opencode.db")
    mkdirSync(dirname(file), { recursive: true })
    const db = new Sqlite(file)
    onTestFinished(() => db.close())
    db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF")
    for (const { sql, table, data, ...row } of recorded("opencode")) {
      const columns = data === undefined ? row : { ...row, data: JSON.stringify(data) }
      const names = Object.keys(columns)
      db.prepare(sql ?? `INSERT INTO ${table} (${names}) VALUES (${names.map(() => "?")})`).run(Object.values(columns))
    }
    return db
  }

  importFrom(agent, ...rest) {
    return this.ok("import", "--from", agent, ...rest)
  }

  /** Imports a history of one conversation. */
  async importOne(agent, ...rest) {
    const outcome = await this.importFrom(agent, ...rest)
    const [id] = outcome.sessionIds
    return { ...outcome, id, transcript: await this.transcript(id) }
  }

  async listed() {
    return (await this.ok("sessions", "list", "--all")).sessions
  }

  /** The user's files, byte for byte. SQLite's index of a write-ahead log is shared by its readers, and holds no data. */
  userFiles() {
    return readdirSync(this.env.HOME, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => [name, name.endsWith("-shm") || readFileSync(join(parentPath, name), "base64")])
  }
}
