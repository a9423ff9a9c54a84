import type { Event, EventOf } from "../../domain/events/index.ts"
import { MiB } from "../../domain/limits.ts"
import type { IndexedSession } from "./catalog.ts"
import { type Corpus, documentId, slotOfField } from "./documents.ts"
import { eraseSessions } from "./erase.ts"
import { type Piece, searchedPartOf } from "./log-source.ts"
import type { ItemSpan, SearchIndex } from "./search-index.ts"
import { indexable } from "./words.ts"

/** One batch is one transaction, and a search may have to wait for it. */
const BATCH_EVENTS = 5000
const BATCH_CHARACTERS = 4 * MiB

interface Rewrite {
  readonly text: string
  /** The index has an earlier text of this document. */
  readonly replaces: boolean
}

type Field = keyof typeof slotOfField

const writeDocuments = (index: SearchIndex, corpus: Corpus, documents: ReadonlyMap<number, Rewrite>): void => {
  // FTS5 writes a segment whenever a rowid is lower than the last, so they go in rising order, which is falling ids.
  const ordered = [...documents].sort(([a], [b]) => b - a)
  const replaced = ordered.filter(([, { replaces }]) => replaces).map(([id]) => id)
  for (const id of replaced) index.vectors[corpus].delete(id)
  for (const id of replaced) index.sql(`DELETE FROM ${corpus} WHERE rowid = ?`).run(BigInt(-id))
  const insert = index.sql(`INSERT INTO ${corpus} (rowid, words) VALUES (?, ?)`)
  for (const [id, { text }] of ordered) insert.run(BigInt(-id), indexable(text))
}

/** What some events change, gathered so that each document is written once. */
class Batch {
  characters = 0
  #sessionCount: number
  readonly #sessions = new Set<IndexedSession>()
  readonly #items = new Map<number, Rewrite & ItemSpan & { readonly isProse: boolean }>()
  readonly #fields = new Map<number, Rewrite>()

  constructor(private readonly index: SearchIndex) {
    this.#sessionCount = index.state.sessionCount
  }

  add(event: Event): void {
    if (event.sessionId === undefined) return
    const session = event.type === "session.created" ? this.#create(event) : this.index.catalog.named(event.sessionId)
    if (session === undefined) return
    this.#sessions.add(session)
    session.updatedAt = Math.max(session.updatedAt, event.timestamp)
    if (event.type === "session.archived") session.archived = 1
    if (event.type === "session.unarchived") session.archived = 0
    if (event.type === "session.created" || event.type === "session.renamed") {
      session.titleAt = event.textAt ?? 0
      this.#setField(session, "title")
    }
    const piece = this.index.log.pieceOf(event)
    if (piece !== undefined) this.#addPiece(session, piece, event)
  }

  write(sequence: number): void {
    const { index } = this
    index.saveState({ sequence, sessionCount: this.#sessionCount })
    for (const session of this.#sessions) index.catalog.save(session)
    const replace = index.sql("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?)")
    for (const [id, { first, last, isProse }] of this.#items) replace.run(id, first, last, Number(isProse))
    writeDocuments(index, "transcript", this.#items)
    writeDocuments(index, "discovery", this.#fields)
    for (const id of this.#fields.keys()) index.changes.emit("discovery", id)
  }

  #create({ sequence, sessionId, data }: EventOf<"session.created">): IndexedSession {
    const { projectPath, checkoutPath, workspace, ancestors } = data
    const place = { projectPath, checkoutPath, workspacePath: workspace.path, ancestors: ancestors.join(" ") }
    const unset = { archived: 0, updatedAt: 0, titleAt: 0, firstInput: 0, latestReply: 0 }
    const session = { number: ++this.#sessionCount, sequence, sessionId, ...place, ...unset }
    this.index.catalog.add(session)
    this.#setField(session, "project")
    return session
  }

  #setField({ number }: IndexedSession, field: Field, itemText?: string): void {
    const id = documentId(number, slotOfField[field])
    const text = itemText ?? this.index.text("discovery", id) ?? ""
    this.#fields.set(id, { text, replaces: number <= this.index.state.sessionCount })
  }

  /** An item that grows is indexed again as a whole, since a word or a phrase may lie across two pieces. */
  #addPiece(session: IndexedSession, piece: Piece, { sequence, data }: Event): void {
    const { createdOrder, kind } = piece
    const id = documentId(session.number, createdOrder)
    const isContinued = "offset" in data && data.offset > 0
    const earlier = isContinued ? (this.#items.get(id) ?? this.#storedItem(id)) : undefined
    const { first, text: before, replaces } = earlier ?? { first: sequence, text: "", replaces: false }
    const text = before + piece.text
    this.#items.set(id, { first, last: sequence, text, replaces, isProse: searchedPartOf[kind] === "prose" })
    this.characters += piece.text.length

    if (kind === "user_message") session.firstInput ||= createdOrder
    if (kind === "assistant_message" && !("continues" in data && data.continues)) session.latestReply = createdOrder
    if (createdOrder === session.firstInput) this.#setField(session, "firstInput", text)
    if (createdOrder === session.latestReply) this.#setField(session, "latestReply", text)
  }

  #storedItem(id: number): (Rewrite & { readonly first: number }) | undefined {
    const span = this.index.spanOf(id)
    return span && { first: span.first, text: this.index.text("transcript", id) ?? "", replaces: true }
  }
}

/** Indexes the next batch of events. It returns true once the index has reached `through`. */
export const feed = (index: SearchIndex, through: number): boolean => {
  const after = index.state.sequence
  if (after >= through) return true
  const events = index.log.page(after, through, BATCH_EVENTS)
  const batch = new Batch(index)
  let reached = through
  for (const event of events) {
    // An import may create an erased session again. Erasures are applied as a batch ends, so this one ends here.
    const isReborn = event.type === "session.created" && index.catalog.named(event.sessionId) !== undefined
    if (isReborn && event !== events[0]) break
    batch.add(event)
    reached = event.sequence
    if (batch.characters >= BATCH_CHARACTERS) break
  }
  index.db.transaction(() => {
    batch.write(reached)
    eraseSessions(index, index.log.erasures(after, reached))
  })()
  return reached >= through
}
