import { type Corpus, documentId, lastIdOf, type Reach, SLOTS, sessionOf, slotOf } from "./documents.ts"
import { matchExpression, type Term } from "./query.ts"
import type { SearchIndex } from "./search-index.ts"

/** Ranking every match of a common word takes seconds, so a search ranks this many at a time, newest first. */
export const WINDOW_SESSIONS = 250

/** Matches that lie far apart cost a seek for each term. After so many seeks, a window that can fill a page ends early. */
const WINDOW_SEEKS = 150
const SMALLEST_WINDOW_SESSIONS = 25

/** A term that stands in more of a session's documents than this ranks it no higher. */
const DOCUMENTS_COUNTED = 16

/** A seek costs about as much as reading this many rows. */
const FIRST_BLOCK_ROWS = 32
const LARGEST_BLOCK_ROWS = 512

/** By slot: title, project, first input, latest reply. */
const FIELD_WEIGHTS = [4, 1, 2, 1]

export interface LexicalMatch {
  readonly session: number
  readonly score: number
  /** The documents that hold a term, with those that hold the most terms first. */
  readonly documents: ReadonlyArray<number>
  /** Whether one document holds every term. It is undefined where those that were counted do not settle that. */
  readonly isTogether: boolean | undefined
}

/** The ids from `newest` down to `oldest` whose documents match an expression. */
export const matchingIds = (
  index: SearchIndex,
  { corpus, slots }: Reach,
  expression: string,
  [newest, oldest]: readonly [number, number],
  limit = -1,
): ReadonlyArray<number> =>
  index
    .sql<number>(
      `SELECT -rowid FROM ${corpus} WHERE ${corpus} MATCH ? AND rowid BETWEEN ? AND ?
       ${slots < SLOTS ? `AND -rowid % ${SLOTS} < ${slots}` : ""} ORDER BY rowid LIMIT ?`,
    )
    .pluck()
    // FTS5 ignores a bound that is not an integer, and the driver binds a number as a real.
    .all(expression, BigInt(-newest), BigInt(-oldest), limit)

/** Walks the documents of one term from new to old. It reads ahead where it is followed closely, and else seeks. */
class Postings {
  seeks = 0
  /** Documents for each session, as the last block had them. */
  density = 0
  #block: ReadonlyArray<number> = []
  #at = 0
  #blockRows = FIRST_BLOCK_ROWS
  #isLastBlock = false

  constructor(private readonly read: (newest: number, limit: number) => ReadonlyArray<number>) {}

  /** The first id at or below this one, or 0. */
  seek(id: number): number {
    while ((this.#block[this.#at] ?? 0) > id) this.#at += 1
    if (this.#at === this.#block.length && !this.#isLastBlock) {
      const isClose = (sessionOf(this.#block.at(-1) ?? id) - sessionOf(id)) * this.density <= FIRST_BLOCK_ROWS
      this.#blockRows = isClose ? Math.min(2 * this.#blockRows, LARGEST_BLOCK_ROWS) : FIRST_BLOCK_ROWS
      this.#block = this.read(id, this.#blockRows)
      this.#at = 0
      this.seeks += 1
      this.density = this.#block.length / (sessionOf(id) - sessionOf(this.#block.at(-1) ?? 0) + 1)
      this.#isLastBlock = this.#block.length < this.#blockRows
    }
    return this.#block[this.#at] ?? 0
  }

  newestIn(session: number): ReadonlyArray<number> {
    const ids: Array<number> = []
    for (let id = this.seek(lastIdOf(session)); sessionOf(id) === session; id = this.seek(id - 1))
      if (ids.push(id) === DOCUMENTS_COUNTED) break
    return ids
  }
}

const postingsOf = (index: SearchIndex, reach: Reach, terms: ReadonlyArray<Term>, oldest: number): Array<Postings> =>
  terms.map((term) => {
    const expression = matchExpression([term])
    return new Postings((from, limit) => matchingIds(index, reach, expression, [from, documentId(oldest, 0)], limit))
  })

/** A session's newest document that holds every term. FTS5's own AND would search on through all older sessions. */
export const documentWithAll = (
  index: SearchIndex,
  reach: Reach,
  terms: ReadonlyArray<Term>,
  session: number,
): number | undefined => {
  const lists = postingsOf(index, reach, terms, session)
  for (let id = lastIdOf(session); id > 0; ) {
    const agreed = lists.reduce((at, list) => at && list.seek(at), id)
    if (agreed === id) return id
    id = agreed
  }
  return undefined
}

const togetherIn = (idsByTerm: ReadonlyArray<ReadonlyArray<number>>): boolean | undefined => {
  const isWhole = (ids: ReadonlyArray<number>): boolean => ids.length < DOCUMENTS_COUNTED
  const mayHold = (ids: ReadonlyArray<number>, id: number): boolean =>
    ids.includes(id) || (!isWhole(ids) && id < (ids.at(-1) ?? 0))
  if (idsByTerm[0]?.some((id) => idsByTerm.every((ids) => ids.includes(id)))) return true
  return idsByTerm.find(isWhole)?.some((id) => idsByTerm.every((ids) => mayHold(ids, id))) === false ? false : undefined
}

/** Each term counts for more the more often it stands, and terms count for more where one document has them together. */
const scored = (corpus: Corpus, session: number, idsByTerm: ReadonlyArray<ReadonlyArray<number>>): LexicalMatch => {
  const weightOf = (id: number): number => (corpus === "discovery" ? (FIELD_WEIGHTS[slotOf(id)] ?? 1) : 1)
  const termsIn = new Map<number, number>()
  let score = 0
  for (const ids of idsByTerm) {
    score += Math.log1p(ids.reduce((sum, id) => sum + weightOf(id), 0))
    for (const id of ids) termsIn.set(id, (termsIn.get(id) ?? 0) + 1)
  }
  const ranked = [...termsIn].sort(([a, inA], [b, inB]) => inB - inA || b - a)
  return {
    session,
    score: score + (ranked[0]?.[1] ?? 0),
    documents: ranked.map(([id]) => id),
    isTogether: togetherIn(idsByTerm),
  }
}

export interface Window {
  /** Best first. */
  readonly matches: ReadonlyArray<LexicalMatch>
  /** The newest matching session that did not fit, where the next window begins. */
  readonly next: number | undefined
}

/** The sessions, from the number `newest` down, that have every term somewhere. Each term leaps to where the others are. */
export const lexicalWindow = (index: SearchIndex, reach: Reach, terms: ReadonlyArray<Term>, newest: number): Window => {
  const lists = postingsOf(index, reach, terms, reach.sessions.indexOf(1))
  const isFull = (): boolean =>
    matches.length >=
    (lists.reduce((sum, { seeks }) => sum + seeks, 0) < WINDOW_SEEKS ? WINDOW_SESSIONS : SMALLEST_WINDOW_SESSIONS)
  const matches: Array<LexicalMatch> = []
  let session = lists.length > 0 ? reach.sessions.lastIndexOf(1, newest) : -1
  while (session > 0) {
    const last = lastIdOf(session)
    const lagging = lists.find((list) => sessionOf(list.seek(last)) !== session)
    if (lagging !== undefined) {
      // The rarest terms are asked first, so that the common ones are sought only where those agree.
      lists.sort((a, b) => a.density - b.density)
      session = reach.sessions.lastIndexOf(1, sessionOf(lagging.seek(last)))
    } else if (!isFull()) {
      const idsByTerm = lists.map((list) => list.newestIn(session))
      matches.push(scored(reach.corpus, session, idsByTerm))
      session = reach.sessions.lastIndexOf(1, session - 1)
    } else break
  }
  return { matches: matches.sort((a, b) => b.score - a.score), next: session > 0 ? session : undefined }
}
