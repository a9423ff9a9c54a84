import * as Effect from "effect/Effect"
import { delegationIdOf, stateAfter } from "../../../domain/delegation.ts"
import type { Event } from "../../../domain/events/index.ts"
import { limits } from "../../../domain/limits.ts"
import type { DelegationView, HistoryEntry } from "../../../domain/operations/workers.ts"
import type { Session } from "../../../domain/session.ts"
import { decodeEvent } from "../../../eventlog/codec.ts"
import type { Read } from "../../../eventlog/reader.ts"
import { prepareReplay, REPLAY_PAGE_EVENTS } from "../../../eventlog/replay.ts"
import { type DelegationRow, delegations, delegationsBefore } from "../../../projections/delegations.ts"
import { runRow, runs } from "../../../projections/runs.ts"
import { sessions } from "../../../projections/sessions.ts"
import { transcript } from "../../../projections/transcript.ts"
import type { Handler } from "../../core/handler.ts"
import { DEFAULT_PAGE_RECORDS, decodeCursor, encodeCursor, fitPage, newestFirst } from "../../core/pages.ts"
import { resolveSession, resolveWorker } from "../../core/resolve.ts"
import type { Querying } from "../../core/snapshot.ts"
import { fromSnapshot, type Snapshot } from "../../core/snapshot.ts"
import { finalReply } from "./boundaries.ts"

const viewOf = ({ sessionId, parentSessionId, state, objective, revision }: DelegationRow): DelegationView => ({
  delegationId: delegationIdOf(sessionId),
  parentSessionId,
  workerSessionId: sessionId,
  state,
  objective: objective ?? "",
  latestSubmissionRevision: revision,
})

export const delegationsList: Handler<"delegations-list", Querying> = Effect.fnUntraced(function* (input, caller) {
  const parentSessionId = input.parentId === undefined ? undefined : (yield* resolveSession(caller, input.parentId)).id
  const sessionId = input.workerId === undefined ? undefined : (yield* resolveSession(caller, input.workerId)).id
  const page = newestFirst(input, {
    name: "delegations",
    rowsBefore: (before, limit) =>
      delegationsBefore({ scope: caller.scope, parentSessionId, sessionId, state: input.state }, before, limit),
    positionOf: ({ sequence }) => sequence,
    views: (rows) => Effect.succeed(rows.map(viewOf)),
  })
  return yield* fromSnapshot([delegations, sessions], () =>
    Effect.map(page, ({ records, nextCursor }) => ({ delegations: records, nextCursor })),
  )
})

/** A reply that became a submission stays in the transcript, and is read from there. */
const textOf = (worker: Session, event: Event, { text }: Snapshot): Read<Partial<HistoryEntry>> => {
  if (event.type === "delegation.created") {
    return Effect.succeed({
      text: text<"input.accepted">(event.data.objectiveAt)?.text,
      ...text<"delegation.created">(event.sequence),
    })
  }
  if (event.type !== "delegation.submitted" || event.data.replyOf === undefined) {
    return Effect.succeed({ text: event.textAt === undefined ? undefined : text<"input.accepted">(event.textAt)?.text })
  }
  return Effect.flatMap(runRow(event.data.replyOf), (run) =>
    Effect.map(finalReply(worker, run, event.sequence), ({ final, final_cursor }) => {
      const rest =
        final_cursor && `\n[cut; the rest is in: drover sessions items ${worker.id} --cursor ${final_cursor}]`
      return { text: [final, rest].join("") }
    }),
  )
}

export const delegationsRead: Handler<"delegations-read", Querying> = (input, caller) =>
  Effect.flatMap(resolveWorker(caller, input.delegationId), (worker) =>
    fromSnapshot([delegations, sessions, runs, transcript], (snapshot) =>
      Effect.gen(function* () {
        const listing = `delegation:${worker.id}`
        const [after = 0, through = snapshot.head] = yield* decodeCursor(listing, input.cursor)
        const replay = yield* prepareReplay({ sessionIds: [worker.id], types: Object.keys(stateAfter) })
        const rows = replay(after, through)
        const entries: Array<HistoryEntry> = []
        let characters = 0
        for (const row of rows.slice(0, input.limit ?? DEFAULT_PAGE_RECORDS)) {
          if (characters > (input.maxBytes ?? limits.pageBytes)) break
          const event = decodeEvent(row)
          const { sequence, timestamp: timestampMs, type, caller: by, data } = event
          const revision = "revision" in data ? data.revision : undefined
          entries.push({
            sequence,
            timestampMs,
            type,
            caller: by,
            state: stateAfter[row.type] ?? "working",
            revision,
            ...(yield* textOf(worker, event, snapshot)),
          })
          characters += entries.at(-1)?.text?.length ?? 0
        }
        const history = yield* fitPage(entries, input)
        const hasMore = history.length < rows.length || rows.length === REPLAY_PAGE_EVENTS
        const [row] = yield* delegationsBefore(
          { scope: caller.scope, sessionId: worker.id },
          Number.MAX_SAFE_INTEGER,
          1,
        )
        return {
          delegation: viewOf(row as DelegationRow),
          hasWorktree: worker.setup.worktree !== undefined,
          history,
          nextCursor: hasMore ? encodeCursor(listing, history.at(-1)?.sequence ?? after, through) : undefined,
          cursor: snapshot.cursorAt(through),
        }
      }),
    ),
  )
