import * as Schema from "effect/Schema"
import {
  AgentDefinition,
  Answers,
  ExportFormat,
  ExportScope,
  HeldReason,
  InputText,
  KeptEnvironment,
  Kind,
  Mode,
  PauseReason,
  Policy,
  RequestDetails,
  RequestKind,
  Resolution,
  ReturnedSteer,
  SessionSetup,
  StopReason,
  Strings,
  Thinking,
  Usage,
  Variables,
} from "./values.ts"

type Fields = Schema.Struct.Fields

interface EventDeclaration<Data extends Fields, Text extends Fields> {
  readonly description: string
  /** The structure, which is kept for ever and is all that decisions see. */
  readonly data: Schema.Struct<Data>
  /** The free text, which is stored apart so that it can be erased. */
  readonly text: Schema.Struct<Text>
}

const event = <Data extends Fields, Text extends Fields = Record<never, never>>(
  description: string,
  data: Data,
  text: Text = {} as Text,
): EventDeclaration<Data, Text> => ({ description, data: Schema.Struct(data), text: Schema.Struct(text) })

const name = Schema.String
const inputId = Schema.String
const requestId = Schema.String

const delegationId = Schema.String
const exportOperationId = Schema.String
const revision = Schema.Number
const failure = [{ code: Schema.String }, { message: Schema.String }] as const

const authority = {
  /** The profiles that wrote the text, and the lowest of their caps. Both are absent for the owner. */
  authors: Schema.optional(Strings),
  cap: Schema.optional(Mode),
}

const input = { inputId, bytes: Schema.Number, ...authority }

const item = { nodeId: Schema.String, createdOrder: Schema.Number, kind: Kind }
const runEnd = { lastOrder: Schema.Number }
const toolText = { tool: Schema.String, text: Schema.String }

export const eventDeclarations = {
  "host.started": event("A host instance took over the log.", {
    hostInstanceId: Schema.String,
    version: Schema.String,
  }),

  "profile.created": event("A profile was made.", {
    name,
    policy: Policy,
    verifier: Schema.String,
    variables: Variables,
  }),
  "profile.updated": event("A profile has a new policy.", { name, policy: Policy }),
  "profile.rotated": event("A profile has a new credential.", { name, verifier: Schema.String }),
  "profile.revoked": event("A profile has ended.", { name }),
  "profile.disabled": event("A profile came back from a backup, and does not work until it is rotated.", { name }),

  "session.created": event(
    "A session was created.",
    { ...SessionSetup.fields, titled: Schema.Boolean, imported: Schema.optional(Schema.Literal(true)) },
    { title: Schema.String, definition: AgentDefinition },
  ),
  "session.renamed": event("The title changed.", {}, { title: Schema.String }),
  "session.archived": event("The session left the default listings.", {}),
  "session.unarchived": event("The session came back to the default listings.", {}),
  "session.thinking_changed": event("The thinking level changed.", { thinking: Thinking }),
  "session.authorization_changed": event("The saved mode was set, or cleared.", { mode: Schema.NullOr(Mode) }),
  "session.environment_changed": event("The kept part of the environment changed.", KeptEnvironment.fields),
  "session.context_saved": event("The agent named its own conversation.", {
    contextId: Schema.String,
    resumable: Schema.Boolean,
  }),
  "session.context_lost": event("The agent's own conversation turned out to be gone.", {}),
  "session.erased": event("The session is gone. Its earlier events stay, and lose their text.", {}),
  "session.purged": event("An erased session's text is in no file of the home any more.", {}),

  "input.accepted": event("An input is durable. The next event says where it went.", { inputId }, InputText.fields),
  "input.queued": event(
    "An input joined the end of the queue.",
    {
      ...input,
      /** The delegation that it tells a parent of. */
      wakeOf: Schema.optional(delegationId),
    },
    InputText.fields,
  ),
  "input.edited": event("A queued input has new text.", input, InputText.fields),
  "input.held": event("A queued input is passed over until it is released.", { inputId, reason: HeldReason }),
  "input.released": event("A held input may run again.", { inputId, adopted: Schema.Boolean }),
  "input.steered": event("An input is on its way into the active run.", { ...input, idempotencyKey: Schema.String }),
  "input.promoted": event("A queued input left the queue to steer the active run.", {
    inputId,
    queuedRunId: Schema.String,
    idempotencyKey: Schema.String,
  }),
  "input.replacing": event("An input starts as soon as the active run has stopped.", input),
  "input.taken": event("The agent has a steer, and has not read it yet.", { inputId }),
  "input.delivered": event(
    "An input reached the agent. A steer becomes an item here, unless the agent handled it without a message.",
    {
      inputId,
      nodeId: Schema.optional(item.nodeId),
      createdOrder: Schema.optional(item.createdOrder),
      kind: Schema.optional(item.kind),
    },
    InputText.fields,
  ),
  "input.returned": event(
    "An unread steer, or a replacement that could not start, went to the front of the queue.",
    { ...input, returnedSteer: Schema.optional(ReturnedSteer) },
    InputText.fields,
  ),
  "input.withdrawn": event("A queued input was taken back.", { inputId }),
  "input.rejected": event("The run ended before its input reached the agent.", { inputId, reason: Schema.String }),
  "input.unconfirmed": event("The host died while handing an input over. It is never sent again.", { inputId }),

  "queue.paused": event("The queue starts no more runs.", { reason: PauseReason }),
  "queue.resumed": event("The queue starts runs again.", {}),
  "queue.reordered": event("The queue has a new order.", { followUpIds: Strings }),

  "run.started": event(
    "A run began, and its input became an item.",
    {
      ...input,
      ...item,
      /** How many of the unread reports go before this input. */
      noteCount: Schema.optional(Schema.Number),
      fromQueue: Schema.optional(Schema.Literal(true)),
      authorization: Schema.optional(Mode),
      maxTimeMs: Schema.optional(Schema.Number),
    },
    InputText.fields,
  ),
  "run.stopping": event("The run was asked to stop.", { reason: StopReason }),
  "run.completed": event("The agent replied.", { ...runEnd, followed: Schema.Boolean }),
  "run.failed": event("The run failed.", { ...runEnd, code: Schema.String }, { message: Schema.String }),
  "run.cancelled": event("The run was cancelled.", { ...runEnd, reason: StopReason }),

  "output.text": event(
    "A piece of a reply, of reasoning or of a summary.",
    { ...item, offset: Schema.Number, continues: Schema.optional(Schema.Literal(true)) },
    { text: Schema.String },
  ),
  "tool.started": event(
    "The agent called a tool.",
    { ...item, toolCallId: Schema.String },
    { ...toolText, arguments: Schema.optional(Schema.String) },
  ),
  "tool.completed": event(
    "A tool returned.",
    { ...item, toolCallId: Schema.String, failed: Schema.Boolean, originalBytes: Schema.optional(Schema.Number) },
    toolText,
  ),
  "usage.updated": event("Tokens and cost since the last such event.", {
    ...Usage.fields,
    totals: Schema.optional(Usage),
  }),

  "item.imported": event(
    "A whole item came from an export or from an agent's own history.",
    {
      ...item,
      /** Its number in the source, from which a later import goes on. */
      position: Schema.Number,
      continues: Schema.optional(Schema.Literal(true)),
      fromSessionId: Schema.optional(Schema.String),
      toolCallId: Schema.optional(Schema.String),
      failed: Schema.optional(Schema.Boolean),
      originalBytes: Schema.optional(Schema.Number),
    },
    { ...InputText.fields, tool: Schema.optional(Schema.String), arguments: Schema.optional(Schema.String) },
  ),
  "report.received": event(
    "Another session left a note, which goes before the next input.",
    { ...item, fromSessionId: Schema.String, bytes: Schema.Number, ...authority },
    InputText.fields,
  ),

  "delegation.created": event(
    "A Worker was given a task.",
    { delegationId, parentSessionId: Schema.String, objectiveAt: Schema.Number, wake: Schema.Boolean, ...authority },
    { deliverables: Schema.optional(Strings), acceptanceCriteria: Schema.optional(Strings) },
  ),
  "delegation.submitted": event(
    "A result is ready for review: this text, or the reply of a run.",
    { delegationId, revision, replyOf: Schema.optional(Schema.String) },
    InputText.fields,
  ),
  "delegation.stalled": event("The Worker's run did not complete.", { delegationId, reason: Schema.String }),
  "delegation.revision_requested": event(
    "A submission went back with feedback.",
    { delegationId, revision, inputId },
    InputText.fields,
  ),
  "delegation.accepted": event("A submission was accepted.", { delegationId, revision }),
  "delegation.reopened": event(
    "An accepted delegation got more feedback.",
    { delegationId, revision, inputId },
    InputText.fields,
  ),
  "delegation.cancelled": event("The delegation was given up.", { delegationId }),

  "worktree.requested": event("The session's worktree is to be made.", { idempotencyKey: Schema.String }),
  "worktree.created": event("The worktree is whole.", {}),
  "worktree.failed": event("The worktree could not be made, and nothing of it is left.", ...failure),
  "merge.requested": event("The worktree, as this git tree, is to be merged.", {
    tree: Schema.String,
    idempotencyKey: Schema.String,
    acceptRevision: Schema.optional(revision),
    /** The hosted agent whose run must allow it first. */
    askSessionId: Schema.optional(Schema.String),
  }),
  "merge.approved": event("The merge was allowed.", {}),
  "merge.completed": event("The changes are in the checkout.", { tree: Schema.String }),
  "merge.failed": event("Nothing was merged.", ...failure),

  "export.requested": event("The session, as of this event, is to be written to a file.", {
    exportOperationId,
    destination: Schema.String,
    format: ExportFormat,
    scope: ExportScope,
    overwrite: Schema.Boolean,
    includeQueueBodies: Schema.Boolean,
    roots: Strings,
  }),
  "export.completed": event("The file is in place.", {
    exportOperationId,
    bytes: Schema.Number,
    sha256: Schema.String,
  }),
  "export.failed": event("The file was not written.", { exportOperationId, ...failure[0] }, failure[1]),
  "export.cancelled": event("The export was stopped.", { exportOperationId }),

  "request.opened": event(
    "The agent waits for a caller.",
    {
      requestId,
      kind: RequestKind,
      questionCount: Schema.optional(Schema.Number),
      /** A hash that equal permissions share. */
      grant: Schema.optional(Schema.String),
      workspaceEdit: Schema.optional(Schema.Boolean),
    },
    { details: RequestDetails },
  ),
  "request.closed": event(
    "A pending request was resolved.",
    { requestId, resolution: Resolution, grant: Schema.optional(Schema.String) },
    { answers: Schema.optional(Answers) },
  ),
  "request.decided": event(
    "A request was resolved without a caller: by the mode, by a standing grant, or because its run is over.",
    { requestId, kind: RequestKind, resolution: Resolution },
    { details: RequestDetails },
  ),
} as const

type Declarations = typeof eventDeclarations
export type EventType = keyof Declarations
export type DataOf<T extends EventType> = Declarations[T]["data"]["Type"]
export type TextOf<T extends EventType> = Declarations[T]["text"]["Type"]

export type NewEvent = {
  [T in EventType]: {
    readonly type: T
    readonly runId?: string | undefined
    readonly data: DataOf<T>
    /** Absent when it was not asked for, is stored with an earlier event, or has been erased. */
    readonly text?: TextOf<T> | undefined
    /** The sequence under which the text is stored, so that no event repeats another's. */
    readonly textAt?: number | undefined
  }
}[EventType]

/** Stands in for a stored event that this version cannot read. It is never appended. */
interface Undecodable {
  readonly type: "undecodable"
  readonly runId?: undefined
  readonly data: Record<never, never>
  readonly text?: undefined
  readonly textAt?: undefined
}

export type Event = (NewEvent | Undecodable) & {
  readonly sequence: number
  readonly timestamp: number
  readonly caller: string
  /** An event belongs to a session, to a profile, or to the host. */
  readonly sessionId?: string | undefined
  readonly profile?: string | undefined
}

export type EventOf<T extends EventType> = Extract<Event, { readonly type: T }>

/** Events that tell what the agent said or did, and leave the session's state as it was. */
export const isAgentOutput = (type: string): boolean =>
  type === "output.text" ||
  type === "tool.started" ||
  type === "tool.completed" ||
  type === "usage.updated" ||
  type === "request.decided"
