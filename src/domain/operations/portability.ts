import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { ExportId, SessionId } from "../id-schemas.ts"
import { codingAgents } from "../runner-names.ts"
import { ExportFormat, ExportScope, RunError, Strings, Workspace } from "../values.ts"
import { effect } from "./control.ts"
import {
  AbsolutePath,
  Count,
  command,
  Flag,
  Id,
  Milliseconds,
  nextCursor,
  page,
  query,
  stream,
  task,
} from "./declare.ts"
import { FollowUpView, Item } from "./views.ts"

export const EXPORT_SCHEMA_VERSION = 1

const ExportedSession = Schema.Struct({
  sessionId: SessionId.pipe(Schema.pattern(/^dr_[0-9a-z]{14}$/)),
  parentSessionId: Schema.optional(SessionId),
  title: Schema.String,
  agent: Schema.String,
  runner: Schema.String,
  model: Schema.optional(Schema.String),
  runtime: Schema.String,
  projectPath: AbsolutePath,
  workspace: Schema.Struct({
    ...Workspace.fields,
    path: AbsolutePath,
    /** It goes on git's command line. */
    baseCommit: Schema.optional(Schema.String.pipe(Schema.pattern(/^[0-9a-f]{40,64}$/))),
  }),
  contextId: about("The agent's own name for the conversation, where it can resume it", Schema.optional(Schema.String)),
  createdAt: about("In milliseconds since 1970", Count),
  itemCount: Count,
  queue: Schema.Array(FollowUpView),
})
export type ExportedSession = typeof ExportedSession.Type

export const Manifest = Schema.Struct({
  schemaVersion: Schema.Literal(EXPORT_SCHEMA_VERSION),
  rootSessionId: SessionId,
  scope: ExportScope,
  sequence: about("The last event that the export covers", Count),
  sessions: about("A parent comes before its Workers", Schema.Array(ExportedSession)),
})
export type Manifest = typeof Manifest.Type

/** The lines of a JSONL export: the manifest, each item, and the end. */
export const ExportLine = Schema.Union(
  Schema.Struct({ record: Schema.Literal("manifest"), manifest: Manifest }),
  Schema.Struct({
    record: Schema.Literal("node"),
    schemaVersion: Schema.Literal(EXPORT_SCHEMA_VERSION),
    sessionId: SessionId,
    ...Item.fields,
  }),
  Schema.Struct({
    record: Schema.Literal("end"),
    nodes: about("How many items came before, by which a cut export shows", Count),
  }),
)
export type ExportLine = typeof ExportLine.Type

export const BundleManifest = Schema.Struct({
  ...Manifest.fields,
  files: Schema.Array(Schema.Struct({ path: Schema.String, bytes: Count, sha256: Schema.String })),
})
export type BundleManifest = typeof BundleManifest.Type

export const bundleFiles = {
  manifest: "manifest.json",
  transcript: "session.jsonl",
  attachments: "attachments/",
} as const

const ExportView = Schema.Struct({
  exportOperationId: ExportId,
  sessionId: SessionId,
  status: Schema.Literal("running", "completed", "failed", "cancelled"),
  format: ExportFormat,
  scope: ExportScope,
  destination: Schema.String,
  createdAt: about("In milliseconds since 1970", Count),
  bytes: Schema.optional(Count),
  sha256: Schema.optional(Schema.String),
  error: Schema.optional(RunError),
  manifest: Schema.optional(Manifest),
})
export type ExportView = typeof ExportView.Type

const exporting = {
  needs: ["sessions:export", "sessions:read"],
  fieldNeeds: { includeQueueBodies: "sessions:queue" },
} as const
const contents = {
  sessionId: Id,
  scope: Schema.optional(ExportScope),
  includeQueueBodies: about("Add the text of queued follow-ups", Flag),
}
const oneExport = {
  sessionId: Id,
  exportOperationId: Id,
  includeQueueBodies: about("Add the text of queued follow-ups", Flag),
}

export const exportCommands = {
  "export-create": command({
    description: "Write an export to a file. It goes on after a restart, and the file appears whole or not at all.",
    ...exporting,
    startsWork: true,
    input: { ...contents, destination: AbsolutePath, format: ExportFormat, overwrite: Flag },
    outcome: { ...effect("export-accepted"), exportOperationId: ExportId },
  }),
  "export-cancel": command({
    description: "Stop an export that is still running.",
    needs: exporting.needs,
    input: { sessionId: Id, exportOperationId: Id },
    outcome: { ...effect("export-cancelled"), exportOperationId: ExportId },
  }),
}

const Skipped = Schema.Struct({ file: Schema.String, line: Schema.optional(Count), reason: Schema.String })
export type Skipped = typeof Skipped.Type

const ImportTally = Schema.Struct({
  sessionsAdded: Count,
  sessionsExtended: Count,
  sessionsUnchanged: Count,
  itemsAdded: Count,
  skippedCount: Count,
})
export type ImportTally = typeof ImportTally.Type

const Amounts = Schema.Struct({
  sessions: Count,
  worktrees: Count,
  containers: Count,
  sandboxes: Count,
  bytes: Count,
  sessionIds: Schema.Array(SessionId),
  discardedIds: about(
    "With `worktrees`, the sessions whose worktrees are discarded",
    Schema.optional(Schema.Array(SessionId)),
  ),
})
export type Amounts = typeof Amounts.Type

export const portabilityOperations = {
  export: stream({
    description:
      "Stream a snapshot of a session, or of its tree: as the lines of a JSONL export, or as pieces of Markdown.",
    ...exporting,
    input: { ...contents, format: Schema.Literal("markdown", "jsonl") },
    outcome: Schema.Union(ExportLine, Schema.Struct({ markdown: Schema.String })),
  }),
  "export-list": query({
    description: "List a session's exports, newest first.",
    ...exporting,
    input: { sessionId: Id, includeQueueBodies: about("Add the text of queued follow-ups", Flag), ...page },
    outcome: { exports: Schema.Array(ExportView), nextCursor },
  }),
  "export-status": query({
    description: "Show how an export stands.",
    ...exporting,
    input: oneExport,
    outcome: ExportView.fields,
  }),
  "export-read": query({
    description: "Show an export with its manifest.",
    ...exporting,
    input: oneExport,
    outcome: ExportView.fields,
  }),
  "export-wait": query({
    description: "Wait until an export has ended.",
    ...exporting,
    input: { ...oneExport, timeoutMs: Schema.optional(Milliseconds) },
    outcome: { ...ExportView.fields, timedOut: Schema.Boolean },
  }),
  import: stream({
    description: "Add Drover's own exports, or an agent's history. Only what is new is added.",
    needs: "owner",
    input: {
      from: about(
        "The agent whose history to read. Without it, the paths are Drover's own exports.",
        Schema.optional(Schema.Literal(...codingAgents)),
      ),
      paths: Schema.Array(AbsolutePath),
      variables: about(
        "The caller's variables, which say where the agent keeps its history",
        Schema.optional(Schema.Record({ key: Schema.String, value: Schema.String })),
      ),
    },
    outcome: Schema.Union(
      Schema.Struct({ kind: Schema.Literal("progress"), ...ImportTally.fields }),
      Schema.Struct({
        kind: Schema.Literal("result"),
        ...ImportTally.fields,
        sessionIds: Schema.Array(SessionId),
        skipped: Schema.Array(Skipped),
        replayed: Schema.Boolean,
      }),
    ),
  }),
  clean: task({
    description: "Show what could be erased, or with apply erase it.",
    needs: "owner",
    input: {
      olderThanMs: Schema.optional(Count),
      includeSessions: Flag,
      sessionId: Schema.optional(Id),
      worktrees: about("Discard the worktrees that are merged, and erase nothing", Flag),
      apply: about("Erase, rather than only show", Flag),
    },
    outcome: {
      mode: Schema.Literal("preview", "apply"),
      eligible: Amounts,
      protected: about(
        "What is kept, and why",
        Schema.Array(Schema.Struct({ id: Schema.String, reason: Schema.String })),
      ),
      unmergedIds: about(
        "Those whose discarded worktree has unmerged changes, which go with them",
        Schema.optional(Strings),
      ),
      removed: Schema.optional(Amounts),
      copies: about("Copies of the text that stay: outside the home, or in other sessions", Strings),
      titles: about(
        "By id, for the sessions that are named above. A replay has none, and an empty `protected`.",
        Schema.Record({ key: Schema.String, value: Schema.String }),
      ),
      replayed: Flag,
    },
  }),
}
