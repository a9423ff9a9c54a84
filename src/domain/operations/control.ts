import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { InputId, RequestId, RunId, SessionId } from "../id-schemas.ts"
import { limits } from "../limits.ts"
import { Answers, Mode, Runtime, Thinking, Umask, Variables } from "../values.ts"
import { workspaceModes } from "../vocabulary.ts"
import { AbsolutePath, Count, command, Flag, Id, Milliseconds } from "./declare.ts"

const sessionId = Id

export const Message = Schema.Struct({ text: Schema.String, attachments: Schema.optional(Schema.Array(AbsolutePath)) })
export type Message = typeof Message.Type

/** `overrides` win over the connection's variables, and those over `inherited`. */
export const CallerEnvironment = Schema.Struct({
  inherited: about("The caller's own variables", Variables),
  connection: about(
    "An env file, by its name in config.json. Its variables win over `inherited`.",
    Schema.optional(Schema.String),
  ),
  overrides: about("These win over the connection's variables", Schema.optional(Variables)),
  umask: about("The agent's umask. By default it is the request's `Drover-Umask`.", Schema.optional(Umask)),
  allowHostDocker: about(
    "Consent to a definition that gives its container this machine's Docker",
    Schema.optional(Schema.Boolean),
  ),
})
export type CallerEnvironment = typeof CallerEnvironment.Type

export const environment = Schema.optional(CallerEnvironment)
const newInput = { sessionId, message: Message, environment }

const Title = Schema.String.pipe(
  Schema.pattern(/\S/, { message: () => "a title cannot be blank" }),
  Schema.maxLength(limits.titleCharacters, {
    message: () => `a title has at most ${limits.titleCharacters} characters`,
  }),
)

const Name = Schema.NonEmptyString.pipe(Schema.maxLength(limits.nameCharacters))

export const setup = {
  directory: AbsolutePath,
  title: Schema.optional(Title),
  agent: Schema.optional(Schema.NonEmptyString),
  model: Schema.optional(Name),
  thinking: Schema.optional(Thinking),
  runtime: Schema.optional(Runtime),
  workspace: Schema.optional(Schema.Literal(...workspaceModes)),
  baseRef: about("The git ref that a new worktree starts from", Schema.optional(Schema.NonEmptyString)),
  bindings: about(
    "Further folders that the agent may use",
    Schema.optional(
      Schema.Array(Schema.Struct({ name: Name, path: AbsolutePath })).pipe(Schema.maxItems(limits.bindings)),
    ),
  ),
  environment,
}

export const runSettings = {
  thinking: Schema.optional(Thinking),
  authorization: Schema.optional(Mode),
  maxTimeMs: about("The run is cancelled after this long", Schema.optional(Milliseconds)),
}
export type RunSettings = Schema.Struct<typeof runSettings>["Type"]

export const effect = <const Effects extends ReadonlyArray<string>>(
  ...effects: Effects
): {
  effect: Schema.Schema<Effects[number]>
  sessionId: typeof SessionId
  afterSequence: Schema.propertySignature<typeof Count>
} => ({
  effect: Schema.Literal(...effects),
  sessionId: SessionId,
  afterSequence: about("A wait or a watch from this sequence sees all that the command caused", Count),
})

export const accepted = { runId: RunId, inputId: InputId }

const admitted = {
  ...effect("started-run", "queued-follow-up"),
  ...accepted,
  followUpId: Schema.optional(InputId),
  queueRevision: Schema.optional(Count),
  queueState: Schema.optional(Schema.Literal("running", "paused")),
}

export const SteerReceipt = Schema.Union(
  Schema.Struct({
    delivery: Schema.Literal("queued"),
    durableTextSha256: about("The hash of the text of the item that the steer becomes", Schema.String),
    minimumCreatedOrder: about("That item's `createdOrder` is at least this", Count),
  }),
  Schema.Struct({ delivery: Schema.Literal("handled", "unavailable") }),
)
export type SteerReceipt = typeof SteerReceipt.Type

const queueUpdated = {
  ...effect("queue-updated"),
  queueState: Schema.Literal("running", "paused"),
  queueRevision: about("It changes whenever the queue does", Count),
  followUpIds: Schema.Array(InputId),
}

const guardedQueue = {
  sessionId,
  queueRevision: about("Refuse if the queue has changed since this revision", Schema.optional(Count)),
}
const someFollowUps = Schema.Array(Id).pipe(Schema.minItems(1), Schema.maxItems(2 * limits.queueEntries))

export const Response = Schema.Union(
  Schema.Struct({ kind: Schema.Literal("confirm"), accepted: Schema.Boolean }),
  Schema.Struct({ kind: Schema.Literal("answers"), answers: Answers }),
  Schema.Struct({ kind: Schema.Literal("reject") }),
  Schema.Struct({ kind: Schema.Literal("text"), text: Schema.String }).annotations({
    description: "As a person types it: allow or deny for a permission, or the answer to a single question",
  }),
)
export type Response = typeof Response.Type

export const creationOperations = {
  create: command({
    description: "Create a session without starting a run.",
    needs: ["sessions:create"],
    startsWork: true,
    input: setup,
    outcome: effect("created-root"),
  }),
  launch: command({
    description: "Create a session and start its first run.",
    needs: ["sessions:create", "sessions:start"],
    startsWork: true,
    fieldNeeds: { fromSessionId: "sessions:read" },
    input: {
      ...setup,
      ...runSettings,
      message: Message,
      fromSessionId: about("Put this session's transcript before the message", Schema.optional(Id)),
    },
    outcome: {
      ...effect("launched-root"),
      ...accepted,
      leftOutItems: about("How many items of that transcript did not fit", Schema.optional(Count)),
    },
  }),
}

export const sessionOperations = {
  start: command({
    description: "Start a run in an idle session.",
    needs: ["sessions:start"],
    startsWork: true,
    input: { ...newInput, ...runSettings },
    outcome: { ...effect("started-run"), ...accepted },
  }),
  message: command({
    description: "Start a run if the session is idle, and otherwise queue the message.",
    needs: ["sessions:message"],
    startsWork: true,
    input: { ...newInput, ...runSettings },
    outcome: admitted,
  }),
  "follow-up": command({
    description: "Queue a message for a run of its own. It starts at once if nothing is in its way.",
    needs: ["sessions:message"],
    startsWork: true,
    input: newInput,
    outcome: admitted,
  }),
  steer: command({
    description: "Put a message into the active run.",
    needs: ["sessions:steer"],
    startsWork: true,
    input: { ...newInput, expectedRunId: about("Refuse unless this is the session's active run", Schema.optional(Id)) },
    outcome: { ...effect("steered-run"), ...accepted, receipt: SteerReceipt },
  }),
  promote: command({
    description: "Take a follow-up out of the queue and steer the active run with it.",
    needs: ["sessions:queue", "sessions:steer"],
    startsWork: true,
    input: { sessionId, followUpId: Id, expectedRunId: about("Refuse unless this is the session's active run", Id) },
    outcome: { ...effect("promoted-follow-up"), ...accepted, queueRevision: Count, receipt: SteerReceipt },
  }),
  replace: command({
    description: "Cancel the active run and start another with this message.",
    needs: ["sessions:message", "sessions:interrupt"],
    startsWork: true,
    input: { ...newInput, expectedRunId: about("Refuse unless this is the session's active run", Id) },
    outcome: { ...effect("replaced-run"), ...accepted, interruptedRunId: RunId },
  }),
  interrupt: command({
    description: "Cancel the active run.",
    needs: ["sessions:interrupt"],
    stable: true,
    input: { sessionId, expectedRunId: about("Refuse unless this is the session's active run", Schema.optional(Id)) },
    outcome: { ...effect("interruption-requested"), ...accepted },
  }),
  "stop-jobs": command({
    description: "End the jobs that an idle session's runs have left running. `jobs.ended` says when they are gone.",
    needs: ["sessions:interrupt"],
    input: { sessionId },
    outcome: { ...effect("jobs-stopping"), jobCount: Count },
  }),
  "queue-pause": command({
    description: "Stop the queue from starting runs.",
    needs: ["sessions:queue"],
    input: guardedQueue,
    outcome: queueUpdated,
  }),
  "queue-resume": command({
    description: "Let the queue start runs again.",
    needs: ["sessions:queue"],
    startsWork: true,
    input: { ...guardedQueue, environment },
    outcome: queueUpdated,
  }),
  "queue-reorder": command({
    description: "Give the queue a new order, naming every entry once.",
    needs: ["sessions:queue"],
    input: {
      sessionId,
      followUpIds: someFollowUps,
      queueRevision: about("Refuse if the queue has changed since this revision", Count),
    },
    outcome: queueUpdated,
  }),
  "queue-edit": command({
    description: "Replace the text and attachments of a follow-up.",
    needs: ["sessions:queue", "sessions:message"],
    input: {
      sessionId,
      followUpId: Id,
      message: Message,
      queueRevision: about("Refuse if the queue has changed since this revision", Count),
    },
    outcome: queueUpdated,
  }),
  "queue-withdraw": command({
    description: "Take follow-ups out of the queue.",
    needs: ["sessions:queue"],
    input: { ...guardedQueue, followUpIds: someFollowUps },
    outcome: queueUpdated,
  }),
  "queue-adopt": command({
    description: "Take over the follow-ups that were held when their profile was revoked.",
    needs: "owner",
    startsWork: true,
    input: { ...guardedQueue, followUpIds: someFollowUps, environment },
    outcome: queueUpdated,
  }),
  "requests-respond": command({
    description: "Resolve a pending permission, question or authentication request.",
    needs: { oneOf: ["sessions:respond", "sessions:approve"] },
    stable: true,
    input: {
      sessionId,
      runId: Schema.optional(Id),
      requestId: Id,
      response: Response,
      always: about("Also allow equal requests of this session from now on", Flag),
    },
    outcome: { ...effect("interaction-resolved"), ...accepted, requestId: RequestId },
  }),
  rename: command({
    description: "Change a session's title.",
    needs: ["sessions:organize"],
    input: { sessionId, title: Title },
    outcome: effect("session-renamed"),
  }),
  archive: command({
    description: "Hide a session from the default listings.",
    needs: ["sessions:organize"],
    input: { sessionId },
    outcome: effect("session-archived"),
  }),
  unarchive: command({
    description: "Bring an archived session back.",
    needs: ["sessions:organize"],
    input: { sessionId },
    outcome: effect("session-unarchived"),
  }),
  "authorization-set": command({
    description: "Save a session's authorization mode. It also applies to the active run.",
    needs: ["sessions:authorization"],
    input: { sessionId, mode: Mode },
    outcome: { ...effect("authorization-changed"), mode: Mode },
  }),
  "authorization-clear": command({
    description: "Go back to the agent's own authorization mode.",
    needs: ["sessions:authorization"],
    input: { sessionId },
    outcome: { ...effect("authorization-changed"), mode: Mode },
  }),
}
