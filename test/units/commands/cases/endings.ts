import {
  asked,
  byCi,
  closed,
  delegationId,
  draining,
  ended,
  event,
  expectedRunId,
  held,
  inSession,
  lacksKey,
  message,
  PARENT,
  paused,
  queued,
  replacement,
  replacing,
  revoked,
  running,
  settled,
  started,
  starting,
  steered,
  stopping,
  submitted,
  unchanged,
  wake,
  worker,
} from "../fixtures.ts"

const interrupted = { effect: "interruption-requested", runId: "dr_run", inputId: "in_run" }
const completed = { ending: { outcome: "completed" } }
const failed = { ending: { outcome: "failed", error: { code: "agent_exited", message: "It exited." } } }
const returned = (name) => event("input.returned", { inputId: `in_${name}` })
const begins = (name, data = {}) => event("run.started", { inputId: `in_${name}`, ...data })
const stalled = (reason) => event("delegation.stalled", { delegationId, reason })
const waking = worker({ wake: true })

export const endings = {
  replace: {
    "stops the run and closes its requests, once": {
      given: [running, asked("a")],
      when: { message, expectedRunId },
      events: ["input.accepted", "input.replacing", stopping("replaced"), closed("a", "cancelled")],
      outcome: { effect: "replaced-run", interruptedRunId: "dr_run", runId: "dr_1", inputId: "in_1" },
      again: { refusal: "run_changed" },
    },
    "leaves the run alone if the next could not start": {
      given: running,
      facts: lacksKey,
      when: { message, expectedRunId },
      refusal: "environment_required",
    },
    "is refused while draining": {
      given: running,
      facts: draining,
      when: { message, expectedRunId },
      refusal: "host_draining",
    },
  },
  interrupt: {
    "stops the run once, also while draining": {
      given: running,
      facts: draining,
      events: [stopping("interrupted")],
      outcome: interrupted,
      again: { events: [], outcome: interrupted },
    },
    "calls a replacement off": { given: replacing, events: [stopping("interrupted")], outcome: interrupted },
    "needs the expected run": { given: ended, when: { expectedRunId }, refusal: "run_changed" },
    "needs a run": { given: ended, refusal: "turn_idle" },
  },
  "run.stop": {
    "stops the run and closes its requests": {
      given: [running, asked("a")],
      when: { reason: "time_limit" },
      events: [stopping("time_limit"), closed("a", "cancelled")],
      again: unchanged,
    },
    "lets no time limit call a replacement off": { given: replacing, when: { reason: "time_limit" }, ...unchanged },
    "changes nothing for another run": {
      given: running,
      when: { runId: "dr_old", reason: "time_limit" },
      ...unchanged,
    },
  },
  "run.end": {
    "ends a run once": {
      given: running,
      when: failed,
      events: [event("run.failed", { code: "agent_exited", lastOrder: 1 }, { text: { message: "It exited." } })],
      again: unchanged,
    },
    "starts the next entry": {
      given: [running, queued("a")],
      when: completed,
      events: [event("run.completed", { followed: true }), begins("a", { fromQueue: true })],
      again: unchanged,
    },
    "starts none in a paused queue": {
      given: [running, queued("a"), paused()],
      when: completed,
      events: [event("run.completed", { followed: false })],
    },
    "passes over a revoked profile's entry": {
      given: [running, queued("a", byCi), queued("b")],
      facts: revoked,
      when: completed,
      events: [held("a", "profile_revoked"), "run.completed", begins("b")],
    },
    "holds the next run to its author's cap of today": {
      given: [running, queued("a", byCi)],
      facts: { capOf: () => "deny-unapproved" },
      when: completed,
      events: ["run.completed", begins("a", { cap: "deny-unapproved" })],
    },
    "starts an unread steer before the queue": {
      given: [running, queued("a"), steered("s"), steered("t")],
      when: completed,
      events: [returned("t"), returned("s"), "run.completed", begins("s")],
      settles: [settled("t"), settled("s")],
    },
    "pauses entries after a failure": {
      given: [running, queued("a"), asked("a")],
      when: failed,
      events: [closed("a", "cancelled"), paused("run_failed"), "run.failed"],
    },
    "pauses entries while draining": {
      given: [running, queued("a")],
      facts: draining,
      when: completed,
      events: [paused("host_stopped"), "run.completed"],
    },
    "pauses entries if one has lost its environment": {
      given: [running, queued("a"), queued("b")],
      facts: { isEnvironmentLost: (inputId) => inputId === "in_b" },
      when: completed,
      events: [paused("host_lost"), event("run.completed", { followed: false })],
    },
    "does not start an unread steer that has lost its environment": {
      given: [running, steered("s")],
      facts: { isEnvironmentLost: (inputId) => inputId === "in_s" },
      when: completed,
      events: [returned("s"), paused("host_lost"), "run.completed"],
      settles: [settled("s")],
    },
    "does not start a replacement that has lost its environment": {
      given: replacing,
      facts: { isEnvironmentLost: (inputId) => inputId === "in_new" },
      when: completed,
      events: [returned("new"), paused("host_lost"), "run.cancelled"],
    },
    "rejects an input that never arrived": {
      given: starting,
      when: failed,
      events: [event("input.rejected", { reason: "agent_exited" }), "run.failed"],
    },
    "honours a cancel that was acknowledged": {
      given: [running, stopping("interrupted")],
      when: completed,
      events: [event("run.cancelled", { reason: "interrupted" })],
    },
    "fails at the time limit": {
      given: [running, stopping("time_limit")],
      when: completed,
      events: [event("run.failed", { code: "time_limit_reached" })],
    },
    "starts a replacement before the queue": {
      given: [queued("a"), replacing],
      when: completed,
      events: ["run.cancelled", begins("new")],
    },
    "holds it if its author was revoked": {
      given: [running, replacement(byCi), stopping("profile_revoked")],
      facts: revoked,
      when: completed,
      events: [returned("new"), held("new", "profile_revoked"), paused("run_cancelled"), "run.cancelled"],
    },
    "keeps a replacement that was called off": {
      given: [replacing, stopping("interrupted")],
      when: completed,
      events: [returned("new"), paused("run_cancelled"), "run.cancelled"],
    },
    "submits a Worker's reply, and wakes its parent": {
      given: [waking, running],
      when: completed,
      events: [
        "run.completed",
        event("delegation.submitted", { revision: 1, replyOf: "dr_run" }),
        ...wake,
        ...inSession(PARENT, begins(1)),
      ],
    },
    "submits no reply after a submission": {
      given: [waking, running, submitted()],
      when: completed,
      events: ["run.completed"],
    },
    "submits no reply from before the feedback": {
      given: [
        [waking, running, submitted(), queued("a")],
        event("delegation.revision_requested", { delegationId, revision: 1, inputId: "in_a" }),
      ],
      when: completed,
      events: ["run.completed", begins("a")],
    },
    "tells a busy parent that its Worker stalled": {
      given: [waking, inSession(PARENT, started("p")), running],
      when: failed,
      events: ["run.failed", stalled("agent_exited"), ...wake],
    },
    "wakes nobody in a tree that was stopped": {
      given: [waking, running, stopping("ancestor_interrupted")],
      when: completed,
      events: ["run.cancelled", stalled("ancestor_interrupted")],
    },
    "does not stall a Worker whose run is replaced": {
      given: [waking, replacing],
      when: completed,
      events: ["run.cancelled", begins("new")],
    },
  },
  "run.lose": {
    "never resends what may have arrived": {
      given: [starting, steered("s")],
      events: [
        event("input.unconfirmed", { inputId: "in_run" }),
        event("input.unconfirmed", { inputId: "in_s" }),
        event("run.failed", { code: "host_lost" }),
      ],
      settles: [settled("s", { receipt: { delivery: "unavailable" } })],
      again: unchanged,
    },
    "keeps a replacement": { given: replacing, events: [returned("new"), paused("host_lost"), "run.failed"] },
    "closes its requests": { given: [running, asked("a")], events: [closed("a", "cancelled"), "run.failed"] },
    "leaves a parent's wake in a paused queue": {
      given: [waking, running],
      events: ["run.failed", stalled("host_lost"), ...wake, ...inSession(PARENT, paused("host_lost"))],
    },
  },
}
