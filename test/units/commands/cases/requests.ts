import { limits } from "../../../../src/domain/limits.ts"
import {
  asCi,
  asked,
  byCi,
  closed,
  details,
  draining,
  ended,
  event,
  many,
  mode,
  question,
  running,
  started,
  stopping,
  unchanged,
  withDocker,
} from "../fixtures.ts"

const typed = (text, more = {}) => ({ requestId: "rq_a", response: { kind: "text", text }, ...more })
const always = typed("allow", { always: true })
const resolved = (name) => ({
  effect: "interaction-resolved",
  runId: "dr_run",
  inputId: "in_run",
  requestId: `rq_${name}`,
})
const granted = (grant) => closed("earlier", "allowed", { grant })
const answered = (answer) => ({ ...closed("q", "answered"), text: { answers: [[answer]] } })
const pending = [running, asked("a")]
const permission = (more = {}) => ({ request: asked("a", more).data, details })
const decided = (resolution) => [event("request.decided", { requestId: "rq_a", resolution }, { text: { details } })]

export const requests = {
  "requests-respond": {
    "allows one request once, also while draining": {
      given: [pending, asked("b", { grant: "a" })],
      facts: draining,
      when: typed("allow"),
      events: [closed("a", "allowed", { grant: undefined })],
      outcome: resolved("a"),
      again: { refusal: "request_closed" },
    },
    "denies by word": {
      given: pending,
      when: typed(" deny\n"),
      events: [closed("a", "denied")],
      outcome: resolved("a"),
    },
    "denies by a confirmation": {
      given: pending,
      when: { requestId: "rq_a", response: { kind: "confirm", accepted: false } },
      events: [closed("a", "denied")],
      outcome: resolved("a"),
    },
    "with always, allows its like too": {
      given: [pending, asked("b", { grant: "a" }), asked("c")],
      when: always,
      events: [closed("a", "allowed", { grant: "a" }), closed("b", "allowed")],
      outcome: resolved("a"),
    },
    "makes the last grant": {
      given: [many(limits.standingGrants - 1, granted), pending],
      when: always,
      events: [closed("a", "allowed", { grant: "a" })],
      outcome: resolved("a"),
    },
    "makes no more": {
      given: [many(limits.standingGrants, granted), pending],
      when: always,
      refusal: "invalid_answer",
    },
    "makes no grant of a denial": { given: pending, when: typed("deny", { always: true }), refusal: "invalid_answer" },
    "makes none of a request that has no like": {
      given: [running, asked("a", { grant: undefined })],
      when: always,
      refusal: "invalid_answer",
    },
    "answers a question, whatever the word": {
      given: [running, question],
      when: typed("deny", { requestId: "rq_q" }),
      events: [answered("deny")],
      outcome: resolved("q"),
    },
    "takes an option by its number": {
      given: [running, question],
      when: typed("2", { requestId: "rq_q" }),
      events: [answered("blue")],
      outcome: resolved("q"),
    },
    "rejects a question": {
      given: [running, question],
      when: { requestId: "rq_q", response: { kind: "reject" } },
      events: [closed("q", "denied")],
      outcome: resolved("q"),
    },
    "takes no other word for a permission": { given: pending, when: typed("yes"), refusal: "invalid_answer" },
    "needs the request": { given: running, when: typed("allow"), refusal: "request_not_found" },
    "needs the expected run": { given: pending, when: typed("allow", { runId: "dr_old" }), refusal: "run_changed" },
    "needs the right to approve for a permission": {
      given: pending,
      facts: asCi({ capabilities: ["sessions:respond"] }),
      when: typed("allow"),
      refusal: "capability_missing",
    },
    "takes only the owner's words where the run has the host's Docker": {
      given: [withDocker, running, question],
      facts: asCi(),
      when: typed("red", { requestId: "rq_q" }),
      refusal: "owner_only",
    },
  },
  "request.open": {
    "waits for a caller": { given: running, when: permission(), events: [asked("a")] },
    "takes the last place, and is cancelled past it": {
      given: [running, many(limits.pendingRequests - 1, asked)],
      when: permission(),
      events: ["request.opened"],
      again: { events: decided("cancelled") },
    },
    "is denied by the mode": {
      given: [running, mode("deny-unapproved")],
      when: permission(),
      events: decided("denied"),
    },
    "is allowed as an edit": {
      given: [running, mode("accept-edits")],
      when: permission({ workspaceEdit: true }),
      events: decided("allowed"),
    },
    "is asked as anything else": {
      given: [running, mode("accept-edits")],
      when: permission(),
      events: ["request.opened"],
    },
    "is allowed by a grant, whatever the mode": {
      given: [granted("a"), running, mode("deny-unapproved")],
      when: permission(),
      events: decided("allowed"),
    },
    "gets no grant for a profile that is capped at denial": {
      given: [granted("a"), started("run", { ...byCi, cap: "deny-unapproved" })],
      when: permission(),
      events: decided("denied"),
    },
    "is cancelled while its run stops": {
      given: [running, mode("yolo"), stopping("interrupted")],
      when: permission(),
      events: decided("cancelled"),
    },
    "is cancelled after its run": { given: [ended, mode("yolo")], when: permission(), events: decided("cancelled") },
  },
  "request.withdraw": {
    "closes that request alone": {
      given: [pending, asked("b")],
      when: { requestId: "rq_b" },
      events: [closed("b", "cancelled")],
      again: unchanged,
    },
  },
}
