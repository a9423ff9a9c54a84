import { refusal } from "../../../../src/domain/refusal.ts"
import {
  asAgentOf,
  created,
  ended,
  event,
  FIRST,
  inSession,
  inWorktree,
  MAIN,
  mergeRequested,
  PARENT,
  plan,
  running,
  settled,
  starting,
  submitted,
  unchanged,
  wakeQueued,
  wakeWithdrawn,
  worker,
  worktreeMade,
  worktreeRequested,
} from "../fixtures.ts"

const beingMade = [created(inWorktree), worktreeRequested]
const ready = [created(inWorktree), worktreeMade]
const discarding = [ready, event("discard.requested", { idempotencyKey: "discard", force: false })]
const discarded = [discarding, event("discard.completed")]
const restoring = [discarded, event("worktree.restoring")]
const merged = { effect: "merged", into: "/p", mergedFiles: 0 }
const isDiscarded = { effect: "worktree-discarded" }
const error = refusal("worktree_in_use", "It is locked.").body
const failed = (type) => event(type, { code: error.code }, { text: { message: error.message } })
const failure = { failure: { kind: error.kind, code: error.code, textAt: FIRST } }
const awaitingMerge = [
  worker({ ...inWorktree, wake: true }),
  worktreeMade,
  submitted(),
  wakeQueued,
  mergeRequested({ acceptRevision: 1 }),
]
const takes = { events: [event("checkpoint.taken", { checkpoint: "1" }, { runId: "dr_run" })] }

export const worktrees = {
  merge: {
    "asks for one merge at a time": {
      given: ready,
      when: { plan },
      events: [event("merge.requested", { ...plan, idempotencyKey: "key", askSessionId: undefined })],
      outcome: merged,
      pending: true,
      again: { refusal: "merge_in_progress" },
    },
    "has an agent's merge wait for a permission": {
      given: [worker(inWorktree), worktreeMade],
      facts: asAgentOf(PARENT),
      when: { plan },
      events: [event("merge.requested", { askSessionId: PARENT })],
      outcome: merged,
      pending: true,
    },
    "merges what was discarded": {
      given: discarded,
      when: { plan },
      events: ["merge.requested"],
      outcome: merged,
      pending: true,
    },
    "is refused from the agent that did the work": {
      given: ready,
      facts: asAgentOf(MAIN),
      when: { plan },
      refusal: "worker_authority",
    },
    "needs a worktree": { when: { plan }, refusal: "no_worktree" },
    "needs one that did not fail": {
      given: [beingMade, failed("worktree.failed")],
      when: { plan },
      refusal: "no_worktree",
    },
    "needs one that is whole": { given: beingMade, when: { plan }, refusal: "worktree_in_use" },
    "is refused during a run": { given: [ready, running], when: { plan }, refusal: "session_not_idle" },
  },
  "merge.approve": {
    "notes the permission": {
      given: [ready, mergeRequested({ askSessionId: PARENT })],
      events: ["merge.approved"],
      again: { events: ["merge.approved"] },
    },
  },
  "merge.finish": {
    "completes the merge and its receipt": {
      given: [ready, mergeRequested()],
      when: { result: { mergedFiles: 3, branch: "main" } },
      events: [event("merge.completed", { tree: plan.tree }, { text: { branch: "main" } })],
      settles: [settled("merge", { mergedFiles: 3, textAt: FIRST })],
      again: unchanged,
    },
    "accepts the submission that waited for it": {
      given: awaitingMerge,
      when: { result: { mergedFiles: 3 } },
      events: ["merge.completed", event("delegation.accepted", { revision: 1 }), ...wakeWithdrawn],
      settles: [settled("merge", { mergedFiles: 3, textAt: FIRST })],
    },
    "accepts nothing if it failed": {
      given: awaitingMerge,
      when: { result: error },
      events: [failed("merge.failed")],
      settles: [settled("merge", failure)],
      again: unchanged,
    },
  },
  discard: {
    "asks for one discard at a time": {
      given: ready,
      events: [event("discard.requested", { idempotencyKey: "key", force: false })],
      outcome: isDiscarded,
      pending: true,
      again: { refusal: "worktree_in_use" },
    },
    "passes force on, whatever runs elsewhere": {
      given: [ready, inSession("dr_x", created({ workspace: { path: "/w2" } }), running)],
      when: { force: true },
      events: [event("discard.requested", { force: true })],
      outcome: isDiscarded,
      pending: true,
    },
    "changes nothing once it is gone": { given: discarded, events: [], outcome: isDiscarded },
    "needs a worktree": { refusal: "no_worktree" },
    "is refused during a run": { given: [ready, running], refusal: "session_not_idle" },
    "is refused during a merge": { given: [ready, mergeRequested()], refusal: "merge_in_progress" },
    "is refused while another session works inside it": {
      given: [ready, inSession("dr_x", created({ workspace: { path: "/w/src" } }), running)],
      refusal: "worktree_in_use",
    },
    "is refused while another has it bound": {
      given: [ready, inSession("dr_x", created({ bindings: [{ name: "w", path: "/w" }] }), running)],
      refusal: "worktree_in_use",
    },
  },
  "discard.finish": {
    "completes the discard and its receipt": {
      given: discarding,
      events: ["discard.completed"],
      settles: [settled("discard")],
      again: unchanged,
    },
    "keeps a failure's words out of the receipt": {
      given: discarding,
      when: { error },
      events: [failed("discard.failed")],
      settles: [settled("discard", failure)],
    },
  },
  "worktree.finish": {
    "completes the worktree and its receipt": {
      given: beingMade,
      events: ["worktree.created"],
      settles: [settled("make")],
      again: unchanged,
    },
    "keeps a failure's words out of the receipt": {
      given: beingMade,
      when: { error },
      events: [failed("worktree.failed")],
      settles: [settled("make", failure)],
    },
    "has no receipt to complete after a restore": { given: restoring, events: ["worktree.created"] },
  },
  "worktree.restore": {
    "asks once for a worktree that was discarded": {
      given: discarded,
      events: ["worktree.restoring"],
      again: unchanged,
    },
    "asks for one whose folder has gone missing": { given: ready, events: ["worktree.restoring"] },
    "waits for a discard to end": { given: discarding, ...unchanged },
  },
  "checkpoint.take": {
    "notes the checkpoint": { given: starting, when: { checkpoint: "1" }, ...takes, again: takes },
    "changes nothing after its run": { given: ended, when: { checkpoint: "1" }, ...unchanged },
  },
}
