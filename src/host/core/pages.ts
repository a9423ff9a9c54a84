import * as Effect from "effect/Effect"
import type { SessionId } from "../../domain/ids.ts"
import { formatBytes, limits } from "../../domain/limits.ts"
import type { PageRequest } from "../../domain/operations/declare.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import type { Span } from "../../projections/transcript.ts"

export const DEFAULT_PAGE_RECORDS = 100

/** A cursor holds what it is for, so that one from another listing is refused rather than misread. */
export const encodeCursor = (listing: string, ...position: ReadonlyArray<number>): string =>
  Buffer.from([listing, ...position].join(" ")).toString("base64url")

export const itemsListing = (sessionId: SessionId): string => `items:${sessionId}`

/** The cursor with which `items` pages through a span. */
export const itemsCursor = ({ sessionId, from, to, through }: Span, highWaterMark: number): string =>
  encodeCursor(itemsListing(sessionId), from, to, through, highWaterMark)

export const decodeCursor = (
  listing: string,
  cursor: string | undefined,
): Effect.Effect<ReadonlyArray<number>, Refusal> => {
  if (cursor === undefined) return Effect.succeed([])
  const [name, ...rest] = Buffer.from(cursor, "base64url").toString().split(" ")
  const position = rest.map(Number)
  return name === listing && position.length > 0 && position.every(Number.isSafeInteger)
    ? Effect.succeed(position)
    : refusal(
        "invalid_cursor",
        "The cursor does not belong to this listing. Pass the one that its last page gave, or none.",
      )
}

/** The leading records that fit a page's count and bytes. The first always fits, unless it breaks a hard limit. */
export const fitPage = <A>(
  records: ReadonlyArray<A>,
  { limit = DEFAULT_PAGE_RECORDS, maxBytes }: PageRequest,
): Effect.Effect<ReadonlyArray<A>, Refusal> => {
  let spent = 0
  for (const [index, record] of records.slice(0, limit).entries()) {
    spent += Buffer.byteLength(JSON.stringify(record))
    if (index > 0 && spent > (maxBytes ?? limits.pageBytes)) return Effect.succeed(records.slice(0, index))
    if (spent > (maxBytes ?? limits.recordBytes)) {
      const budget = formatBytes(maxBytes ?? limits.recordBytes)
      return refusal(
        "record_too_large",
        `The next record has ${spent} bytes, and the page may hold ${budget}. Raise --max-bytes.`,
      )
    }
  }
  return Effect.succeed(records.slice(0, limit))
}

export interface Page<View> {
  readonly records: ReadonlyArray<View>
  readonly nextCursor: string | undefined
}

interface Listing<Row, View, E, R> {
  readonly name: string
  readonly rowsBefore: (before: number, limit: number) => Effect.Effect<ReadonlyArray<Row>, E, R>
  readonly positionOf: (row: Row) => number
  readonly views: (rows: ReadonlyArray<Row>) => Effect.Effect<ReadonlyArray<View>, E, R>
}

/** One page of a listing that runs from newest to oldest by a position that never changes. */
export const newestFirst = Effect.fnUntraced(function* <Row, View, E, R>(
  page: PageRequest,
  listing: Listing<Row, View, E, R>,
): Effect.fn.Return<Page<View>, E | Refusal, R> {
  const limit = page.limit ?? DEFAULT_PAGE_RECORDS
  const [before = Number.MAX_SAFE_INTEGER] = yield* decodeCursor(listing.name, page.cursor)
  const rows = yield* listing.rowsBefore(before, limit + 1)
  const records = yield* fitPage(yield* listing.views(rows.slice(0, limit)), page)
  const last = rows.length > records.length ? rows[records.length - 1] : undefined
  return { records, nextCursor: last && encodeCursor(listing.name, listing.positionOf(last)) }
})
