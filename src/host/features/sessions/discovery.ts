import { basename } from "node:path"
import * as Effect from "effect/Effect"
import { type Caller, can } from "../../../domain/authority.ts"
import { wholeSessionId } from "../../../domain/ids.ts"
import type { PageRequest } from "../../../domain/operations/declare.ts"
import type { ProcessView } from "../../../domain/operations/views.ts"
import type { Steps } from "../../../domain/steps.ts"
import type { Read } from "../../../eventlog/reader.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import {
  parseUsage,
  type SessionFilter,
  type SessionRow,
  sessions,
  sessionsBefore,
} from "../../../projections/sessions.ts"
import type { Handler } from "../../core/handler.ts"
import { newestFirst, type Page } from "../../core/pages.ts"
import type { Querying } from "../../core/snapshot.ts"
import { fromSnapshot, type Snapshot } from "../../core/snapshot.ts"
import { checkoutOf, projectOf } from "../../os/folders.ts"
import { activityOfRow, parentOfRow, queueView, requestViews, sessionView } from "./views.ts"

const sessionPage = <View>(
  name: string,
  page: PageRequest,
  filter: SessionFilter,
  views: (rows: ReadonlyArray<SessionRow>) => Read<ReadonlyArray<View>>,
): Read<Page<View>> =>
  newestFirst(page, {
    name,
    rowsBefore: (before, limit) => sessionsBefore(filter, before, limit),
    positionOf: ({ sequence }) => sequence,
    views,
  })

/** From inside a worktree that Drover made, it is the checkout that the worktree came from. */
export const listedCheckout = (path: string): Effect.Effect<string, never, SessionStates> =>
  Effect.map(SessionStates, (states) => {
    const checkout = checkoutOf(path)
    const ownerId = wholeSessionId(basename(checkout))
    const setup = ownerId && states.getUnlessQuarantined(ownerId)?.setup
    return setup?.worktree?.path === checkout ? setup.checkoutPath : checkout
  })

export const list: Handler<"list", Querying> = Effect.fnUntraced(function* (input, { scope }) {
  const filter: SessionFilter = {
    scope,
    show: input.archived ? "archived" : "unarchived",
    checkoutPath: input.checkout && (yield* listedCheckout(input.checkout)),
    projectPath: input.project && (yield* projectOf(input.project)),
  }
  const page = sessionPage("list", input, filter, (rows) => Effect.succeed(rows.map(sessionView)))
  return yield* fromSnapshot([sessions], () =>
    Effect.map(page, ({ records, nextCursor }) => ({ sessions: records, nextCursor })),
  )
})

const processView = (row: SessionRow, requests: ProcessView["pending_requests"]): ProcessView => ({
  session_id: row.sessionId,
  parent_session_id: parentOfRow(row),
  run_id: row.latestRunId,
  title: row.title,
  agent: row.agent,
  runner: row.runner,
  model: row.model,
  project: basename(row.projectPath),
  workspace: JSON.parse(row.workspace),
  state: row.active ? activityOfRow(row) : (row.lastOutcome ?? "idle"),
  needs_input: requests.length > 0,
  pending_requests: requests,
  queue: queueView(row.queuePending, row.queueRevision, row.queuePausedFor),
  job_count: row.jobCount ?? undefined,
  resumable: row.resumable === 1,
  archived: row.archived === 1 || undefined,
  undelivered: (row.active === 1 && row.delivered === 0) || undefined,
  usage_total: { kind: "total", ...parseUsage(row.runUsage) },
  session_usage: { kind: "total", ...parseUsage(row.sessionUsage) },
  updated_at: row.updatedAt,
})

const processViews = Effect.fnUntraced(function* (
  rows: ReadonlyArray<SessionRow>,
  snapshot: Snapshot,
  caller: Caller,
): Steps<Read<ReadonlyArray<ProcessView>>> {
  const text = can(caller, "sessions:read") ? snapshot.text : undefined
  const views: Array<ProcessView> = []
  for (const row of rows) {
    // One quarantined session must not take the listing down.
    const session = row.pendingRequests > 0 ? yield* Effect.option(snapshot.session(row.sessionId)) : undefined
    views.push(processView(row, session?._tag === "Some" ? requestViews(session.value, text) : []))
  }
  return views
})

export const ps: Handler<"ps", Querying> = (input, caller) =>
  fromSnapshot([sessions], (snapshot) =>
    sessionPage("ps", input, { scope: caller.scope, show: input.all ? "all" : "live" }, (rows) =>
      processViews(rows, snapshot, caller),
    ).pipe(Effect.map(({ records, nextCursor }) => ({ sessions: records, nextCursor }))),
  )
