import { resolve } from "node:path"
import * as Effect from "effect/Effect"
import { limits } from "../../domain/limits.ts"
import type { SessionView, StatusView } from "../../domain/operations/views.ts"
import { exitCodes } from "../../domain/refusal.ts"
import type { Usage } from "../../domain/values.ts"
import { usageGroupings, waitConditions } from "../../domain/vocabulary.ts"
import { query, withTimeLeft } from "../client/client.ts"
import { Output, styled, type Text, whileRead } from "../output/output.ts"
import { ago, cost, morePages, nextStep, pausedQueue, plural, stateCell } from "../output/phrases.ts"
import { recordEnvelope, respond } from "../output/records.ts"
import { type Cell, fields, table } from "../output/table.ts"
import { describeItems } from "../output/transcript.ts"
import { asTree } from "../output/tree.ts"
import { atMostOne } from "../parsing/alternatives.ts"
import { type Action, type Command, type Commands, command, type ValuesOf } from "../parsing/command.ts"
import { flag, operand, required } from "../parsing/flags.ts"
import { pageFlags, pageOf } from "./settings.ts"
import { watch } from "./watch.ts"

const sessionId = operand.one("ID")

export const placeFlags = {
  project: flag.text("project", "FOLDER", "The whole repository at this folder"),
  all: flag.switch("all", "Every project"),
}

/** The current checkout, unless the flags widen it. */
export const placeOf = ({ project, all }: ValuesOf<typeof placeFlags>): { checkout?: string; project?: string } => {
  if (project !== undefined) return { project: resolve(project) }
  return all ? {} : { checkout: process.cwd() }
}

export const shownState = ({ state, lastOutcome, quarantinedAt }: SessionView): Exclude<Cell, string> =>
  stateCell(quarantinedAt ? "quarantined" : state === "idle" ? (lastOutcome ?? state) : state)

const list = command({
  summary: "List the sessions of this checkout, newest first",
  flags: { ...placeFlags, archived: flag.switch("archived", "List the archived sessions instead"), ...pageFlags },
  run: (flags) =>
    Effect.gen(function* () {
      yield* atMostOne({ "--project": flags.project, "--all": flags.all })
      const reply = yield* query("list", { ...placeOf(flags), archived: flags.archived, ...pageOf(flags) })
      const { sessions, nextCursor } = reply.outcome
      yield* respond("list", reply, () => {
        if (sessions.length === 0)
          return ["No sessions.", flags.all ? "" : nextStep("Look in every project", "sessions list --all")]
        const rows = asTree(
          sessions,
          (row) => row.sessionId,
          (row) => row.parentSessionId,
        ).map(([row, mark]) => [row.sessionId, shownState(row), row.agent, ago(row.updatedAt), mark + row.title])
        return Effect.map(table(["SESSION", "STATE", "AGENT", "UPDATED", "TITLE"], rows), (text) => [
          text,
          morePages(nextCursor),
        ])
      })
    }),
})

const statusAdvice = (status: StatusView): Text => [
  status.state === "needs_input" ? nextStep("See what it needs", `sessions requests list ${status.sessionId}`) : "",
  status.jobCount && status.state === "idle" ? nextStep("End its jobs", `kill ${status.sessionId}`) : "",
  pausedQueue(status.sessionId, {
    state: status.queueState,
    pending: status.pendingFollowUpCount,
    reason: status.queuePauseReason,
  }),
]

const status = command({
  summary: "Show a session's state",
  operands: { sessionId },
  flags: { at: flag.count("at", "As it was at this sequence") },
  run: ({ sessionId, at }) =>
    Effect.flatMap(query("status", { sessionId, at }), (reply) => {
      const { outcome } = reply
      const queue = `${outcome.queueState}, ${plural(outcome.pendingFollowUpCount, "follow-up")}, revision ${outcome.queueRevision}`
      const shown = {
        session: outcome.sessionId,
        state: stateCell(outcome.state),
        "active run": outcome.activeRunId,
        authorization: outcome.authorization,
        queue,
        ...Object.fromEntries(outcome.jobs?.map((job, index) => [`job ${index + 1}`, job]) ?? []),
        revision: outcome.stateRevision,
      }
      return respond("status", reply, () => Effect.map(fields(shown), (text) => [text, statusAdvice(outcome)]))
    }),
})

/** Streams a whole transcript, a page at a time, from the snapshot that the first page pins. */
const readFull = (id: string): Action<void> =>
  Effect.gen(function* () {
    const { isJson, out } = yield* Output
    const record = (value: object): string => recordEnvelope(JSON.stringify(value))
    const { session } = (yield* query("read", { sessionId: id, limit: 1 })).outcome
    yield* out.write(isJson ? record({ record: "session", session }) : [styled("bold", session.title), "\n"])
    for (let cursor: string | undefined; ; ) {
      const { outcome } = yield* query("items", { sessionId: session.sessionId, limit: limits.pageRecords, cursor })
      const { items, highWaterMark } = outcome
      yield* out.write(
        isJson
          ? items.map((item) => record({ record: "item", item })).join("")
          : ["\n", describeItems(items, true), "\n"],
      )
      cursor = outcome.nextCursor
      if (cursor === undefined) return yield* out.write(isJson ? record({ record: "end", highWaterMark }) : "")
    }
  })

const read = command({
  summary: "Show a session with its latest items, or all of them",
  operands: { sessionId },
  flags: {
    full: flag.switch("full", "Stream the whole transcript"),
    limit: flag.limit("Show this many items (20 by default)"),
    maxBytes: pageFlags.maxBytes,
  },
  run: ({ sessionId, full, limit, maxBytes }) =>
    Effect.gen(function* () {
      yield* atMostOne({ "--full": full, "--limit or --max-bytes": limit ?? maxBytes })
      if (full) return yield* whileRead(readFull(sessionId))
      const reply = yield* query("read", { sessionId, limit, maxBytes })
      const { session, workspace, items, error, highWaterMark } = reply.outcome
      const head = {
        session: session.sessionId,
        title: session.title,
        agent: session.agent,
        model: session.model,
        workspace: workspace.path,
        state: shownState(session),
      }
      return yield* respond("read", reply, () =>
        Effect.map(fields(head), (text) => [
          text,
          items.length > 0 ? ["\n\n", describeItems(items, false)] : "",
          error && ["\n\n", styled("red", `${error.code}: `), error.message],
          items.length < highWaterMark
            ? nextStep(`Read all ${highWaterMark} items`, `sessions read ${session.sessionId} --full`)
            : "",
          statusAdvice(reply.outcome.status),
        ]),
      )
    }),
})

const turns = command({
  summary: "List a session's runs, newest first",
  operands: { sessionId },
  flags: pageFlags,
  run: ({ sessionId, ...page }) =>
    Effect.flatMap(query("turns", { sessionId, ...pageOf(page) }), (reply) => {
      const rows = reply.outcome.turns.map(({ runId, status, createdAt, usage }) => [
        runId,
        stateCell(status),
        ago(createdAt),
        String(usage.input_tokens),
        String(usage.output_tokens),
        `${usage.cache_read_tokens}/${usage.cache_write_tokens}`,
        cost(usage),
      ])
      return respond("turns", reply, () =>
        Effect.map(table(["RUN", "STATUS", "STARTED", "INPUT", "OUTPUT", "CACHE R/W", "COST"], rows), (text) => [
          text,
          morePages(reply.outcome.nextCursor),
        ]),
      )
    }),
})

const items = command({
  summary: "Page through a transcript",
  operands: { sessionId },
  flags: {
    after: flag.count("after", "Begin after the item with this number"),
    around: flag.count("around", "Centre the page on the item with this number"),
    runId: flag.text("run", "RUN", "Only this run's items"),
    ...pageFlags,
  },
  run: ({ sessionId, after, around, runId, ...page }) =>
    Effect.flatMap(query("items", { sessionId, after, around, runId, ...pageOf(page) }), (reply) => {
      const { items: shown, nextCursor } = reply.outcome
      return respond("items", reply, () =>
        shown.length === 0 ? "No items." : [describeItems(shown, true), morePages(nextCursor)],
      )
    }),
})

const wait = command({
  summary: "Wait until one of some sessions meets a condition",
  operands: { sessionIds: operand.some("ID") },
  flags: {
    condition: required(flag.choice("condition", "CONDITION", waitConditions, "What to wait for")),
    afterStateRevision: flag.count("after-state-revision", "The revision for state-revision-after"),
    timeoutMs: flag.count("timeout-ms", "Exit 7 after this many milliseconds"),
  },
  run: ({ sessionIds, condition, afterStateRevision, timeoutMs }) =>
    Effect.gen(function* () {
      const reply = yield* query("wait", withTimeLeft({ sessionIds, condition, afterStateRevision }, timeoutMs))
      const { timedOut, matchedSessionIds, states } = reply.outcome
      yield* respond("wait", reply, () => [
        timedOut ? `Timed out waiting for ${condition}.` : `${condition}: ${matchedSessionIds.join(" ")}`,
        states.map(statusAdvice),
      ])
      return timedOut ? exitCodes.timeout : 0
    }),
})

const usageCells = (used: Usage): ReadonlyArray<string> => [
  ...[used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens].map(String),
  cost(used),
]

/** A TZ such as JST-9 gives no name that Intl knows, and then the present offset stands for it. */
const ownTimeZone = (): string => {
  const name: string | undefined = new Intl.DateTimeFormat().resolvedOptions().timeZone
  if (name !== undefined && /^(UTC$|(?!Etc\/Unknown)\w+\/)/.test(name)) return name
  return new Date().toTimeString().replace(/.*GMT([+-]\d\d)(\d\d).*/, "$1:$2")
}

export const usage: Command = command({
  summary: "Sum tokens and cost",
  examples: ["usage --since 7d --by project"],
  flags: {
    session: flag.text("session", "ID", "Only this session"),
    since: flag.duration("since", "Only the last 12h, 7d and so on"),
    by: flag.choice("by", "KEY", usageGroupings, "One row for each"),
  },
  run: ({ session, since, by = "session" }) =>
    Effect.flatMap(
      query("usage", {
        sessionId: session,
        sinceMs: since === undefined ? undefined : Math.max(0, Date.now() - since),
        by,
        timeZone: by === "day" ? ownTimeZone() : undefined,
      }),
      (reply) => {
        const rows = [...reply.outcome.rows, { key: "total", usage: reply.outcome.total }].map((row) => [
          row.key,
          ...usageCells(row.usage),
        ])
        return respond("usage", reply, () =>
          table([by.toUpperCase(), "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"], rows),
        )
      },
    ),
})

export const sessionQueries: Commands = {
  "sessions list": list,
  "sessions status": status,
  "sessions read": read,
  "sessions turns": turns,
  "sessions items": items,
  "sessions wait": wait,
  "sessions watch": watch,
}
