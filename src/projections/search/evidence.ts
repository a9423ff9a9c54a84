import type { Evidence, ItemMatch } from "../../domain/operations/search.ts"
import { discoveryFields, documentId, lastIdOf, SLOTS, slotOf } from "./documents.ts"
import { excerptOf } from "./excerpt.ts"
import { documentWithAll, matchingIds } from "./lexical.ts"
import { matchExpression } from "./query.ts"
import type { Ranked, Sources } from "./ranking.ts"
import type { SearchIndex } from "./search-index.ts"

/** The semantic matches within one session. */
const NEAREST_ITEMS = 20

const idsOf = (session: number): readonly [number, number] => [lastIdOf(session), documentId(session, 0)]

/** Why a session was found. */
export const evidenceFor = (index: SearchIndex, { reach, query }: Sources, ranked: Ranked): Evidence => {
  const { session, lexical, semantic } = ranked
  const { corpus } = reach
  const terms = query?.terms ?? []
  const documents = lexical?.documents ?? (semantic ? [semantic.id] : [])
  const slots = documents.map(slotOf)
  const matched: Evidence = {
    matchKind: lexical && semantic ? "hybrid" : lexical ? "lexical" : "semantic",
    matchedFields: corpus === "transcript" ? [corpus] : discoveryFields.filter((_, slot) => slots.includes(slot)),
  }
  if (reach.slots < SLOTS) return matched

  const isTogether = lexical === undefined || lexical.isTogether
  const withAllTerms =
    isTogether === undefined ? documentWithAll(index, reach, terms, session) : isTogether ? documents[0] : undefined
  const shown = withAllTerms ?? documents[0] ?? 0
  const item = index.item(corpus, shown)
  if (item === undefined) return { ...matched, ...excerptOf(index.text(corpus, shown) ?? "", terms) }
  const { text, ...place } = item
  return { ...matched, ...excerptOf(text, terms), transcriptMatch: withAllTerms === undefined ? undefined : place }
}

/** The next items of a matching session that hold any of the terms or are near in meaning, in the transcript's order. */
export const itemMatches = (
  index: SearchIndex,
  { reach, query, neighbours }: Sources,
  { session, lexical }: Ranked,
  afterOrder: number,
  count: number,
): ReadonlyArray<ItemMatch> => {
  const terms = query?.terms ?? []
  const byWords = lexical ? matchingIds(index, reach, matchExpression(terms), idsOf(session)) : []
  const byMeaning = query?.hasPhrase ? [] : neighbours.slice(0, NEAREST_ITEMS).map(({ id }) => id)
  return [...new Set([...byWords, ...byMeaning])]
    .filter((id) => slotOf(id) > afterOrder)
    .sort((a, b) => a - b)
    .slice(0, count)
    .flatMap((id) => {
      const item = index.item("transcript", id)
      if (item === undefined) return []
      const { text, ...place } = item
      return { ...place, ...excerptOf(text, terms) }
    })
}
