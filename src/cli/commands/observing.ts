import * as Effect from "effect/Effect"
import { jsonLine } from "../../domain/json-line.ts"
import { limits } from "../../domain/limits.ts"
import type { InputOf } from "../../domain/operations/index.ts"
import type { ProcessView, WaitSnapshot } from "../../domain/operations/views.ts"
import { exitCodeOfWaitState } from "../../domain/vocabulary.ts"
import { query, withTimeLeft } from "../client/client.ts"
import { watchLog } from "../client/watching.ts"
import { Output, print, styled, type Text, whileRead } from "../output/output.ts"
import { ago, cost, nextStep, pausedQueue, plural, stateCell } from "../output/phrases.ts"
import { table } from "../output/table.ts"
import { asTree } from "../output/tree.ts"
import { type Action, type Commands, command } from "../parsing/command.ts"
import { flag, operand } from "../parsing/flags.ts"
import { printSnapshotJson, writeReply } from "./final-reply.ts"
import { explainSnapshot, followRun } from "./follow.ts"
import { EXIT_INTERRUPTED, trapInterrupt } from "./interrupts.ts"

// The short verbs that only look.

const printSnapshot = (snapshot: WaitSnapshot): Action<void> =>
  Effect.gen(function* () {
    const { isJson, out } = yield* Output
    if (isJson) return yield* printSnapshotJson(snapshot)
    const { state, session_id, run_id, sequence, final } = snapshot
    yield* out.write([
      stateCell(state),
      styled("dim", `  session ${session_id}, run ${run_id ?? "-"}, sequence ${sequence}`),
    ])
    if (final !== null && state !== "idle") yield* Effect.zipRight(out.write("\n"), writeReply(snapshot))
    yield* print(explainSnapshot(snapshot))
  })

const wait = command({
  summary: "Wait until a run ends or needs input",
  details:
    "It exits 0 if the run completed, 1 if it failed, 2 if it needs input, 124 on a timeout and 130 if it was cancelled.",
  examples: ["wait dr_4f --timeout 120 --json", "wait dr_4f dr_7a --all"],
  isShortVerb: true,
  followsRuns: true,
  operands: { ids: operand.some("ID") },
  flags: {
    exactRun: flag.switch("run", "Take the id as a run's, and wait for that run alone"),
    after: flag.count("after", "Look only past this sequence"),
    timeout: flag.seconds("timeout", "Give up after this long"),
    all: flag.switch("all", "Wait for each of the ids, not just the first"),
  },
  run: ({ ids, exactRun, after, all, timeout }) =>
    Effect.gen(function* () {
      const input: InputOf<"wait-boundary"> = { ids, exactRun, after, all }
      const waiting = query("wait-boundary", withTimeLeft(input, timeout))
      const reply = yield* Effect.raceFirst(waiting, Effect.as(yield* trapInterrupt, undefined))
      const { snapshots } = (reply ?? (yield* query("wait-boundary", { ...input, peek: true }))).outcome
      for (const snapshot of snapshots) yield* printSnapshot(reply ? snapshot : { ...snapshot, interrupted: true })
      return reply ? Math.max(...snapshots.map(({ state }) => exitCodeOfWaitState[state] ?? 1)) : EXIT_INTERRUPTED
    }),
})

const attach = command({
  summary: "Replay a session's latest run and follow it to its end",
  details: "It only looks: Ctrl-C leaves the run going. Without an id it takes the latest session.",
  isShortVerb: true,
  operands: { id: operand.optional("ID") },
  flags: { final: flag.switch("final", "Print only the last reply") },
  run: ({ id, final }) =>
    Effect.flatMap(query("locate", { id }), ({ outcome }) => followRun({ ...outcome, final, role: "observer" })),
})

const urgency = ({ needs_input, state }: ProcessView): number =>
  needs_input ? 2 : Number(state === "running" || state === "starting")

const loadProcesses = (all: boolean): Action<{ rows: ReadonlyArray<ProcessView>; sequence: number }> =>
  Effect.gen(function* () {
    let { outcome } = yield* query("ps", { all, limit: limits.pageRecords })
    const rows = [...outcome.sessions]
    const { sequence } = outcome.cursor
    while (outcome.nextCursor !== undefined) {
      ;({ outcome } = yield* query("ps", { all, limit: limits.pageRecords, cursor: outcome.nextCursor }))
      rows.push(...outcome.sessions)
    }
    return { rows: rows.sort((a, b) => urgency(b) - urgency(a) || b.updated_at - a.updated_at), sequence }
  })

const describeProcesses = (rows: ReadonlyArray<ProcessView>): Effect.Effect<Text, never, Output> => {
  if (rows.length === 0) return Effect.succeed(["No sessions.", nextStep("Start one", "run AGENT TASK")])
  const cells = asTree(
    rows,
    (row) => row.session_id,
    (row) => row.parent_session_id,
  ).map(([row, mark]) => [
    row.session_id,
    row.job_count
      ? { ...stateCell(row.state), text: `${row.state}, ${plural(row.job_count, "job")}` }
      : stateCell(row.state),
    row.agent,
    String(row.queue.pending || "-"),
    cost(row.session_usage),
    ago(row.updated_at),
    mark + row.title,
  ])
  const advice = rows.map(({ session_id, needs_input, queue }) => [
    needs_input ? nextStep("See what it needs", `wait ${session_id}`) : "",
    pausedQueue(session_id, queue),
  ])
  return Effect.map(table(["SESSION", "STATE", "AGENT", "QUEUE", "COST", "UPDATED", "TITLE"], cells), (text) => [
    text,
    advice,
  ])
}

const showProcesses = (rows: ReadonlyArray<ProcessView>): Action<void> =>
  Effect.flatMap(Output, ({ isJson, out }) =>
    isJson
      ? out.write(rows.map((row) => `${jsonLine(row)}\n`).join(""))
      : Effect.flatMap(describeProcesses(rows), (text) => out.write([text, "\n"])),
  )

const REDRAW_GAP_MS = 100
const CLOCK_REDRAW_MS = 5000
const CLEAR_SCREEN = "\x1b[H\x1b[2J"
const ROWS_KEPT_FREE = 6

/** The event types that can change a row of `ps`. */
const rowEvents = [
  ...["created", "renamed", "archived", "unarchived", "erased", "context_saved"].map((verb) => `session.${verb}`),
  ...["queued", "delivered", "returned", "withdrawn", "promoted", "edited"].map((verb) => `input.${verb}`),
  ...["started", "completed", "failed", "cancelled"].map((verb) => `run.${verb}`),
  ...["jobs.running", "jobs.ended"],
  ...["request.opened", "request.closed", "queue.paused", "queue.resumed", "queue.reordered", "usage.updated"],
]

/** Redraws when the log moves. With `--json` it prints the rows that changed. */
const watchProcesses = (all: boolean): Action<never> =>
  Effect.gen(function* () {
    const { isJson, out } = yield* Output
    const isScreen = !isJson && out.isTerminal()
    const stale = yield* Effect.makeLatch()
    let loaded = yield* loadProcesses(all)
    let shown = new Set<string>()
    const watching = watchLog({ afterSequence: loaded.sequence, types: rowEvents }, (records) =>
      records.some(({ record }) => record.kind !== "cursor") ? stale.open : Effect.void,
    )
    const redraw = Effect.gen(function* () {
      const { rows } = loaded
      if (isScreen) yield* out.raw(CLEAR_SCREEN)
      const changed = isJson ? rows.filter((row) => !shown.has(JSON.stringify(row))) : rows
      yield* showProcesses(isScreen ? changed.slice(0, Math.max(1, process.stdout.rows - ROWS_KEPT_FREE)) : changed)
      shown = new Set(rows.map((row) => JSON.stringify(row)))
      yield* Effect.sleep(REDRAW_GAP_MS)
      yield* isScreen ? Effect.timeoutOption(stale.await, CLOCK_REDRAW_MS) : stale.await
      yield* stale.close
      loaded = yield* loadProcesses(all)
    })
    return yield* Effect.raceFirst(Effect.forever(redraw), Effect.forever(watching))
  })

const ps = command({
  summary: "List active and resumable sessions, those that need input first",
  isShortVerb: true,
  flags: {
    all: flag.switch("all", "Add archived sessions and those that cannot be resumed"),
    watch: flag.switch("watch", "Keep the table up to date"),
  },
  run: ({ all, watch }) =>
    watch ? whileRead(watchProcesses(all)) : Effect.flatMap(loadProcesses(all), ({ rows }) => showProcesses(rows)),
})

export const observingCommands: Commands = { wait, attach, ps }
