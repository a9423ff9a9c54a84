import { type Reach, sessionOf } from "./documents.ts"
import { type LexicalMatch, lexicalWindow } from "./lexical.ts"
import type { Query } from "./query.ts"
import type { SearchIndex } from "./search-index.ts"
import type { Neighbour } from "./vectors.ts"

/** Meaning has no sharp edge, so the semantic matches of a search are its nearest sessions, up to this many. */
const SEMANTIC_SESSIONS = 100

/** The usual constant of reciprocal rank fusion. */
const FUSION_OFFSET = 60

/** Where a page begins. Ranks change as the log grows, so it names what has been shown rather than count it. */
export interface Position {
  /** The number of the newest session in the window. */
  readonly newest: number
  /** Semantic matches, whatever their age, are ranked with the first window. */
  readonly isFirstWindow: boolean
  readonly shown: ReadonlyArray<number>
}

export interface Ranked {
  readonly session: number
  readonly lexical?: LexicalMatch | undefined
  /** The session's nearest document. */
  readonly semantic?: Neighbour | undefined
  readonly window: Omit<Position, "shown">
}

export interface Sources {
  readonly reach: Reach
  /** Absent in a semantic search. */
  readonly query: Query | undefined
  /** Nearest first. Empty in a lexical search. */
  readonly neighbours: ReadonlyArray<Neighbour>
}

const nearestOfEachSession = (neighbours: ReadonlyArray<Neighbour>, newest: number): ReadonlyArray<Neighbour> => {
  const seen = new Set<number>()
  return neighbours.filter(({ id }) => sessionOf(id) <= newest && !seen.has(sessionOf(id)) && seen.add(sessionOf(id)))
}

const fuse = (
  matches: ReadonlyArray<LexicalMatch>,
  nearest: ReadonlyArray<Neighbour>,
  window: Ranked["window"],
): ReadonlyArray<Ranked> => {
  const fused = new Map<number, Ranked & { readonly score: number }>()
  let rank = 0
  matches.forEach((lexical, place) => {
    // Equal scores share a rank, which leaves it to meaning to tell them apart.
    if (lexical.score !== matches[rank]?.score) rank = place
    fused.set(lexical.session, { session: lexical.session, lexical, window, score: 1 / (FUSION_OFFSET + rank) })
  })
  nearest.forEach((semantic, place) => {
    const session = sessionOf(semantic.id)
    const { lexical, score = 0 } = fused.get(session) ?? {}
    fused.set(session, { session, lexical, semantic, window, score: score + 1 / (FUSION_OFFSET + place) })
  })
  return [...fused.values()].sort((a, b) => b.score - a.score)
}

/** The next `count` sessions from a position, window after window, and whether there is more than one window. */
export const rank = (
  index: SearchIndex,
  { reach, query, neighbours }: Sources,
  from: Position | undefined,
  count: number,
): { readonly ranked: ReadonlyArray<Ranked>; readonly truncated: boolean } => {
  const { shown, ...start } = from ?? { newest: reach.sessions.length - 1, isFirstWindow: true, shown: [] }
  const seen = new Set(shown)
  const ranked: Array<Ranked> = []
  let truncated = !start.isFirstWindow
  for (let window: Ranked["window"] | undefined = start; window !== undefined && ranked.length < count; ) {
    const { matches, next } = lexicalWindow(index, reach, query?.terms ?? [], window.newest)
    const nearest = window.isFirstWindow ? nearestOfEachSession(neighbours, window.newest) : []
    for (const entry of fuse(matches, nearest.slice(0, SEMANTIC_SESSIONS), window)) {
      // Quotes ask for those very words, so meaning may order their matches but adds none.
      if (seen.has(entry.session) || (query?.hasPhrase && entry.lexical === undefined)) continue
      seen.add(entry.session)
      ranked.push(entry)
    }
    truncated ||= next !== undefined || nearest.length > SEMANTIC_SESSIONS
    window = next === undefined ? undefined : { newest: next, isFirstWindow: false }
  }
  return { ranked: ranked.slice(0, count), truncated }
}
