import { corpora, documentId, lastIdOf } from "./documents.ts"
import type { Erasure } from "./log-source.ts"
import type { SearchIndex } from "./search-index.ts"

/** Takes sessions out of the tables. Their words stay in the file until it is scrubbed. */
export const eraseSessions = (index: SearchIndex, erasures: ReadonlyArray<Erasure>): void => {
  for (const { sessionId, sequence } of erasures) {
    const session = index.catalog.named(sessionId)
    if (session === undefined || session.sequence > sequence) continue
    const first = documentId(session.number, 0)
    const last = lastIdOf(session.number)
    for (const corpus of corpora) {
      index.sql(`DELETE FROM ${corpus} WHERE rowid BETWEEN ? AND ?`).run(BigInt(-last), BigInt(-first))
      index.vectors[corpus].delete(first, last)
    }
    index.sql("DELETE FROM items WHERE id BETWEEN ? AND ?").run(first, last)
    index.sql("DELETE FROM vector_uses WHERE session = ?").run(session.number)
    index.catalog.remove(session)
    if (!index.state.needsScrub) index.saveState({ needsScrub: true })
  }
}

/** Leaves nothing of any erased session in the index's files, even where the index has not read that far. */
export const purge = (index: SearchIndex): void => {
  const { db, log } = index
  db.transaction(() => eraseSessions(index, log.erasures(index.state.sequence, log.head())))()
  if (!index.state.needsScrub) return
  // FTS5 only marks a document as deleted, until the segments that hold its words are merged.
  for (const corpus of corpora) db.exec(`INSERT INTO ${corpus} (${corpus}) VALUES ('optimize')`)
  // Deleting securely would leave the copies that SQLite makes as it moves rows between pages.
  db.exec("VACUUM")
  if (db.pragma("wal_checkpoint(TRUNCATE)", { simple: true }) !== 0) throw new Error("Another program is reading it.")
  index.saveState({ needsScrub: false })
}
