import * as Effect from "effect/Effect"
import type { InputOf, OutcomeOf } from "../../domain/operations/index.ts"
import type { Excerpt } from "../../domain/operations/search.ts"
import type { Reply } from "../../domain/protocol.ts"
import { refusal } from "../../domain/refusal.ts"
import { shellLine } from "../../domain/shell-words.ts"
import { searchModes } from "../../domain/vocabulary.ts"
import { query } from "../client/client.ts"
import { clip } from "../output/clip.ts"
import { note, Output, styled, type Text } from "../output/output.ts"
import { ago, morePages, nextStep, plural } from "../output/phrases.ts"
import { respond } from "../output/records.ts"
import { atMostOne } from "../parsing/alternatives.ts"
import { type Action, type Command, command } from "../parsing/command.ts"
import { flag, operand } from "../parsing/flags.ts"
import { placeFlags, placeOf, shownState } from "./session-queries.ts"
import { pageFlags, pageOf } from "./settings.ts"

const PROGRESS_EVERY_MS = 1000

type Input = InputOf<"search">
type Outcome = OutcomeOf<"search">

/** Waits a second at a time, and tells a person in between what for. */
const searchOnceFresh = (input: Input): Action<Reply<"search">> =>
  Effect.gen(function* () {
    const { isJson } = yield* Output
    const deadline = Date.now() + (input.timeoutMs ?? Number.POSITIVE_INFINITY)
    for (let told = ""; ; ) {
      const leftMs = Math.max(0, deadline - Date.now())
      const timeoutMs = isJson ? input.timeoutMs : Math.min(leftMs, PROGRESS_EVERY_MS)
      const result = yield* Effect.either(query("search", { ...input, timeoutMs }))
      if (result._tag === "Right" || !result.left.is("timed_out")) return yield* result
      const { message } = result.left
      if (isJson || leftMs <= PROGRESS_EVERY_MS)
        return yield* refusal("timed_out", `Search was not fresh within ${input.timeoutMs} ms. ${message}`)
      if (message !== told) yield* note(styled("dim", message))
      told = message
    }
  })

/** On a terminal, at most this much stands before the first match, so that cutting the line leaves the match in. */
const LEAD_CHARACTERS = 20

const highlighted = ({ snippet = "", highlights = [] }: Partial<Excerpt>, isTerminal: boolean): Text => {
  const from = isTerminal ? Math.max(0, (highlights[0]?.[0] ?? 0) - LEAD_CHARACTERS) : 0
  return [
    from > 0 ? "…" : "",
    highlights.map(([start, end], index) => [
      snippet.slice(highlights[index - 1]?.[1] ?? from, start).toWellFormed(),
      styled("yellow", snippet.slice(start, end)),
    ]),
    snippet.slice(highlights.at(-1)?.[1] ?? 0),
  ]
}

const describeSession = (
  session: Outcome["sessions"][number],
  matches: Outcome["matches"],
): Effect.Effect<Text, never, Output> =>
  Effect.gen(function* () {
    const isTerminal = (yield* Output).out.isTerminal()
    const { sessionId, title, agent, updatedAt, archived, discoveryEvidence: evidence } = session
    const state = shownState(session)
    const facts = [
      "",
      agent,
      ago(updatedAt),
      ...(archived ? ["archived"] : []),
      ...(evidence.matchKind === "semantic" ? ["by meaning"] : []),
    ].join(", ")
    const { transcriptMatch: item, snippet, matchedFields } = evidence
    const isTitle = item === undefined && snippet === title
    const heading = yield* clip(
      isTitle ? highlighted(evidence, isTerminal) : styled("bold", title.replace(/\s+/g, " ")),
      `${sessionId}    ${state.text}${facts}`.length,
    )
    const excerpts: ReadonlyArray<readonly [string, Partial<Excerpt>]> =
      matches?.map((match) => [`#${match.createdOrder}`, match]) ??
      (snippet === undefined || isTitle ? [] : [[item ? `#${item.createdOrder}` : matchedFields.join(", "), evidence]])
    const lines = yield* Effect.forEach(excerpts, ([label, excerpt]) =>
      clip(["  ", styled("dim", `${label}  `), highlighted(excerpt, isTerminal)]),
    )
    return [sessionId, "  ", heading, "  ", state, styled("dim", facts), lines.map((line) => ["\n", line])]
  })

/** The same search with each limit lifted that it has. */
const widerSearch = (input: Input, isEmpty: boolean): Text => {
  const { fullTranscript, sessionId, query: words } = input
  const isConfined = sessionId === undefined && (input.checkout ?? input.project ?? input.sinceMs) !== undefined
  const goesEverywhere = sessionId === undefined && isEmpty && (isConfined || !input.includeArchived)
  if (fullTranscript && !goesEverywhere) return undefined
  const here = sessionId
    ? ["--session", sessionId]
    : input.project
      ? ["--project", input.project]
      : input.checkout
        ? []
        : ["--all"]
  const flags = ["--full-transcript", ...(goesEverywhere ? ["--all", "--include-archived"] : here)]
  return nextStep(
    goesEverywhere ? "Search every transcript" : "Search whole transcripts",
    shellLine(["search", ...flags, ...(words.startsWith("-") ? ["--"] : []), words]),
  )
}

const describe = (input: Input, { sessions, matches, nextCursor }: Outcome, hits: ReadonlyArray<Text>): Text => {
  const [best] = sessions
  const item = matches?.[0] ?? best?.discoveryEvidence.transcriptMatch
  const isByMeaningAlone =
    input.mode !== "semantic" && sessions.every((hit) => hit.discoveryEvidence.matchKind === "semantic")
  const hasWords = /[\p{L}\p{N}\p{So}]/u.test(input.query)
  return [
    best === undefined ? `No sessions match.${hasWords ? "" : " Punctuation alone is not searched."}` : "",
    best && isByMeaningAlone
      ? styled("yellow", "None of these has all the words. They are the nearest by meaning.\n")
      : "",
    hits.map((hit) => [hit, "\n"]),
    morePages(nextCursor),
    best &&
      item &&
      nextStep("Read the first", `sessions items ${best.sessionId} --around ${item.createdOrder} --limit 5`),
    widerSearch(input, best === undefined),
  ]
}

/** What the results lack, and why. */
const caveats = ({ lexicalReadiness: { lag }, semanticReadiness, degradation }: Outcome): ReadonlyArray<string> => {
  const { status, message, pending = 0 } = semanticReadiness
  const isChosen = status === "disabled" && degradation !== undefined
  return [
    lag > 0 && `The index is ${plural(lag, "event")} behind, so newer matches may be missing.`,
    !isChosen && message !== undefined && `${degradation ? "Searched by words alone. " : ""}${message}`,
    (lag > 0 || pending > 0 || status === "preparing") && "That work goes on. To wait for it, add --require-fresh.",
  ].filter((line) => typeof line === "string")
}

export const search: Command = command({
  summary: "Find sessions by their words or their meaning",
  details:
    "It looks in each session's title, project, first input and latest reply, or with --full-transcript in all that was said. Several words may stand anywhere in one session. Words in double quotes must be adjacent.",
  examples: [
    "search what did we decide about the migration",
    `search '"connection reset"' --full-transcript --all`,
    "search --full-transcript --session dr_4f -- --force",
  ],
  operands: { words: operand.some("WORDS") },
  flags: {
    mode: flag.choice("mode", "MODE", searchModes, "By words, by meaning, or by both"),
    fullTranscript: flag.switch("full-transcript", "Search every item, by words unless --mode says otherwise"),
    ...placeFlags,
    session: flag.text("session", "ID", "Only this session. With --full-transcript, list its matching items"),
    since: flag.duration("since", "Only sessions that were active in the last 12h, 7d and so on"),
    includeArchived: flag.switch("include-archived", "Archived sessions too"),
    requireFresh: flag.switch("require-fresh", "Wait for the index, the model and the vectors"),
    timeoutMs: flag.count("timeout-ms", "Wait this long for them. With --require-fresh, then exit 7"),
    ...pageFlags,
    limit: flag.limit("At most this many sessions (20 by default), or items of one (100)"),
  },
  run: (flags) =>
    Effect.gen(function* () {
      const { words, mode, fullTranscript, session, since, includeArchived, requireFresh, timeoutMs } = flags
      yield* atMostOne({ "--project": flags.project, "--all": flags.all, "--session": session })
      const input: Input = {
        query: words.join(" "),
        mode,
        fullTranscript,
        ...(session === undefined ? placeOf(flags) : { sessionId: session }),
        sinceMs: since === undefined ? undefined : Math.max(0, Date.now() - since),
        includeArchived,
        requireFresh,
        timeoutMs,
        ...pageOf(flags),
      }
      const reply = yield* requireFresh ? searchOnceFresh(input) : query("search", input)
      const { sessions, matches } = reply.outcome
      yield* respond("search", reply, () =>
        Effect.map(
          Effect.forEach(sessions, (session) => describeSession(session, matches)),
          (hits) => describe(input, reply.outcome, hits),
        ),
      )
      if (!(yield* Output).isJson) for (const line of caveats(reply.outcome)) yield* note(styled("yellow", line))
    }),
})
