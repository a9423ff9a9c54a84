import Sqlite from "better-sqlite3"
import type { Event } from "../../domain/events/index.ts"
import type { SessionId } from "../../domain/ids.ts"
import type { TranscriptMatch } from "../../domain/operations/search.ts"
import type { Cursor, InputText } from "../../domain/values.ts"
import type { ItemKind } from "../../domain/vocabulary.ts"
import { COLUMNS, decodeValues, type Values } from "../../eventlog/codec.ts"

/** A piece of an item, with as much of its text as may be searched. */
export interface Piece extends TranscriptMatch {
  readonly text: string
}

/** What is taken from each kind of item. A tool's arguments and output, and reasoning, never leave the log. */
export const searchedPartOf: Readonly<Record<ItemKind, "prose" | "tool" | undefined>> = {
  user_message: "prose",
  assistant_message: "prose",
  summary: "prose",
  report: "prose",
  tool_call: "tool",
  tool_result: "tool",
  reasoning: undefined,
  system: undefined,
}

export interface Erasure {
  readonly sessionId: SessionId
  readonly sequence: number
}

export interface LogSource {
  readonly head: () => number
  readonly cursorAt: (sequence: number) => Cursor | undefined
  /** The next events of any session in `(after, through]`, without their text. */
  readonly page: (after: number, through: number, limit: number) => ReadonlyArray<Event>
  readonly ofSession: (sessionId: SessionId, first: number, last: number) => ReadonlyArray<Event>
  readonly erasures: (after: number, through: number) => ReadonlyArray<Erasure>
  readonly title: (textAt: number) => string
  readonly pieceOf: (event: Event) => Piece | undefined
}

/** The log as the index reads it, through a read-only connection that holds no transaction between calls. */
export const openLogSource = (file: string): LogSource => {
  const db = new Sqlite(file, { readonly: true, fileMustExist: true })
  const selectHead = db.prepare<[], number>("SELECT coalesce(max(sequence), 0) FROM events").pluck()
  const selectInstance = db.prepare<[number], { hostInstanceId: string }>(
    `SELECT data ->> 'hostInstanceId' AS hostInstanceId FROM events
     WHERE type = 'host.started' AND sequence <= ? AND json_valid(data) ORDER BY sequence DESC LIMIT 1`,
  )
  const selectPage = db
    .prepare<[number, number, number], Values>(
      `SELECT ${COLUMNS} FROM events WHERE sequence > ? AND sequence <= ? ORDER BY sequence LIMIT ?`,
    )
    .raw()
  const selectOfSession = db
    .prepare<[string, number, number], Values>(
      `SELECT ${COLUMNS} FROM events WHERE sessionId = ? AND sequence BETWEEN ? AND ? ORDER BY sequence`,
    )
    .raw()
  const selectErasures = db.prepare<[number, number], Erasure>(
    `SELECT sessionId, sequence FROM events INDEXED BY events_by_type
     WHERE type = 'session.erased' AND sequence > ? AND sequence <= ?`,
  )
  const selectBody = db.prepare<[number], string>("SELECT body FROM texts WHERE sequence = ?").pluck()
  const selectField = db
    .prepare<[string, number], string | null>("SELECT body ->> ? FROM texts WHERE sequence = ? AND json_valid(body)")
    .pluck()

  const prose = (textAt: number): string => {
    const body = selectBody.get(textAt) ?? "{}"
    try {
      const { text = "", attachments = [] }: Partial<InputText> = JSON.parse(body)
      return [text, ...attachments.map(({ name }) => name)].join("\n")
    } catch {
      // One damaged text must not stop the index at its event for ever.
      return ""
    }
  }

  const pieceOf = ({ data, runId, textAt = 0 }: Event): Piece | undefined => {
    if (!("createdOrder" in data)) return undefined
    const { nodeId, createdOrder, kind } = data
    if (nodeId === undefined || createdOrder === undefined || kind === undefined) return undefined
    const part = searchedPartOf[kind]
    if (part === undefined) return undefined
    const outcome = kind !== "tool_result" ? "" : "failed" in data && data.failed ? " failed" : " succeeded"
    const text = part === "prose" ? prose(textAt) : `${selectField.get("tool", textAt) ?? ""}${outcome}`
    return { nodeId, runId, createdOrder, kind, text }
  }

  const head = (): number => selectHead.get() ?? 0
  return {
    head,
    cursorAt: (sequence) => {
      const instance = sequence <= head() ? selectInstance.get(sequence) : undefined
      return instance && { ...instance, sequence }
    },
    page: (after, through, limit) => selectPage.all(after, through, limit).map(decodeValues),
    ofSession: (sessionId, first, last) => selectOfSession.all(sessionId, first, last).map(decodeValues),
    erasures: (after, through) => selectErasures.all(after, through),
    title: (textAt) => selectField.get("title", textAt) ?? "",
    pieceOf,
  }
}
