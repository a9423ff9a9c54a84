import { limits } from "../../../../src/domain/limits.ts"
import {
  asCi,
  blueprint,
  byCi,
  capacity,
  created,
  delivered,
  draining,
  ended,
  environment,
  event,
  FIRST,
  full,
  held,
  input,
  inSession,
  inWorktree,
  joinsQueue,
  lacksKey,
  MAIN,
  many,
  message,
  note,
  paused,
  queued,
  revoked,
  running,
  starting,
  startsRun,
  steered,
  unchanged,
} from "../fixtures.ts"

const thinks = event("session.thinking_changed", { thinking: "high" })
const firstRun = { effect: "started-run", runId: MAIN, inputId: "in_1" }
const laterRun = { ...firstRun, runId: "dr_1" }
const launched = { effect: "launched-root", runId: "dr_1", inputId: "in_1" }
const waits = (queueRevision, more = {}) => ({
  effect: "queued-follow-up",
  runId: "dr_1",
  inputId: "in_1",
  followUpId: "in_1",
  queueRevision,
  queueState: "running",
  ...more,
})
const second = { runId: "dr_2", inputId: "in_2", followUpId: "in_2" }
const launch = { blueprint: blueprint(), message }
const imported = created({ imported: true })
const context = event("session.context_saved", { contextId: "c", resumable: true })
const hasFirstRun = { events: startsRun, outcome: firstRun }

export const starts = {
  create: {
    "makes a session, and each time a new one": {
      when: { blueprint: blueprint() },
      events: ["session.created"],
      outcome: { effect: "created-root" },
      again: { events: inSession("dr_2", created()), outcome: { effect: "created-root", sessionId: "dr_2" } },
    },
    "keeps its environment": {
      when: { blueprint: blueprint(), environment },
      events: ["session.created", event("session.environment_changed", environment)],
      outcome: { effect: "created-root" },
    },
    "waits for its worktree": {
      when: { blueprint: blueprint(inWorktree) },
      events: ["session.created", event("worktree.requested", { idempotencyKey: "key" })],
      outcome: { effect: "created-root" },
      pending: true,
    },
    "is refused while draining": { facts: draining, when: { blueprint: blueprint() }, refusal: "host_draining" },
  },
  launch: {
    "starts a run under the session's own id": {
      when: { ...launch, authorization: "yolo", maxTimeMs: 5 },
      events: [
        "session.created",
        event("input.accepted", { inputId: "in_1" }, { text: message.content }),
        event("run.started", { authorization: "yolo", maxTimeMs: 5 }, { runId: "dr_1", textAt: FIRST + 1 }),
      ],
      outcome: launched,
    },
    "puts another session's transcript first": {
      when: { ...launch, handover: { fromSessionId: "dr_x", text: "old", bytes: 3, leftOutItems: 2 } },
      events: [
        "session.created",
        event("report.received", { fromSessionId: "dr_x", bytes: 3 }, { text: { text: "old" } }),
        "input.accepted",
        event("run.started", { noteCount: 1, createdOrder: 2 }),
      ],
      outcome: { ...launched, leftOutItems: 2 },
    },
    "takes the last place for a run": {
      given: many(capacity.maxActiveRuns - 1, (name) => inSession(`dr_${name}`, created(), running)),
      when: launch,
      events: ["session.created", ...startsRun],
      outcome: launched,
      again: { refusal: "capacity_reached" },
    },
    "is refused above the caller's cap": {
      facts: asCi(),
      when: { ...launch, authorization: "yolo" },
      refusal: "authorization_above_cap",
    },
    "is refused without its variables": { facts: lacksKey, when: launch, refusal: "environment_required" },
    "is refused for an agent that the caller may not use": {
      facts: asCi({ agents: ["codex"] }),
      when: launch,
      refusal: "agent_not_allowed",
    },
  },
  start: {
    "starts one run at a time": { when: { message }, ...hasFirstRun, again: { refusal: "session_not_idle" } },
    "titles a session that has no title": {
      given: [created({ titled: false })],
      when: { message: { ...message, content: { text: "\n Fix it \nsoon" } } },
      events: [event("session.renamed", {}, { text: { title: "Fix it" } }), ...startsRun],
      outcome: firstRun,
    },
    "saves a new thinking level": {
      given: ended,
      when: { message, thinking: "high" },
      events: [thinks, ...startsRun],
      outcome: laterRun,
    },
    "keeps a new environment": {
      when: { message, environment },
      events: [event("session.environment_changed", environment), ...startsRun],
      outcome: firstRun,
    },
    "saves no setting twice": {
      given: [thinks, event("session.environment_changed", environment)],
      when: { message, thinking: "high", environment },
      ...hasFirstRun,
    },
    "passes a paused queue": {
      given: [queued("a"), paused()],
      when: { message },
      events: startsRun,
      outcome: laterRun,
    },
    "names the profile that wrote the input": {
      facts: asCi(),
      when: { message },
      events: ["input.accepted", event("run.started", byCi)],
      outcome: firstRun,
    },
    "takes on the cap of a report's author": {
      given: [note(byCi)],
      when: { message },
      events: ["input.accepted", event("run.started", byCi)],
      outcome: firstRun,
    },
    "does not, once that author is revoked": {
      given: [note(byCi)],
      facts: revoked,
      when: { message },
      events: ["input.accepted", event("run.started", { authors: undefined, cap: undefined })],
      outcome: firstRun,
    },
    "goes on with an import that has its context": { given: [imported, context], when: { message }, ...hasFirstRun },
    "is refused by an import without it": { given: [imported], when: { message }, refusal: "not_resumable" },
    "is refused by an import whose folder is gone": {
      given: [imported, context],
      facts: { isFolder: () => false },
      when: { message },
      refusal: "not_resumable",
    },
    "is refused during a run": { given: running, when: { message }, refusal: "session_not_idle" },
  },
  message: {
    "starts when idle, and then queues": {
      given: ended,
      when: { message },
      events: startsRun,
      outcome: laterRun,
      again: { events: joinsQueue, outcome: waits(1, second) },
    },
    "queues during a run, even at capacity": {
      given: running,
      facts: full,
      when: { message },
      events: ["input.accepted", event("input.queued", input(1), { runId: "dr_1", textAt: FIRST })],
      outcome: waits(1),
    },
    "passes a paused queue": {
      given: [queued("a"), paused()],
      when: { message },
      events: startsRun,
      outcome: laterRun,
    },
    "cannot queue a thinking level": {
      given: running,
      when: { message, thinking: "low" },
      refusal: "thinking_level_requires_idle_session",
    },
    "cannot queue a mode": {
      given: running,
      when: { message, authorization: "yolo" },
      refusal: "run_authorization_override_requires_idle_session",
    },
    "cannot queue a time limit": {
      given: running,
      when: { message, maxTimeMs: 5 },
      refusal: "run_authorization_override_requires_idle_session",
    },
  },
  "follow-up": {
    "starts when idle": { given: ended, when: { message }, events: startsRun, outcome: laterRun },
    "waits in a paused queue": {
      given: [paused()],
      when: { message },
      events: joinsQueue,
      outcome: waits(2, { runId: MAIN, queueState: "paused" }),
    },
    "is held without its variables": {
      given: ended,
      facts: lacksKey,
      when: { message },
      events: [...joinsQueue, held(1, "environment_required")],
      outcome: waits(2),
    },
    "is refused if it brings an environment that lacks them": {
      given: running,
      facts: lacksKey,
      when: { message, environment },
      refusal: "environment_required",
    },
    "takes the last place": {
      given: [running, many(limits.queueEntries - 1, queued)],
      when: { message },
      events: joinsQueue,
      outcome: waits(limits.queueEntries),
      again: { refusal: "queue_capacity_reached" },
    },
    "leaves room for unread steers": {
      given: [running, steered("s"), many(limits.queueEntries - 1, queued)],
      when: { message },
      refusal: "queue_capacity_reached",
    },
    "takes the last byte, and no more": {
      given: [running, queued("a", { bytes: limits.queueBytes - 1 })],
      when: { message },
      events: joinsQueue,
      outcome: waits(2),
      again: { refusal: "queue_byte_capacity_reached" },
    },
  },
  "input.deliver": {
    "marks the input once": { given: starting, events: [delivered("run")], again: unchanged },
    "changes nothing for another run": { given: starting, when: { runId: "dr_old" }, ...unchanged },
  },
}
