import {
  asAgentOf,
  delegationId,
  draining,
  ended,
  event,
  FIRST,
  inSession,
  inWorktree,
  joinsQueue,
  MAIN,
  mergeRequested,
  message,
  PARENT,
  paused,
  plan,
  running,
  startsRun,
  stopping,
  submitted,
  wake,
  wakeQueued,
  wakeWithdrawn,
  worker,
  worktreeMade,
} from "../fixtures.ts"

const stateIs = (state, latestSubmissionRevision, more = {}) => ({
  effect: "delegation-updated",
  delegationId,
  state,
  latestSubmissionRevision,
  ...more,
})
const sentBack = stateIs("revision_requested", 1, { runId: "dr_1", inputId: "in_1" })
const ready = [worker(), ended, submitted()]
const readyInWorktree = [worker(inWorktree), worktreeMade, ended, submitted()]
const awaitingParent = [worker({ wake: true }), ended, submitted(), wakeQueued]
const accepted = event("delegation.accepted", { delegationId, revision: 1 })
const feedback = (type) => event(type, { revision: 1, inputId: "in_1" }, { textAt: FIRST })
const tooLate = { refusal: "delegation_state_changed" }

export const reviews = {
  "delegations-submit": {
    "submits once": {
      given: [worker(), running],
      facts: asAgentOf(MAIN),
      when: { message },
      events: [{ ...submitted(1), text: message.content }],
      outcome: stateIs("ready_for_review", 1),
      again: tooLate,
    },
    "counts its submissions": {
      given: [ready, event("delegation.revision_requested", { delegationId, revision: 1, inputId: "in_a" })],
      when: { message },
      events: [submitted(2)],
      outcome: stateIs("ready_for_review", 2),
    },
    "leaves a parent only the newest wake": {
      given: [worker({ wake: true }), inSession(PARENT, running), wakeQueued],
      when: { message },
      events: [submitted(), ...wakeWithdrawn, ...wake],
      outcome: stateIs("ready_for_review", 1),
    },
    "lifts a pause that only the stale wake was under": {
      given: [worker({ wake: true }), wakeQueued, inSession(PARENT, paused("host_lost"))],
      when: { message },
      events: [
        submitted(),
        ...wakeWithdrawn,
        ...inSession(PARENT, event("queue.resumed"), wake, event("run.started", { inputId: "in_1" })),
      ],
      outcome: stateIs("ready_for_review", 1),
    },
    "does not start a parent while draining": {
      given: worker({ wake: true }),
      facts: draining,
      when: { message },
      events: [submitted(), ...wake, ...inSession(PARENT, paused("host_stopped"))],
      outcome: stateIs("ready_for_review", 1),
    },
    "does not start a parent that was cancelled": {
      given: [
        worker({ wake: true }),
        inSession(PARENT, running, event("run.cancelled", { lastOrder: 1, reason: "interrupted" })),
      ],
      when: { message },
      events: [submitted(), ...wake, ...inSession(PARENT, paused("run_cancelled"))],
      outcome: stateIs("ready_for_review", 1),
    },
    "is refused once accepted": { given: [ready, accepted], when: { message }, ...tooLate },
    "is refused from another agent": {
      given: worker(),
      facts: asAgentOf(PARENT),
      when: { message },
      refusal: "worker_authority",
    },
    "needs a Worker": { when: { message }, refusal: "delegation_not_found" },
  },
  "delegations-accept": {
    "accepts once, and takes the wake back": {
      given: awaitingParent,
      facts: asAgentOf(PARENT),
      when: { revision: 1 },
      events: [accepted, ...wakeWithdrawn],
      outcome: stateIs("accepted", 1),
      again: tooLate,
    },
    "with a merge, waits for it": {
      given: readyInWorktree,
      when: { revision: 1, plan },
      events: [event("merge.requested", { ...plan, acceptRevision: 1 })],
      outcome: stateIs("accepted", 1),
      pending: true,
      again: { refusal: "merge_in_progress" },
    },
    "begins no merge while draining": {
      given: readyInWorktree,
      facts: draining,
      when: { revision: 1, plan },
      refusal: "host_draining",
    },
    "needs the latest submission": { given: ready, when: { revision: 0 }, refusal: "submission_revision_changed" },
    "is refused from the Worker": {
      given: ready,
      facts: asAgentOf(MAIN),
      when: { revision: 1 },
      refusal: "worker_authority",
    },
  },
  "delegations-request-revision": {
    "starts the Worker on the feedback, once": {
      given: awaitingParent,
      when: { revision: 1, message },
      events: [...startsRun, feedback("delegation.revision_requested"), ...wakeWithdrawn],
      outcome: sentBack,
      again: tooLate,
    },
    "queues it for a Worker that is still running": {
      given: [worker(), running, submitted()],
      when: { revision: 1, message },
      events: [...joinsQueue, feedback("delegation.revision_requested")],
      outcome: sentBack,
    },
    "needs the latest submission": {
      given: ready,
      when: { revision: 2, message },
      refusal: "submission_revision_changed",
    },
    "is refused from the Worker": {
      given: ready,
      facts: asAgentOf(MAIN),
      when: { revision: 1, message },
      refusal: "worker_authority",
    },
  },
  "delegations-reopen": {
    "starts an accepted Worker again, once": {
      given: [ready, accepted],
      when: { message },
      events: [...startsRun, feedback("delegation.reopened")],
      outcome: sentBack,
      again: tooLate,
    },
    "needs one that was accepted": { given: ready, when: { message }, ...tooLate },
    "is refused from the Worker": {
      given: [ready, accepted],
      facts: asAgentOf(MAIN),
      when: { message },
      refusal: "worker_authority",
    },
  },
  "delegations-cancel": {
    "stops the Worker's run, once": {
      given: [worker(), running],
      events: ["delegation.cancelled", stopping("interrupted")],
      outcome: stateIs("cancelled", 0),
      again: tooLate,
    },
    "takes the wake back": {
      given: awaitingParent,
      events: ["delegation.cancelled", ...wakeWithdrawn],
      outcome: stateIs("cancelled", 1),
    },
    "is refused during a merge": { given: [readyInWorktree, mergeRequested()], refusal: "merge_in_progress" },
    "is refused from the Worker": { given: ready, facts: asAgentOf(MAIN), refusal: "worker_authority" },
  },
}
