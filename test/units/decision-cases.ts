import { expect } from "vitest"
import { owner } from "../../src/domain/authority.ts"
import { Verdict } from "../../src/domain/decisions/decision.ts"
import { idsFrom } from "../../src/domain/ids.ts"

// Each case is: its name, the events given, the command, and then the events recorded or the code of the refusal.
// An expected event is its type, or its type with some of its data.

const setup = {
  agent: "shell",
  runner: "shell",
  runtime: "local",
  projectPath: "/p",
  checkoutPath: "/p",
  workspace: { path: "/p" },
  bindings: [],
  ancestors: [],
  authorization: "ask-for-approval",
  requiredVariables: [],
  steering: true,
  titled: true,
}

export const event = (type, data = {}, runId = undefined) => ({ type, data, runId })
export const input = (name, bytes = 1) => ({ inputId: `in_${name}`, bytes })
export const starting = [
  event("input.accepted", input("run")),
  event("run.started", { ...input("run"), createdOrder: 1 }, "dr_run"),
]
export const running = [...starting, event("input.delivered", input("run"))]
export const ended = [...running, event("run.completed")]
export const queued = (name, bytes) => event("input.queued", input(name, bytes), `dr_${name}`)
export const steered = (name) => event("input.steered", { ...input(name), idempotencyKey: name })
export const paused = (reason = "requested") => event("queue.paused", { reason })
export const stopping = (reason) => event("run.stopping", { reason })
export const replacing = [...running, event("input.replacing", input("new"), "dr_new"), stopping("replaced")]
export const asked = (name, more = {}) =>
  event("request.opened", { requestId: `rq_${name}`, kind: "permission", grant: name, ...more })
export const question = asked("q", { kind: "question", questionCount: 1, grant: undefined })
export const mode = (name) => event("session.authorization_changed", { mode: name })
export const many = (count, make) => Array.from({ length: count }, (_, index) => make(`n${index}`))
export const granted = (count) => many(count, (grant) => event("request.closed", { grant }))

export const message = { content: { text: "x" }, bytes: 1, sha256: "digest" }
export const environment = { variables: { PATH: "/bin" } }
export const expectedRunId = "dr_run"
export const typed = (text, more = {}) => ({ requestId: "rq_a", response: { kind: "text", text }, ...more })
export const closed = (name, resolution) => ["request.closed", { requestId: `rq_${name}`, resolution }]

export const full = { activeRuns: Array(64).fill({ ancestors: [] }) }
export const draining = { draining: true }
export const lacksKey = { missingVariables: () => ["KEY"] }
export const capped = { caller: { ...owner, id: "profile:ci", cap: "ask-for-approval" } }

export const starts = ["input.accepted", "run.started"]
export const queues = ["input.accepted", "input.queued"]

const factsWith = (changes) => ({
  caller: owner,
  idempotencyKey: "key",
  nowMs: 0,
  nextSequence: 1,
  newId: idsFrom(() => "fresh"),
  draining: false,
  activeRuns: [],
  capacity: { maxActiveRuns: 64 },
  session: () => undefined,
  capOf: () => "ask-for-approval",
  missingVariables: () => [],
  textDigest: () => "digest",
  questionsAt: () => [],
  hadRequest: () => false,
  ...changes,
})

export const after = (given, facts = {}) => {
  const past = new Verdict(factsWith()).create(() => ({ data: setup, text: {} }))
  for (const earlier of given) past.record(earlier)
  return new Verdict(factsWith({ nextSequence: past.session.sequence + 1, ...facts })).on(past.session)
}

export const check = (act, given, then, facts) => {
  const decision = after(given, facts)
  if (typeof then === "string") return expect(() => act(decision)).toThrow(expect.objectContaining({ code: then }))
  act(decision)
  const expected = then.map((one) => (typeof one === "string" ? { type: one } : { type: one[0], data: one[1] }))
  expect(decision.verdict.events).toMatchObject(expected)
}
