import * as Effect from "effect/Effect"
import type { SessionId } from "../../../domain/ids.ts"
import { ambiguousId } from "../../../domain/ids.ts"
import { limits } from "../../../domain/limits.ts"
import type { PageRequest } from "../../../domain/operations/declare.ts"
import type { InputOf } from "../../../domain/operations/index.ts"
import type { Item, Turn } from "../../../domain/operations/views.ts"
import { refusal } from "../../../domain/refusal.ts"
import type { Session } from "../../../domain/session.ts"
import type { Steps } from "../../../domain/steps.ts"
import { noUsage } from "../../../domain/usage.ts"
import type { Read } from "../../../eventlog/reader.ts"
import { newestRun, type RunRow, runRow, runs, runsBefore, runsStartingWith } from "../../../projections/runs.ts"
import { sessionRow, sessions } from "../../../projections/sessions.ts"
import { itemsIn, type Span, transcript } from "../../../projections/transcript.ts"
import { usage, usageOfRuns } from "../../../projections/usage.ts"
import type { Handler } from "../../core/handler.ts"
import {
  DEFAULT_PAGE_RECORDS,
  decodeCursor,
  fitPage,
  itemsCursor,
  itemsListing,
  newestFirst,
} from "../../core/pages.ts"
import { resolveTarget } from "../../core/resolve.ts"
import type { Querying } from "../../core/snapshot.ts"
import { fromSession, fromSnapshot, type Snapshot } from "../../core/snapshot.ts"
import { errorOfRun, sessionView, statusView } from "./views.ts"

const LATEST_ITEMS = 20

/** As many of a span's items as fit a page, taken from one end and given in order. */
const itemPage = Effect.fnUntraced(function* (
  span: Span,
  page: PageRequest,
  end: "oldest" | "newest",
): Steps<Read<ReadonlyArray<Item>>> {
  const count = page.limit ?? DEFAULT_PAGE_RECORDS
  const budget = page.maxBytes ?? limits.pageBytes
  const { from, to } = span
  if (end === "oldest")
    return yield* fitPage(yield* itemsIn({ ...span, to: Math.min(to, from + count - 1) }, budget), page)
  const latest = yield* itemsIn({ ...span, from: Math.max(from, to - count + 1) }, budget, end)
  return (yield* fitPage(latest.toReversed(), page)).toReversed()
})

const runOfSession = (session: Session, prefix: string): Read<RunRow> =>
  Effect.flatMap(runsStartingWith({ kind: "sessions", ids: [session.id] }, prefix), (found) => {
    const [run, ...others] = found.filter(({ sessionId }) => sessionId === session.id)
    if (run === undefined)
      return refusal("run_not_found", `The session has no run "${prefix}". See: drover sessions turns ${session.id}`)
    return others.length === 0
      ? Effect.succeed(run)
      : ambiguousId(
          prefix,
          [run, ...others].map(({ runId }) => runId),
        )
  })

const requestedSpan = Effect.fnUntraced(function* (
  session: Session,
  input: InputOf<"items">,
  through: number,
): Steps<Read<Span>> {
  if (input.after !== undefined && input.around !== undefined) {
    return yield* refusal("invalid_request", "Give --after or --around, not both.")
  }
  const run = input.runId === undefined ? undefined : yield* runOfSession(session, input.runId)
  const [first, last] = run
    ? [run.firstOrder ?? session.itemCount + 1, run.lastOrder ?? session.itemCount]
    : [1, session.itemCount]
  const half = Math.floor((input.limit ?? DEFAULT_PAGE_RECORDS) / 2)
  const span = { sessionId: session.id, from: Math.max(first, (input.after ?? 0) + 1), to: last, through }
  if (input.around === undefined) return span
  // What comes before the item gets half of the page, so that the item itself always fits.
  const before = { ...span, from: Math.max(first, input.around - half), to: Math.min(input.around, last) }
  const [oldest] = yield* itemsIn(before, (input.maxBytes ?? limits.pageBytes) / 2, "newest")
  return { ...span, from: oldest?.createdOrder ?? Math.max(first, before.to) }
})

export const items: Handler<"items", Querying> = (input, caller) =>
  fromSession(caller, input.sessionId, [transcript, runs, sessions], (session, { head, cursorAt }) =>
    Effect.gen(function* () {
      const listing = itemsListing(session.id)
      const [from, to = 0, through = 0, highWaterMark = session.itemCount] = yield* decodeCursor(listing, input.cursor)
      const span =
        from === undefined ? yield* requestedSpan(session, input, head) : { sessionId: session.id, from, to, through }
      const page = yield* itemPage(span, input, "oldest")
      const next = (page.at(-1)?.createdOrder ?? span.to) + 1
      const nextCursor = next > span.to ? undefined : itemsCursor({ ...span, from: next }, highWaterMark)
      return { items: page, highWaterMark, nextCursor, cursor: cursorAt(span.through) }
    }),
  )

export const read: Handler<"read", Querying> = ({ sessionId, limit = LATEST_ITEMS, maxBytes }, caller) =>
  fromSession(caller, sessionId, [sessions, transcript, runs], (session, { head, text }) =>
    Effect.gen(function* () {
      const row = yield* Effect.flatMap(sessionRow(session.id), Effect.fromNullable).pipe(
        Effect.catchTag("NoSuchElementException", Effect.die),
      )
      const { runner, model = null, runtime, bindings, workspace } = session.setup
      const span = { sessionId: session.id, from: 1, to: session.itemCount, through: head }
      return {
        session: { ...sessionView(row), runner, model, runtime, thinking: session.thinking ?? null, bindings },
        workspace,
        status: statusView(session),
        undelivered: session.run?.delivered === false || undefined,
        error: errorOfRun(session.latestRun && (yield* runRow(session.latestRun.runId)), text),
        items: yield* itemPage(span, { limit, maxBytes }, "newest"),
        highWaterMark: session.itemCount,
      }
    }),
  )

const turnViews = (
  sessionId: SessionId,
  rows: ReadonlyArray<RunRow>,
  { head, text }: Snapshot,
): Read<ReadonlyArray<Turn>> =>
  Effect.map(usageOfRuns(sessionId, rows.at(-1)?.startedAt ?? head, rows[0]?.endedAt ?? head), (sums) => {
    const usageOf = new Map(sums.map(({ key, ...used }) => [key, used]))
    return rows.map((run) => ({
      runId: run.runId,
      status: run.status as Turn["status"],
      createdAt: run.createdAtMs,
      updatedAt: run.updatedAtMs,
      usage: { kind: "total", ...(usageOf.get(run.runId) ?? noUsage) },
      error: errorOfRun(run, text),
    }))
  })

export const turns: Handler<"turns", Querying> = (input, caller) =>
  fromSession(caller, input.sessionId, [runs, usage], ({ id }, snapshot) =>
    newestFirst(input, {
      name: `turns:${id}`,
      rowsBefore: (before, limit) => runsBefore(id, before, limit),
      positionOf: ({ startedAt }) => startedAt ?? 0,
      views: (rows) => turnViews(id, rows, snapshot),
    }).pipe(Effect.map(({ records, nextCursor }) => ({ turns: records, nextCursor }))),
  )

export const locate: Handler<"locate", Querying> = Effect.fnUntraced(function* ({ id }, caller) {
  const target = id === undefined ? undefined : yield* resolveTarget(caller, id, false)
  return yield* fromSnapshot([sessions, runs], (snapshot) =>
    Effect.gen(function* () {
      const runId = target && (target.runId ?? (yield* snapshot.session(target.sessionId)).latestRun?.runId)
      const run = target === undefined ? yield* newestRun(caller.scope) : runId && (yield* runRow(runId))
      if (run !== undefined)
        return { sessionId: run.sessionId, runId: run.runId, afterSequence: (run.startedAt ?? run.acceptedAt) - 1 }
      const advice = target ? `drover send ${target.sessionId} TASK` : "drover run AGENT TASK"
      return yield* refusal("run_not_found", `No run has started yet. Start one with: ${advice}`)
    }),
  )
})
