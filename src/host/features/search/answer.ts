import type { SessionId } from "../../../domain/ids.ts"
import type {
  Evidence,
  ItemMatch,
  Readiness,
  SearchMode,
  SemanticReadiness,
} from "../../../domain/operations/search.ts"
import type { SearchFilter } from "../../../projections/search/catalog.ts"
import { type Corpus, type Reach, SLOTS, slotOfField } from "../../../projections/search/documents.ts"
import { evidenceFor, itemMatches } from "../../../projections/search/evidence.ts"
import { whileMapped } from "../../../projections/search/index-file.ts"
import { parseQuery } from "../../../projections/search/query.ts"
import { type Position, type Ranked, rank, type Sources } from "../../../projections/search/ranking.ts"
import type { SearchIndex } from "../../../projections/search/search-index.ts"
import type { Meaning } from "./semantics.ts"

export interface Inquiry {
  readonly text: string
  readonly mode: SearchMode
  readonly corpus: Corpus
  readonly filter: SearchFilter
  readonly mayReadTranscripts: boolean
  /** The log's head when the search was issued. */
  readonly through: number
  readonly count: number
  readonly from?: Position | undefined
  /** Set to list one session's matching items, after this order. */
  readonly itemsAfter?: number | undefined
}

export interface Hit extends Pick<Ranked, "session" | "window"> {
  readonly sessionId: SessionId
  readonly evidence: Evidence
}

export interface Findings extends Readiness {
  readonly hits: ReadonlyArray<Hit>
  readonly items: ReadonlyArray<ItemMatch> | undefined
}

export const reachOf = (index: SearchIndex, { corpus, filter, mayReadTranscripts }: Inquiry): Reach => ({
  corpus,
  sessions: index.catalog.select(filter),
  slots: mayReadTranscripts ? SLOTS : slotOfField.firstInput,
})

/** Why a hybrid search does without its vectors. */
const degradationReasons: Partial<Record<SemanticReadiness["status"], string>> = {
  partial: "semantic_partial_coverage",
  preparing: "semantic_not_ready",
  unavailable: "semantic_unavailable",
  disabled: "semantic_disabled",
}

export const answer = (index: SearchIndex, inquiry: Inquiry, reach: Reach, meaning: Meaning): Findings => {
  const { mode, count, itemsAfter } = inquiry
  const reason = mode === "hybrid" ? degradationReasons[meaning.readiness.status] : undefined
  const sources: Sources = {
    reach,
    query: mode === "semantic" ? undefined : parseQuery(inquiry.text),
    neighbours: reason === undefined ? meaning.neighbours : [],
  }
  const { ranked, truncated } = whileMapped(index.db, () => rank(index, sources, inquiry.from, count))
  const lag = Math.max(0, inquiry.through - index.state.sequence)
  return {
    hits: ranked.flatMap((entry) => {
      const { session, window } = entry
      const sessionId = index.catalog.at(session)?.sessionId
      return sessionId ? [{ session, window, sessionId, evidence: evidenceFor(index, sources, entry) }] : []
    }),
    items:
      itemsAfter === undefined
        ? undefined
        : ranked.flatMap((entry) => itemMatches(index, sources, entry, itemsAfter, count)),
    lexicalReadiness: { status: lag > 0 ? "behind" : "ready", lag },
    semanticReadiness: meaning.readiness,
    degradation: reason === undefined ? undefined : { from: "hybrid", to: "lexical", reason },
    discoveryWindow: { truncated: truncated || meaning.readiness.status === "partial" },
  }
}
