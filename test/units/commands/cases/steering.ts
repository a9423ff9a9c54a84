import { limits } from "../../../../src/domain/limits.ts"
import {
  asCi,
  byCi,
  created,
  digestOf,
  ended,
  event,
  expectedRunId,
  held,
  many,
  message,
  mode,
  PARENT,
  paused,
  queued,
  running,
  settled,
  steered,
  stopping,
  unchanged,
  withDocker,
} from "../fixtures.ts"

const receiptOf = (text) => ({ delivery: "queued", durableTextSha256: digestOf(text), minimumCreatedOrder: 2 })
const steers = (inputId) => ({
  events: ["input.accepted", event("input.steered", { inputId }, { runId: "dr_run" })],
  outcome: { effect: "steered-run", runId: "dr_run", inputId, receipt: receiptOf("x") },
  pending: true,
})
const promote = { followUpId: "in_a", expectedRunId }
const promoted = (queueRevision) => ({
  outcome: { effect: "promoted-follow-up", runId: "dr_run", inputId: "in_a", queueRevision, receipt: receiptOf("a") },
  pending: true,
})
const unread = [running, steered("s")]
const taken = event("input.taken", { inputId: "in_s" })

export const steering = {
  steer: {
    "enters the run each time": {
      given: running,
      when: { message, expectedRunId },
      ...steers("in_1"),
      again: steers("in_2"),
    },
    "needs a run": { given: ended, when: { message }, refusal: "turn_idle" },
    "needs the expected run": { given: running, when: { message, expectedRunId: "dr_other" }, refusal: "run_changed" },
    "needs an agent that can be steered": {
      given: [created({ steering: false }), running],
      when: { message },
      refusal: "steering_unsupported",
    },
    "is refused by a run that is stopping": {
      given: [running, stopping("interrupted")],
      when: { message },
      refusal: "run_changed",
    },
    "takes the last place": {
      given: [running, many(limits.unreadSteers - 1, steered)],
      when: { message },
      ...steers("in_1"),
      again: { refusal: "steering_capacity_reached" },
    },
    "needs room to return to": {
      given: [running, many(limits.queueEntries, queued)],
      when: { message },
      refusal: "queue_capacity_reached",
    },
    "cannot enter a run above the caller's cap": {
      given: [running, mode("yolo")],
      facts: asCi(),
      when: { message },
      refusal: "authorization_above_cap",
    },
    "cannot enter one above the cap of whom its agent works for": {
      given: [running, mode("yolo")],
      facts: asCi({ cap: "yolo", sessionId: PARENT, authors: ["profile:ci"] }),
      when: { message },
      refusal: "authorization_above_cap",
    },
    "holds the run to its author's cap of today": {
      given: running,
      facts: asCi({ cap: "yolo" }),
      when: { message },
      ...steers("in_1"),
      events: ["input.accepted", "input.steered", event("run.capped", { cap: "ask-for-approval" })],
    },
    "is the owner's alone where the run has the host's Docker": {
      given: [withDocker, running],
      facts: asCi(),
      when: { message },
      refusal: "owner_only",
    },
  },
  promote: {
    "moves an entry into the run, once": {
      given: [running, queued("a")],
      when: promote,
      events: [event("input.promoted", { inputId: "in_a", queuedRunId: "dr_a", idempotencyKey: "key" })],
      ...promoted(2),
      again: { refusal: "follow_up_not_found" },
    },
    "lifts the host's pause with the last entry": {
      given: [queued("a"), paused("run_failed"), running],
      when: promote,
      events: ["input.promoted", "queue.resumed"],
      ...promoted(4),
    },
    "needs the expected run": { given: [ended, queued("a")], when: promote, refusal: "run_changed" },
    "holds the run to its author's cap of today": {
      given: [running, queued("a", { ...byCi, cap: "accept-edits" })],
      when: promote,
      events: ["input.promoted", event("run.capped", { cap: "ask-for-approval" })],
      ...promoted(2),
    },
    "cannot enter a run above the caller's cap": {
      given: [running, mode("yolo"), queued("a")],
      facts: asCi(),
      when: promote,
      refusal: "authorization_above_cap",
    },
    "cannot take a revoked profile's entry": {
      given: [running, queued("a", byCi), held("a", "profile_revoked")],
      when: promote,
      refusal: "profile_revoked",
    },
    "cannot take an entry above its author's cap": {
      given: [running, mode("yolo"), queued("a", byCi)],
      when: promote,
      refusal: "authorization_above_cap",
    },
    "cannot give an entry the host's Docker": {
      given: [withDocker, running, queued("a")],
      facts: { missingVariables: () => ["--allow-host-docker"] },
      when: promote,
      refusal: "environment_required",
    },
  },
  "steer.advance": {
    "makes an item of a steer that was read": {
      given: unread,
      when: { inputId: "in_s", progress: "read" },
      events: [event("input.delivered", { inputId: "in_s", createdOrder: 2 })],
      settles: [settled("s")],
      again: unchanged,
    },
    "notes one that was taken": {
      given: unread,
      when: { inputId: "in_s", progress: "taken" },
      events: [taken],
      settles: [settled("s")],
      again: unchanged,
    },
    "settles no receipt twice": {
      given: [unread, taken],
      when: { inputId: "in_s", progress: "read" },
      events: ["input.delivered"],
    },
    "makes no item of one that was handled": {
      given: unread,
      when: { inputId: "in_s", progress: "handled" },
      events: [event("input.delivered", { createdOrder: undefined })],
      settles: [settled("s", { receipt: { delivery: "handled" } })],
    },
    "changes nothing for one that is gone": {
      given: running,
      when: { inputId: "in_s", progress: "read" },
      ...unchanged,
    },
  },
}
