import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { ItemId, RunId } from "../id-schemas.ts"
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
  highlights: about(
    "The start and end of each match in the snippet, in UTF-16 code units",
    Schema.Array(Schema.Tuple(Count, Count)),
  ),
})
export type Excerpt = typeof Excerpt.Type

const TranscriptMatch = Schema.Struct({
  nodeId: ItemId,
  runId: Schema.optional(RunId),
  createdOrder: about("The item's place in its session's transcript, from 1", Count),
  kind: Kind,
})
export type TranscriptMatch = typeof TranscriptMatch.Type

const ItemMatch = Schema.Struct({ ...TranscriptMatch.fields, ...Excerpt.fields })
export type ItemMatch = typeof ItemMatch.Type

const Evidence = Schema.Struct({
  matchKind: SearchMode,
  matchedFields: Schema.Array(Schema.Literal("title", "project", "firstInput", "latestReply", "transcript")),
  snippet: Schema.optional(Excerpt.fields.snippet),
  highlights: Schema.optional(Excerpt.fields.highlights.from),
  transcriptMatch: about("Absent where no one item holds the whole query", Schema.optional(TranscriptMatch)),
})
export type Evidence = typeof Evidence.Type

const SemanticReadiness = Schema.Struct({
  status: Schema.Literal("ready", "partial", "preparing", "unavailable", "disabled", "not_requested"),
  model: Schema.optional(Schema.String),
  total: about(
    "Of the texts that this search covers: all, those that have a vector, and those that are waiting for one",
    Schema.optional(Count),
  ),
  embedded: Schema.optional(Count),
  pending: Schema.optional(Count),
  download: Schema.optional(Schema.Struct({ bytes: Count, totalBytes: Count })),
  reason: Schema.optional(Schema.String),
  message: Schema.optional(Schema.String),
})
export type SemanticReadiness = typeof SemanticReadiness.Type

const Readiness = Schema.Struct({
  lexicalReadiness: about(
    "`lag` counts the events, older than the search, that the index has yet to read",
    Schema.Struct({ status: Schema.Literal("ready", "behind"), lag: Count }),
  ),
  semanticReadiness: SemanticReadiness,
  degradation: about(
    "Set where the search fell back to another mode",
    Schema.optional(Schema.Struct({ from: SearchMode, to: SearchMode, reason: Schema.String })),
  ),
  discoveryWindow: about(
    "With `truncated`, there are more matches than were ranked together",
    Schema.Struct({ truncated: Schema.Boolean }),
  ),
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
      fullTranscript: about("Search every item, not only the title, project, first input and latest reply", Flag),
      checkout: Schema.optional(AbsolutePath),
      project: Schema.optional(AbsolutePath),
      sessionId: Schema.optional(Id),
      sinceMs: about("Only from this time on, in milliseconds since 1970", Schema.optional(Count)),
      includeArchived: Flag,
      requireFresh: about("Refuse rather than answer from an index that is behind", Flag),
      timeoutMs: about(
        "How long to wait for the index and the vectors. With `requireFresh`, running out of it is an error.",
        Schema.optional(Milliseconds),
      ),
      ...page,
    },
    outcome: {
      sessions: Schema.Array(Schema.Struct({ ...SessionView.fields, discoveryEvidence: Evidence })),
      matches: about(
        "The matching items, where one session's whole transcript is searched. Pages then count these.",
        Schema.optional(Schema.Array(ItemMatch)),
      ),
      nextCursor,
      ...Readiness.fields,
    },
  }),
}
