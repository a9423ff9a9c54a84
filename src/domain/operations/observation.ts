import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { RequestId, RunId, SessionId } from "../id-schemas.ts"
import { limits } from "../limits.ts"
import { Cursor, PauseReason, RequestDetails, RequestKind, RunError, Strings, Workspace } from "../values.ts"
import { usageGroupings, waitConditions } from "../vocabulary.ts"
import { AbsolutePath, Count, Flag, Id, Milliseconds, nextCursor, page, query, stream } from "./declare.ts"
import {
  FollowUpView,
  Item,
  ProcessView,
  SessionDetail,
  SessionView,
  StatusView,
  Turn,
  UsageView,
  undelivered,
  WaitSnapshot,
  WatchRecord,
} from "./views.ts"

const sessionId = Id
const Ids = Schema.Array(Id).pipe(Schema.minItems(1), Schema.maxItems(limits.sessionsPerWait))
const timeoutMs = Schema.optional(Milliseconds)

export const observationOperations = {
  list: query({
    description: "List sessions, newest first: those of one checkout, of one repository, or all.",
    needs: ["sessions:discover"],
    input: {
      checkout: about("Only sessions that were started from this checkout", Schema.optional(AbsolutePath)),
      project: about("Only sessions of this repository, in any of its checkouts", Schema.optional(AbsolutePath)),
      archived: Flag,
      ...page,
    },
    outcome: { sessions: Schema.Array(SessionView), nextCursor },
  }),
  ps: query({
    description: "List active and resumable sessions, newest first, with their requests, queues and usage.",
    needs: ["sessions:discover"],
    stable: true,
    input: { all: Flag, ...page },
    outcome: { sessions: Schema.Array(ProcessView), nextCursor },
  }),
  status: query({
    description: "Show a session's state, now or as of a past event.",
    needs: ["sessions:read"],
    input: { sessionId, at: about("The sequence of the event as of which to answer", Schema.optional(Count)) },
    outcome: { ...StatusView.fields, jobs: about("The commands of those jobs", Schema.optional(Strings)) },
  }),
  read: query({
    description: "Show a session with its latest items.",
    needs: ["sessions:read"],
    input: { sessionId, limit: page.limit, maxBytes: page.maxBytes },
    outcome: {
      session: SessionDetail,
      workspace: Workspace,
      status: StatusView,
      undelivered,
      error: Schema.optional(RunError),
      items: Schema.Array(Item),
      highWaterMark: about("The `createdOrder` of the transcript's last item", Count),
    },
  }),
  turns: query({
    description: "List a session's runs, newest first.",
    needs: ["sessions:read"],
    input: { sessionId, ...page },
    outcome: { turns: Schema.Array(Turn), nextCursor },
  }),
  items: query({
    description: "Page through a transcript. The cursor pins a snapshot.",
    needs: ["sessions:read"],
    input: {
      sessionId,
      after: about("Begin after the item with this `createdOrder`", Schema.optional(Count)),
      around: about("Centre the page on the item with this `createdOrder`", Schema.optional(Count)),
      runId: Schema.optional(Id),
      ...page,
    },
    outcome: {
      items: Schema.Array(Item),
      highWaterMark: about("The `createdOrder` of the transcript's last item", Count),
      nextCursor,
    },
  }),
  "queue-list": query({
    description: "List a session's queued follow-ups.",
    needs: ["sessions:read"],
    fieldNeeds: { includeBodies: "sessions:queue" },
    input: { sessionId, includeBodies: about("Add each follow-up's text and attachments", Flag) },
    outcome: {
      sessionId: SessionId,
      queueState: StatusView.fields.queueState,
      queuePauseReason: Schema.optional(PauseReason),
      queueRevision: Count,
      items: Schema.Array(FollowUpView),
    },
  }),
  "requests-list": query({
    description: "List a session's pending requests.",
    needs: ["sessions:read"],
    input: { sessionId },
    outcome: {
      sessionId: SessionId,
      requests: Schema.Array(
        Schema.Struct({
          requestId: RequestId,
          runId: RunId,
          kind: RequestKind,
          details: Schema.optional(RequestDetails),
        }),
      ),
    },
  }),
  usage: query({
    description: "Sum tokens and cost.",
    needs: ["sessions:read"],
    input: {
      sessionId: Schema.optional(Id),
      sinceMs: about("Only from this time on, in milliseconds since 1970", Schema.optional(Count)),
      by: Schema.optional(Schema.Literal(...usageGroupings)),
      timeZone: about(
        'Whose days `by: "day"` means: a name such as Asia/Tokyo, or an offset such as +05:30. UTC by default.',
        Schema.optional(Schema.String),
      ),
    },
    outcome: { rows: Schema.Array(Schema.Struct({ key: Schema.String, usage: UsageView })), total: UsageView },
  }),
  locate: query({
    description: "Find a run, the latest run of a session, or the latest run of all, and the cursor before it.",
    needs: ["sessions:read"],
    stable: true,
    input: { id: Schema.optional(Id) },
    outcome: { sessionId: SessionId, runId: RunId, afterSequence: Count },
  }),
  "wait-boundary": query({
    description: "Wait until a run ends or needs input.",
    needs: ["sessions:read"],
    stable: true,
    input: {
      ids: about("Sessions or runs", Ids),
      exactRun: about("Takes each id as a run's, and gives that run's end wherever `after` is", Flag),
      after: about("Only a boundary past this sequence counts", Schema.optional(Count)),
      all: about("Wait for each of them, rather than for the first", Flag),
      untilEnd: about("Only the end of a run counts as a boundary", Flag),
      peek: about("Answers at once with the state as it is, where `timeoutMs: 0` would say `timeout`", Flag),
      timeoutMs,
    },
    outcome: { snapshots: Schema.Array(WaitSnapshot) },
  }),
  wait: query({
    description: "Wait until one of some sessions meets a condition.",
    needs: ["sessions:read"],
    input: {
      sessionIds: Ids,
      condition: Schema.Literal(...waitConditions),
      afterStateRevision: about(
        "For the condition `state-revision-after`: the `stateRevision` to get past",
        Schema.optional(Count),
      ),
      timeoutMs,
    },
    outcome: { timedOut: Schema.Boolean, matchedSessionIds: Schema.Array(SessionId), states: Schema.Array(StatusView) },
  }),
  watch: stream({
    description: "Replay the log after a cursor, then follow it.",
    needs: { oneOf: ["sessions:discover", "sessions:read"] },
    fieldNeeds: { deltas: "sessions:read" },
    stable: true,
    input: {
      sessionIds: Schema.optional(Ids),
      after: about(
        "Go on after this cursor. Without it or `afterSequence`, the watch begins at the end of the log.",
        Schema.optional(Cursor),
      ),
      afterSequence: about(
        "A position in this home's log, as a receipt gives it. 0 replays everything.",
        Schema.optional(Count),
      ),
      types: Schema.optional(Strings),
      pastErasures: about(
        "Shows what remains of erased sessions, where a cursor from before their erasure would otherwise expire",
        Flag,
      ),
      deltas: about("Add text as it streams, before it is stored. Deltas may be dropped.", Flag),
      follow: about("With false, the stream ends at the end of the log", Flag),
    },
    outcome: WatchRecord,
  }),
}
