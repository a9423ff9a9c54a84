import { createReadStream } from "node:fs"
import { readdir, stat } from "node:fs/promises"
import { basename, join } from "node:path"
import { messageOf, refusal } from "../../../../../domain/refusal.ts"
import type { Variables } from "../../../../../domain/values.ts"
import { type JsonObject, parseObject } from "../../../../keeper/runners/json-values.ts"
import type { Program } from "../../../../keeper/runners/native/programs.ts"
import { type Line, linesIn } from "../lines.ts"
import type { Conversation, HistoryReader, HistoryRequest, SourceItem } from "../source.ts"
import { itemsOf, type RowEntries, timeOf } from "./entries.ts"
import { isLocated, noHistory, UNLOCATED } from "./places.ts"

const CHUNK_BYTES = 256 * 1024

export interface Heading {
  readonly contextId: string
  readonly directory: string
  /** A sub-agent's conversation is no session: what it found is in its parent's. */
  readonly isSubAgent?: boolean
}

/** How an agent keeps its conversations in files of JSON lines, each with a `timestamp`. */
export interface RowFormat {
  readonly program: Program
  readonly folders: (variables: Variables) => ReadonlyArray<string>
  /** The names of the files to take from a folder. Those whose first group is equal are parts of one conversation. */
  readonly fileName: RegExp
  /** The first row that gives a heading says what the file is. */
  readonly headingOf: (row: JsonObject, file: string) => Heading | undefined
  readonly titleOf: (file: string, contextId: string) => Promise<string | undefined>
  /** Makes the function that reads one conversation's rows, in order. */
  readonly translator: () => (row: JsonObject) => RowEntries
}

const linesOf = (file: string): AsyncIterable<ReadonlyArray<Line>> =>
  linesIn(createReadStream(file, { highWaterMark: CHUNK_BYTES }), file)

/** The rows whose text matches, for facts that may stand anywhere in a file. It ends where the file cannot be read. */
export async function* rowsMatching(file: string, pattern: RegExp): AsyncGenerator<JsonObject> {
  try {
    for await (const lines of linesOf(file))
      for (const { text } of lines) if (pattern.test(text)) yield parseObject(text) ?? {}
  } catch {
    // Such facts can be done without, and the reading of the items reports the cause.
  }
}

type Parts = [first: string, ...later: Array<string>]

/** The files of each conversation at some paths, with the one that was written last at the end. */
const findFiles = async (paths: ReadonlyArray<string>, { fileName }: RowFormat): Promise<ReadonlyArray<Parts>> => {
  const found = new Map<string, { readonly parts: Parts; readonly writtenAtMs: number }>()
  const add = async (file: string): Promise<void> => {
    const facts = await stat(file).catch(() => undefined)
    if (!facts?.isFile()) return
    const key = fileName.exec(basename(file))?.[1] ?? file
    const earlier = found.get(key)?.parts
    found.set(key, { parts: earlier ? [...earlier, file] : [file], writtenAtMs: facts.mtimeMs })
  }
  for (const path of paths) {
    const names = await readdir(path, { recursive: true }).catch((cause: NodeJS.ErrnoException) => {
      if (cause.code === "ENOENT" || cause.code === "ENOTDIR") return undefined
      throw refusal("file_unreadable", `Cannot read ${path}: ${cause.message}`)
    })
    const files = names?.filter((name) => fileName.test(basename(name))).map((name) => join(path, name)) ?? [path]
    for (const file of files.sort()) await add(file)
  }
  return [...found.values()].sort((a, b) => a.writtenAtMs - b.writtenAtMs).map(({ parts }) => parts)
}

/** A file in which nothing was said has no heading, and is no loss. It throws at any other without one. */
const readHeading = async (
  file: string,
  format: RowFormat,
): Promise<(Heading & { readonly createdAtMs: number }) | undefined> => {
  if (file.endsWith(".zst")) throw new Error("It is compressed. Unpack it with zstd, and import that file.")
  const translate = format.translator()
  let hasContent = false
  for await (const lines of linesOf(file)) {
    for (const { text } of lines) {
      const row = parseObject(text)
      const heading = row && format.headingOf(row, file)
      if (row && heading && isLocated(heading.contextId, heading.directory))
        return { ...heading, createdAtMs: timeOf(row.timestamp) ?? Math.floor((await stat(file)).mtimeMs) }
      hasContent ||= row === undefined || translate(row).length > 0
    }
  }
  if (hasContent) throw new Error(UNLOCATED)
  return undefined
}

const brokenLine = ({ isEnded }: Line): RowEntries => [
  { loss: isEnded ? "The line is not a JSON object." : "The last line is cut. Import again once it is written." },
]

async function* readItems(
  parts: Parts,
  translate: (row: JsonObject) => RowEntries,
  createdAtMs: number,
  skip: HistoryRequest["skip"],
): AsyncGenerator<ReadonlyArray<SourceItem>> {
  let timestampMs = createdAtMs
  for (const file of parts) {
    const read = (line: Line): ReadonlyArray<SourceItem> => {
      const row = parseObject(line.text)
      const entries = row === undefined ? brokenLine(line) : translate(row)
      if (entries.length > 0) timestampMs = timeOf(row?.timestamp) ?? timestampMs
      return itemsOf(entries, timestampMs, (reason) => skip({ file, line: line.number, reason }))
    }
    try {
      for await (const lines of linesOf(file)) yield lines.flatMap(read)
    } catch (cause) {
      // What came before is kept. A later part would take the places of the items that are missing.
      return skip({ file, reason: messageOf(cause) })
    }
  }
}

export const rowReader = (format: RowFormat): HistoryReader =>
  async function* ({ path, variables, skip }): AsyncGenerator<Conversation> {
    const paths = path === undefined ? format.folders(variables) : [path]
    let isFound = false
    let firstFault = ""
    for (const parts of await findFiles(paths, format)) {
      const [file] = parts
      const heading = await readHeading(file, format).catch((cause) => {
        firstFault ||= `\n${file}: ${messageOf(cause)}`
        skip({ file, reason: messageOf(cause) })
      })
      if (!heading || heading.isSubAgent) continue
      isFound = true
      const title = await format.titleOf(file, heading.contextId)
      const items = readItems(parts, format.translator(), heading.createdAtMs, skip)
      yield { ...heading, file, isNamed: file === path, title, items }
    }
    if (!isFound) throw noHistory(format.program, paths.join(" or "), firstFault)
  }
