import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { mergeFindings } from "../events/workspaces.ts"
import { DelegationId, RunId, SessionId } from "../id-schemas.ts"
import { DelegationStateName, Strings } from "../values.ts"
import { workerWorkspaceModes } from "../vocabulary.ts"
import { accepted, effect, environment, Message, runSettings, setup } from "./control.ts"
import { Count, command, Flag, Id, nextCursor, page, query, task } from "./declare.ts"

const sessionId = Id
const delegationId = Id
const { directory: _, ...workerSetup } = setup

const Briefs = Schema.optional(Schema.Array(Schema.String.pipe(Schema.maxLength(4096))).pipe(Schema.maxItems(64)))

const delegationUpdated = {
  ...effect("delegation-updated"),
  delegationId: DelegationId,
  state: DelegationStateName,
  latestSubmissionRevision: about("The number of the latest submission, or 0 before the first", Count),
}

const withFeedback = { ...delegationUpdated, ...accepted }

export const workerCommands = {
  spawn: command({
    description: "Start a Worker on a task of its own. Its reply is submitted for review.",
    needs: ["sessions:spawn"],
    startsWork: true,
    input: {
      sessionId: about("The parent", sessionId),
      expectedRunId: about("Refuse unless this is the session's active run", Schema.optional(Id)),
      message: Message,
      ...workerSetup,
      ...runSettings,
      workspace: Schema.optional(Schema.Literal(...workerWorkspaceModes)),
      deliverables: Briefs,
      acceptanceCriteria: Briefs,
      wake: about("Give the parent a turn when the Worker submits or stalls", Flag),
    },
    outcome: {
      ...effect("spawned-worker"),
      ...accepted,
      parentSessionId: SessionId,
      delegationId: DelegationId,
      workingPath: about("The folder that the Worker works in", Schema.String),
    },
  }),
  "interrupt-descendants": command({
    description: "Cancel the active runs of a session's Workers, and of theirs.",
    needs: ["sessions:interrupt"],
    input: { sessionId, expectedRunId: about("Refuse unless this is the session's active run", Schema.optional(Id)) },
    outcome: { ...effect("interruption-requested"), interruptedRunIds: Schema.Array(RunId) },
  }),
  report: command({
    description: "Leave a note for the parent, or for another session, without starting a run.",
    needs: ["sessions:report"],
    input: {
      sessionId,
      targetId: about("The session that gets the note, by default the parent", Schema.optional(Id)),
      message: Message,
    },
    outcome: { ...effect("report-delivered"), targetSessionId: SessionId },
  }),
  merge: command({
    description: "Bring all of a worktree's changes into the checkout that it came from, or none.",
    needs: ["delegations:review"],
    startsWork: true,
    input: { sessionId },
    outcome: { ...effect("merged"), into: Schema.String, mergedFiles: Count, ...mergeFindings },
  }),
  discard: command({
    description: "Remove a session's worktree, and keep its commits and changes. Its next run gets the worktree back.",
    needs: ["sessions:files"],
    startsWork: true,
    input: { sessionId, force: about("Also delete ignored files, and work in nested repositories", Flag) },
    outcome: effect("worktree-discarded"),
  }),
  "delegations-submit": command({
    description: "Submit a Worker's result for review.",
    needs: ["delegations:contribute"],
    input: { delegationId, message: Message },
    outcome: delegationUpdated,
  }),
  "delegations-accept": command({
    description: "Accept the latest submission. With merge, only if the Worker's worktree merges.",
    needs: ["delegations:review"],
    input: {
      delegationId,
      revision: about(
        "The `latestSubmissionRevision` that was reviewed. It is refused if there is a newer one.",
        Count,
      ),
      merge: Flag,
    },
    outcome: { ...delegationUpdated, mergedFiles: Schema.optional(Count), ...mergeFindings },
  }),
  "delegations-request-revision": command({
    description: "Send the latest submission back with feedback.",
    needs: ["delegations:review"],
    startsWork: true,
    input: {
      delegationId,
      revision: about(
        "The `latestSubmissionRevision` that was reviewed. It is refused if there is a newer one.",
        Count,
      ),
      message: Message,
      environment,
    },
    outcome: withFeedback,
  }),
  "delegations-reopen": command({
    description: "Reopen an accepted delegation with feedback.",
    needs: ["delegations:review"],
    startsWork: true,
    input: { delegationId, message: Message, environment },
    outcome: withFeedback,
  }),
  "delegations-cancel": command({
    description: "Give a delegation up, and cancel its Worker's run.",
    needs: ["delegations:review"],
    input: { delegationId },
    outcome: delegationUpdated,
  }),
}

const DelegationView = Schema.Struct({
  delegationId: DelegationId,
  parentSessionId: SessionId,
  workerSessionId: SessionId,
  state: DelegationStateName,
  objective: about("The start of the Worker's first input", Schema.String),
  latestSubmissionRevision: about("The number of the latest submission, or 0 before the first", Count),
})
export type DelegationView = typeof DelegationView.Type

const HistoryEntry = Schema.Struct({
  sequence: Count,
  timestampMs: about("In milliseconds since 1970", Count),
  type: Schema.String,
  caller: Schema.String,
  state: DelegationStateName,
  revision: Schema.optional(Count),
  text: about("The objective, a submission or feedback", Schema.optional(Schema.String)),
  deliverables: Schema.optional(Strings),
  acceptanceCriteria: Schema.optional(Strings),
})
export type HistoryEntry = typeof HistoryEntry.Type

const ChangedFile = Schema.Struct({
  path: Schema.String,
  added: about(
    "Lines. Both counts are null for a binary file, for one that was too large to keep, and for a nested repository, whose path ends in a slash.",
    Schema.NullOr(Count),
  ),
  removed: Schema.NullOr(Count),
})
export type ChangedFile = typeof ChangedFile.Type

export const workerQueries = {
  "delegations-list": query({
    description: "List delegations, newest first.",
    needs: ["delegations:read"],
    input: {
      parentId: Schema.optional(Id),
      workerId: Schema.optional(Id),
      state: Schema.optional(DelegationStateName),
      ...page,
    },
    outcome: { delegations: Schema.Array(DelegationView), nextCursor },
  }),
  "delegations-read": query({
    description: "Page through a delegation's history, with its submissions and feedback.",
    needs: ["delegations:read"],
    input: { delegationId, ...page },
    outcome: {
      delegation: DelegationView,
      hasWorktree: Schema.Boolean,
      history: Schema.Array(HistoryEntry),
      nextCursor,
    },
  }),
  diff: task({
    description: "Show a session's changes to its checkout, committed or not.",
    needs: ["sessions:read"],
    input: { sessionId, stat: about("List the files, and leave out the patch", Flag) },
    outcome: {
      sessionId: SessionId,
      baseCommit: about(
        "For a worktree, the newest commit in it that is not the session's own",
        Schema.NullOr(Schema.String),
      ),
      includesEarlierChanges: about(
        "The session has no checkpoint from its start, so what was dirty then is shown too",
        Flag,
      ),
      files: Schema.Array(ChangedFile),
      patch: Schema.optional(Schema.String),
      patchBase64: about(
        "In place of `patch` where a changed file is text but not UTF-8",
        Schema.optional(Schema.String),
      ),
    },
  }),
  whoami: task({
    description: "Show who the caller is, and what it may do.",
    needs: [],
    input: {},
    outcome: {
      caller: Schema.String,
      capabilities: Strings,
      sessionId: Schema.optional(SessionId),
      delegationId: Schema.optional(DelegationId),
    },
  }),
}
