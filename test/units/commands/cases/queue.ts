import { limits } from "../../../../src/domain/limits.ts"
import {
  asCi,
  byCi,
  environment,
  event,
  full,
  held,
  input,
  lacksKey,
  message,
  paused,
  queued,
  revoked,
  running,
  withDocker,
} from "../fixtures.ts"

const queueIs = (queueState, queueRevision, ...names) => ({
  effect: "queue-updated",
  queueState,
  queueRevision,
  followUpIds: names.map((name) => `in_${name}`),
})
const edit = { followUpId: "in_a", message, queueRevision: 1 }
const first = { followUpIds: ["in_a"] }
const two = [queued("a"), queued("b")]

export const queue = {
  "queue-pause": {
    "pauses once": {
      events: [paused()],
      outcome: queueIs("paused", 1),
      again: { events: [], outcome: queueIs("paused", 1) },
    },
    "takes over the host's pause": {
      given: [queued("a"), paused("run_failed")],
      when: { queueRevision: 2 },
      events: [paused()],
      outcome: queueIs("paused", 3, "a"),
    },
    "needs the current revision": { given: queued("a"), when: { queueRevision: 0 }, refusal: "queue_revision_changed" },
  },
  "queue-resume": {
    "starts the first entry, and changes nothing in a running queue": {
      given: [two, paused()],
      events: ["queue.resumed", event("run.started", { inputId: "in_a" }, { runId: "dr_a" })],
      outcome: queueIs("running", 5, "b"),
      again: { events: [], outcome: queueIs("running", 5, "b") },
    },
    "releases what lacked an environment": {
      given: [queued("a"), held("a", "environment_required")],
      when: { environment },
      events: ["session.environment_changed", event("input.released", { adopted: false }), "run.started"],
      outcome: queueIs("running", 4),
    },
    "releases nothing of a revoked profile": {
      given: [queued("a", byCi), held("a", "profile_revoked")],
      when: { environment },
      events: ["session.environment_changed"],
      outcome: queueIs("running", 2, "a"),
    },
    "needs an environment that is whole": {
      given: queued("a"),
      facts: lacksKey,
      when: { environment },
      refusal: "environment_required",
    },
    "needs the current revision": { given: [paused()], when: { queueRevision: 0 }, refusal: "queue_revision_changed" },
    "is refused at capacity": { given: [queued("a"), paused()], facts: full, refusal: "capacity_reached" },
  },
  "queue-reorder": {
    "gives a new order, and not again at the old revision": {
      given: two,
      when: { followUpIds: ["in_b", "in_a"], queueRevision: 2 },
      events: [event("queue.reordered", { followUpIds: ["in_b", "in_a"] })],
      outcome: queueIs("running", 3, "b", "a"),
      again: { refusal: "queue_revision_changed" },
    },
    "needs every entry": {
      given: two,
      when: { followUpIds: ["in_a", "in_a"], queueRevision: 2 },
      refusal: "queue_order_mismatch",
    },
    "takes each only once": {
      given: two,
      when: { followUpIds: ["in_a", "in_b", "in_a"], queueRevision: 2 },
      refusal: "queue_order_mismatch",
    },
  },
  "queue-edit": {
    "may shrink an entry of a full queue": {
      given: queued("a", { bytes: limits.queueBytes }),
      when: edit,
      events: [event("input.edited", input("a"), { text: message.content })],
      outcome: queueIs("running", 2, "a"),
      again: { refusal: "queue_revision_changed" },
    },
    "may not grow it": {
      given: queued("a", { bytes: limits.queueBytes }),
      when: { ...edit, message: { ...message, bytes: limits.queueBytes + 1 } },
      refusal: "queue_byte_capacity_reached",
    },
    "lowers the entry's cap to its editor's": {
      given: queued("a"),
      facts: asCi(),
      when: edit,
      events: [event("input.edited", byCi)],
      outcome: queueIs("running", 2, "a"),
    },
    "keeps its first author's cap": {
      given: queued("a", byCi),
      when: edit,
      events: [event("input.edited", byCi)],
      outcome: queueIs("running", 2, "a"),
    },
    "needs the entry": { when: { ...edit, queueRevision: 0 }, refusal: "follow_up_not_found" },
    "is refused for an agent that the caller may not use": {
      given: queued("a"),
      facts: asCi({ agents: ["codex"] }),
      when: edit,
      refusal: "agent_not_allowed",
    },
    "is the owner's alone where the entry has the host's Docker": {
      given: [withDocker, queued("a")],
      facts: asCi(),
      when: edit,
      refusal: "owner_only",
    },
  },
  "queue-withdraw": {
    "takes an entry once, however often it is named": {
      given: [queued("a"), paused()],
      when: { followUpIds: ["in_a", "in_a"] },
      events: [event("input.withdrawn", { inputId: "in_a" }, { runId: "dr_a" })],
      outcome: queueIs("paused", 3),
      again: { refusal: "follow_up_not_found" },
    },
    "lifts the host's pause with the last entry": {
      given: [queued("a"), paused("run_failed")],
      when: first,
      events: ["input.withdrawn", "queue.resumed"],
      outcome: queueIs("running", 4),
    },
    "keeps it for the others": {
      given: [two, paused("run_failed")],
      when: first,
      events: ["input.withdrawn"],
      outcome: queueIs("paused", 4, "b"),
    },
    "needs the current revision": {
      given: two,
      when: { ...first, queueRevision: 1 },
      refusal: "queue_revision_changed",
    },
    "refuses an ambiguous prefix": { given: [queued("a1"), queued("a2")], when: first, refusal: "ambiguous_id" },
  },
  "queue-adopt": {
    "runs what a revoked profile queued as the owner's": {
      given: [queued("a", byCi), held("a", "profile_revoked")],
      facts: revoked,
      when: first,
      events: [
        event("input.released", { adopted: true }),
        event("run.started", { authors: undefined, cap: undefined }),
      ],
      outcome: queueIs("running", 4),
      again: { refusal: "follow_up_not_found" },
    },
    "keeps the owner's environment": {
      given: [running, queued("a", byCi), held("a", "profile_revoked")],
      when: { ...first, environment },
      events: ["session.environment_changed", "input.released"],
      outcome: queueIs("running", 3, "a"),
    },
    "changes nothing for an entry that is not held": {
      given: [running, queued("a")],
      when: first,
      events: [],
      outcome: queueIs("running", 1, "a"),
    },
    "needs the current revision": {
      given: two,
      when: { ...first, queueRevision: 1 },
      refusal: "queue_revision_changed",
    },
    "needs the entry": { when: first, refusal: "follow_up_not_found" },
  },
}
