import * as Schema from "effect/Schema"
import { limits } from "../limits.ts"
import { Kind } from "../values.ts"
import { searchModes } from "../vocabulary.ts"
import { AbsolutePath, Count, Flag, Id, Milliseconds, nextCursor, page, query } from "./declare.ts"
import { SessionView } from "./views.ts"

const SearchMode = Schema.Literal(...searchModes)
export type SearchMode = typeof SearchMode.Type

const Words = Schema.String.pipe(
  Schema.filter((text) => text.trim() !== "" || "expected some words to search for"),
  Schema.filter(
    (text) =>
      (text.length <= 2 * limits.queryCharacters && Array.from(text).length <= limits.queryCharacters) ||
      `expected at most ${limits.queryCharacters} characters`,
  ),
).annotations({ description: "Words that must all be in a session. Those in double quotes must be adjacent." })

const Excerpt = Schema.Struct({
  snippet: Schema.String,
  /** The start and end of each match in the snippet, in UTF-16 code units. */
  highlights: Schema.Array(Schema.Tuple(Count, Count)),
})
export type Excerpt = typeof Excerpt.Type

const TranscriptMatch = Schema.Struct({
  nodeId: Schema.String,
  runId: Schema.optional(Schema.String),
  createdOrder: Count,
  kind: Kind,
})
export type TranscriptMatch = typeof TranscriptMatch.Type

const ItemMatch = Schema.Struct({ ...TranscriptMatch.fields, ...Excerpt.fields })
export type ItemMatch = typeof ItemMatch.Type

const Evidence = Schema.Struct({
  matchKind: SearchMode,
  matchedFields: Schema.Array(Schema.Literal("title", "project", "firstInput", "latestReply", "transcript")),
  snippet: Schema.optional(Excerpt.fields.snippet),
  highlights: Schema.optional(Excerpt.fields.highlights),
  /** Absent where no one item holds the whole query. */
  transcriptMatch: Schema.optional(TranscriptMatch),
})
export type Evidence = typeof Evidence.Type

const SemanticReadiness = Schema.Struct({
  status: Schema.Literal("ready", "partial", "preparing", "unavailable", "disabled", "not_requested"),
  model: Schema.optional(Schema.String),
  /** Of the texts that this search covers: all, those that have a vector, and those that are waiting for one. */
  total: Schema.optional(Count),
  embedded: Schema.optional(Count),
  pending: Schema.optional(Count),
  download: Schema.optional(Schema.Struct({ bytes: Count, totalBytes: Count })),
  reason: Schema.optional(Schema.String),
  message: Schema.optional(Schema.String),
})
export type SemanticReadiness = typeof SemanticReadiness.Type

const Readiness = Schema.Struct({
  /** `lag` counts the events, older than the search, that the index has yet to read. */
  lexicalReadiness: Schema.Struct({ status: Schema.Literal("ready", "behind"), lag: Count }),
  semanticReadiness: SemanticReadiness,
  degradation: Schema.optional(Schema.Struct({ from: SearchMode, to: SearchMode, reason: Schema.String })),
  discoveryWindow: Schema.Struct({ truncated: Schema.Boolean }),
})
export type Readiness = typeof Readiness.Type

export const searchOperations = {
  search: query({
    description:
      "Find sessions by their words or their meaning, best first: in the title, project, first input and latest reply, or in the whole transcript.",
    needs: ["sessions:discover"],
    fieldNeeds: { fullTranscript: "sessions:read" },
    input: {
      query: Words,
      mode: Schema.optional(SearchMode),
      fullTranscript: Flag,
      checkout: Schema.optional(AbsolutePath),
      project: Schema.optional(AbsolutePath),
      sessionId: Schema.optional(Id),
      sinceMs: Schema.optional(Count),
      includeArchived: Flag,
      requireFresh: Flag,
      /** How long to wait for the index and the vectors. With `requireFresh`, running out of it is an error. */
      timeoutMs: Schema.optional(Milliseconds),
      ...page,
    },
    outcome: {
      sessions: Schema.Array(Schema.Struct({ ...SessionView.fields, discoveryEvidence: Evidence })),
      /** The matching items, where one session's whole transcript is searched. Pages then count these. */
      matches: Schema.optional(Schema.Array(ItemMatch)),
      nextCursor,
      ...Readiness.fields,
    },
  }),
}
