import { EventEmitter } from "node:events"
import { basename } from "node:path"
import { isDeepStrictEqual } from "node:util"
import type { Database, Statement } from "better-sqlite3"
import { Catalog } from "./catalog.ts"
import { type Corpus, corpora, discoveryFields, documentId, sessionOf, slotOf } from "./documents.ts"
import {
  emptyIndexInMemory,
  type IndexState,
  openIndexFile,
  openIndexUnsaved,
  removeIndex,
  stateOf,
} from "./index-file.ts"
import type { LogSource, Piece } from "./log-source.ts"
import { Vectors } from "./vectors.ts"

/** An item's pieces are among its session's events from the sequence `first` to `last`. */
export interface ItemSpan {
  readonly first: number
  readonly last: number
}

/**
 * An open index file, and the way from a document back to its text in the log.
 * Memory runs ahead of a transaction that fails, so an index that has thrown must not be used again.
 */
export class SearchIndex {
  readonly catalog: Catalog
  readonly vectors: Readonly<Record<Corpus, Vectors>>
  /** Names each discovery document whose text is new. */
  readonly changes = new EventEmitter<{ discovery: [id: number] }>()
  readonly #statements = new Map<string, Statement<unknown[]>>()
  #state: IndexState

  private constructor(
    readonly db: Database,
    readonly log: LogSource,
  ) {
    this.#state = stateOf(db)
    const { cursor } = this.#state
    if (cursor && !isDeepStrictEqual(cursor, log.cursorAt(cursor.sequence))) throw new Error("it is of another log")
    this.catalog = new Catalog(db)
    this.vectors = { discovery: new Vectors(db, "discovery"), transcript: new Vectors(db, "transcript") }
    for (const corpus of corpora) db.prepare(`SELECT rowid FROM ${corpus} LIMIT 1`).get()
  }

  /** A file that is damaged, of another version or of another log is replaced by an empty one. */
  static open(file: string, log: LogSource): SearchIndex {
    let db: Database | undefined
    try {
      db = openIndexFile(file)
      return new SearchIndex(db, log)
    } catch {
      db?.close()
      removeIndex(file)
      return new SearchIndex(openIndexFile(file), log)
    }
  }

  /** For a full disk. What the file lacks is indexed in memory, and the file stays as it is. */
  static openUnsaved(file: string, log: LogSource): SearchIndex {
    try {
      return new SearchIndex(openIndexUnsaved(file), log)
    } catch {
      return new SearchIndex(emptyIndexInMemory(), log)
    }
  }

  get state(): IndexState {
    return this.#state
  }

  saveState(changes: Partial<IndexState>): void {
    this.#state = { ...this.#state, ...changes, cursor: this.log.cursorAt(this.log.head()) }
    this.sql("UPDATE state SET json = ?").run(JSON.stringify(this.#state))
  }

  /** Prepares a statement once. */
  sql<Row>(source: string): Statement<unknown[], Row> {
    const statement = this.#statements.get(source) ?? this.db.prepare(source)
    this.#statements.set(source, statement)
    return statement as Statement<unknown[], Row>
  }

  spanOf(id: number): ItemSpan | undefined {
    return this.sql<ItemSpan>("SELECT first, last FROM items WHERE id = ?").get(id)
  }

  /** The item that a document is, if it is one. */
  item(corpus: Corpus, id: number): Piece | undefined {
    const session = this.catalog.at(sessionOf(id))
    if (session === undefined) return undefined
    const field = discoveryFields[slotOf(id)]
    const order =
      corpus === "transcript" ? slotOf(id) : field === "firstInput" || field === "latestReply" ? session[field] : 0
    const span = this.spanOf(documentId(session.number, order))
    const pieces = (span ? this.log.ofSession(session.sessionId, span.first, span.last) : [])
      .filter(({ data }) => "createdOrder" in data && data.createdOrder === order)
      .flatMap((event) => this.log.pieceOf(event) ?? [])
    return pieces[0] && { ...pieces[0], text: pieces.map(({ text }) => text).join("") }
  }

  text(corpus: Corpus, id: number): string | undefined {
    const field = corpus === "discovery" ? discoveryFields[slotOf(id)] : undefined
    const session = this.catalog.at(sessionOf(id))
    if (field === "title") return session && this.log.title(session.titleAt)
    return field === "project" ? session && basename(session.projectPath) : this.item(corpus, id)?.text
  }
}
