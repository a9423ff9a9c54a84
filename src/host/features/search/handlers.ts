import * as Effect from "effect/Effect"
import { can } from "../../../domain/authority.ts"
import type { InputOf } from "../../../domain/operations/index.ts"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import type { Position } from "../../../projections/search/ranking.ts"
import { sessionRow, sessions } from "../../../projections/sessions.ts"
import type { Handler } from "../../core/handler.ts"
import { DEFAULT_PAGE_RECORDS, decodeCursor, encodeCursor, fitPage } from "../../core/pages.ts"
import { resolveSession } from "../../core/resolve.ts"
import type { Querying } from "../../core/snapshot.ts"
import { fromSnapshot } from "../../core/snapshot.ts"
import { fingerprint } from "../../os/digest.ts"
import { projectOf } from "../../os/folders.ts"
import { listedCheckout } from "../sessions/discovery.ts"
import { sessionView } from "../sessions/views.ts"
import type { Findings, Hit } from "./answer.ts"
import { Search } from "./search.ts"

/** The best matches come first, so a page of them is shorter than a listing's. */
const DEFAULT_PAGE_SESSIONS = 20

const LISTING_HASH_CHARACTERS = 6

/** The sessions that were shown are kept as the gaps between their numbers, which are short. */
const positionOf = ([isFirstWindow, newest, ...gaps]: ReadonlyArray<number>): Position | undefined => {
  if (newest === undefined) return undefined
  let session = newest
  return { newest, isFirstWindow: isFirstWindow === 1, shown: gaps.map((gap) => (session -= gap)) }
}

const numbersOf = ({ isFirstWindow, newest, shown }: Position): ReadonlyArray<number> => {
  const ahead = shown.filter((session) => session <= newest).sort((a, b) => b - a)
  return [Number(isFirstWindow), newest, ...ahead.map((session, index) => (ahead[index - 1] ?? newest) - session)]
}

const positionAt = (next: Hit, hits: ReadonlyArray<Hit>, from: Position | undefined): Position => ({
  ...next.window,
  shown: [...(from?.shown ?? []), ...hits.slice(0, hits.indexOf(next)).map(({ session }) => session)],
})

/** What `requireFresh` was still waiting for. A model that cannot be had is not waited for: the outcome says why. */
const staleness = ({ lexicalReadiness: { lag }, semanticReadiness: semantic }: Findings): Refusal | undefined => {
  if (lag > 0) return refusal("timed_out", `The search index has ${lag} events left to read.`)
  const isPreparing = semantic.status === "preparing" || (semantic.pending ?? 0) > 0
  return isPreparing ? refusal("timed_out", semantic.message ?? "") : undefined
}

/** A search by meaning alone that had no model or no vectors has looked at nothing, which is not the same as no match. */
const nothingSearched = ({ semanticReadiness: { status, embedded, message } }: Findings): Refusal | undefined => {
  const why = ["Nothing was searched.", message].join(" ").trim()
  if (status === "disabled" || status === "unavailable")
    return refusal("semantic_unavailable", `${why} To search by words, leave out --mode.`)
  const isTooEarly = status === "preparing" && !embedded
  return isTooEarly ? refusal("timed_out", `${why} To wait for it, add --require-fresh.`) : undefined
}

const waitOf = ({ timeoutMs, requireFresh }: InputOf<"search">): number | undefined =>
  timeoutMs ?? (requireFresh ? Number.POSITIVE_INFINITY : undefined)

const search: Handler<"search", Querying | Search> = Effect.fnUntraced(function* (input, caller) {
  const { query: text, fullTranscript = false, requireFresh = false, sinceMs, maxBytes } = input
  const mode = input.mode ?? (fullTranscript ? "lexical" : "hybrid")
  const sessionId = input.sessionId === undefined ? undefined : (yield* resolveSession(caller, input.sessionId)).id
  const listsItems = fullTranscript && sessionId !== undefined
  const limit = input.limit ?? (listsItems ? DEFAULT_PAGE_RECORDS : DEFAULT_PAGE_SESSIONS)
  const listing = `s${fingerprint([text, mode, fullTranscript, sessionId]).slice(0, LISTING_HASH_CHARACTERS)}`
  const numbers = yield* decodeCursor(listing, input.cursor)
  const from = listsItems ? undefined : positionOf(numbers)

  const findings = yield* (yield* Search).find({
    text,
    mode,
    corpus: fullTranscript ? "transcript" : "discovery",
    filter: {
      scope: caller.scope,
      sessionId,
      sinceMs,
      checkoutPath: input.checkout && (yield* listedCheckout(input.checkout)),
      projectPath: input.project && (yield* projectOf(input.project)),
      includeArchived: input.includeArchived === true || sessionId !== undefined,
    },
    mayReadTranscripts: can(caller, "sessions:read"),
    count: limit + 1,
    from,
    itemsAfter: listsItems ? (numbers[0] ?? 0) : undefined,
    waitMs: waitOf(input),
    retriesModel: requireFresh,
  })
  const stale = requireFresh ? staleness(findings) : undefined
  if (stale !== undefined) return yield* stale
  const blind = mode === "semantic" ? nothingSearched(findings) : undefined
  if (blind !== undefined) return yield* blind

  const { hits, items, ...readiness } = findings
  return yield* fromSnapshot([sessions], () =>
    Effect.gen(function* () {
      const rows = yield* Effect.forEach(hits, (hit) => sessionRow(hit.sessionId))
      // A session that was erased since the index was asked is left out.
      const found = hits.slice(0, limit).flatMap((hit, index) => {
        const row = rows[index]
        return row === undefined || row.erased
          ? []
          : { hit, view: { ...sessionView(row), discoveryEvidence: hit.evidence } }
      })
      const views = found.map(({ view }) => view)
      if (items !== undefined) {
        const matches = yield* fitPage(items, { limit, maxBytes })
        const last = items.length > matches.length ? matches.at(-1) : undefined
        return {
          sessions: views,
          matches,
          nextCursor: last && encodeCursor(listing, last.createdOrder),
          ...readiness,
        }
      }
      const page = yield* fitPage(views, { limit, maxBytes })
      const next = found[page.length]?.hit ?? hits[limit]
      const nextCursor = next && encodeCursor(listing, ...numbersOf(positionAt(next, hits, from)))
      return { sessions: page, nextCursor, ...readiness }
    }),
  )
})

export const searchHandlers = { search }
