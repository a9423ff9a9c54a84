import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import Sqlite from "better-sqlite3"
import { programs } from "../agents/programs.ts"

export const fixtureFile = (name) => join(import.meta.dirname, "fixtures", `${name}.jsonl`)

/** These hold the agents' own prompts, catalogues and settings, or facts about the machine. */
const PRIVATE_FIELD =
  /^(base_instructions|replacement_history|guardian_history|retained_context|internal_chat_\w+|thread_settings|sections|toolsAdded|systemMessage|rendered|toolUseResult|usage|rate_limits)$/

/** What an agent adds to a text for its model's benefit. Where a reader goes by its first words, those stay. */
const ADVICE =
  / \(file state.*|(?<=before compaction) \(like.*|(?<=^Another language model started to solve this problem)[^\n]*|(?<=^This session is being continued from )[^\n]*|(?<=^Continue if).*/gs

const scrubbedValue = (name, value) => {
  if (PRIVATE_FIELD.test(name)) return undefined
  return typeof value === "string" ? value.replace(ADVICE, "").replace(/(Some history\. ){2,}/, "Some history.") : value
}

/** Bookkeeping keeps its type and loses its content. */
const hollowed = (row) => {
  const { type, timestamp, attachment, payload } = row
  if (/^api-request|^(world_state|turn_context|token_usage_record|cost-state)$/.test(type))
    return { type, timestamp, message: row.message && {} }
  if (attachment && attachment.type !== "queued_command") return { ...row, attachment: { type: attachment.type } }
  if (type !== "response_item" || payload.type !== "message" || payload.role === "assistant") return row
  return { ...row, payload: { ...payload, content: [{ type: "input_text", text: "<context>Injected.</context>" }] } }
}

export const scrubbed = (rows, root) =>
  rows
    .map((row) => `${JSON.stringify(hollowed(row), scrubbedValue)}\n`)
    .join("")
    .replaceAll(root.slice(1), "scratch")
    .replaceAll(root.replaceAll("/", "-"), "-scratch")

export const rowsIn = (file) => JSON.parse(`[${readFileSync(file, "utf8").trim().split("\n")}]`)

/** A database becomes its tables' definitions and rows. */
const dump = (file) => {
  const db = new Sqlite(file)
  const tables = "SELECT sql FROM sqlite_schema WHERE tbl_name IN ('session', 'message', 'part') AND sql IS NOT NULL"
  const rows = ["session", "message", "part"].flatMap((table) =>
    db
      .prepare(`SELECT * FROM ${table}`)
      .all()
      .map((row) => ({ table, ...row, data: row.data && JSON.parse(row.data) })),
  )
  const definitions = db.prepare(tables).all()
  db.close()
  return [...definitions, ...rows]
}

/** Saves the one conversation in a test's home. */
export const recordFixture = (agent, home) => {
  const folder = join(home.env.HOME, programs[agent].history)
  const name = readdirSync(folder, { recursive: true }).find((path) => /\.(jsonl|db)$/.test(path))
  const rows = (agent === "opencode" ? dump : rowsIn)(join(folder, name))
  writeFileSync(fixtureFile(agent), scrubbed(rows, home.root))
}
