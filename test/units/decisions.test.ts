import { describe, expect, test } from "vitest"
import { owner } from "../../src/domain/authority.ts"
import { decide } from "../../src/domain/decisions/decide.ts"
import { Verdict } from "../../src/domain/decisions/decision.ts"
import { decideReport } from "../../src/domain/decisions/reports.ts"
import { limits } from "../../src/domain/limits.ts"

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

const event = (type, data = {}, runId = undefined) => ({ type, data, runId })
const input = (name, bytes = 1) => ({ inputId: `in_${name}`, bytes })
const starting = [
  event("input.accepted", input("run")),
  event("run.started", { ...input("run"), createdOrder: 1 }, "dr_run"),
]
const running = [...starting, event("input.delivered", input("run"))]
const ended = [...running, event("run.completed")]
const queued = (name, bytes) => event("input.queued", input(name, bytes), `dr_${name}`)
const steered = (name) => event("input.steered", { ...input(name), idempotencyKey: name })
const paused = (reason = "requested") => event("queue.paused", { reason })
const stopping = (reason) => event("run.stopping", { reason })
const replacing = [...running, event("input.replacing", input("new"), "dr_new"), stopping("replaced")]
const asked = (name, more = {}) =>
  event("request.opened", { requestId: `rq_${name}`, kind: "permission", grant: name, ...more })
const question = asked("q", { kind: "question", questionCount: 1, grant: undefined })
const mode = (name) => event("session.authorization_changed", { mode: name })
const many = (count, make) => Array.from({ length: count }, (_, index) => make(`n${index}`))
const granted = (count) => many(count, (grant) => event("request.closed", { grant }))

const message = { content: { text: "x" }, bytes: 1, sha256: "digest" }
const environment = { variables: { PATH: "/bin" } }
const expectedRunId = "dr_run"
const typed = (text, more = {}) => ({ requestId: "rq_a", response: { kind: "text", text }, ...more })
const closed = (name, resolution) => ["request.closed", { requestId: `rq_${name}`, resolution }]

const full = { activeRuns: Array(64).fill({ ancestors: [] }) }
const draining = { draining: true }
const lacksKey = { missingVariables: () => ["KEY"] }
const capped = { caller: { ...owner, id: "profile:ci", cap: "ask-for-approval" } }

const starts = ["input.accepted", "run.started"]
const queues = ["input.accepted", "input.queued"]

const commands = {
  create: [
    ["keeps its environment", [], { environment }, ["session.environment_changed"]],
    ["has nothing to add without one", [], {}, []],
    ["is refused while draining", [], {}, "host_draining", draining],
  ],
  launch: [
    [
      "starts a run",
      [],
      { message, authorization: "yolo" },
      ["input.accepted", ["run.started", { authorization: "yolo" }]],
    ],
    ["is refused at capacity", [], { message }, "capacity_reached", full],
    ["is refused above the caller's cap", [], { message, authorization: "yolo" }, "authorization_above_cap", capped],
    ["is refused without its variables", [], { message }, "environment_required", lacksKey],
  ],
  start: [
    ["saves a new thinking level", ended, { message, thinking: "high" }, ["session.thinking_changed", ...starts]],
    [
      "saves no setting twice",
      [event("session.thinking_changed", { thinking: "high" }), event("session.environment_changed", environment)],
      { message, thinking: "high", environment },
      starts,
    ],
    ["passes a paused queue", [queued("a"), paused()], { message }, starts],
    ["is refused during a run", running, { message }, "session_not_idle"],
  ],
  message: [
    ["starts when idle", ended, { message }, starts],
    ["queues during a run, even at capacity", running, { message }, queues, full],
    ["passes a paused queue", [queued("a"), paused()], { message }, starts],
    ["cannot queue a thinking level", running, { message, thinking: "low" }, "thinking_level_requires_idle_session"],
    [
      "cannot queue a mode",
      running,
      { message, authorization: "yolo" },
      "run_authorization_override_requires_idle_session",
    ],
  ],
  "follow-up": [
    ["starts when idle", ended, { message }, starts],
    ["waits in a paused queue", [paused()], { message }, queues],
    ["is held without its variables", ended, { message }, [...queues, "input.held"], lacksKey],
    ["takes the last place", [...running, ...many(limits.queueEntries - 1, queued)], { message }, queues],
    [
      "leaves room for unread steers",
      [...running, steered("s"), ...many(limits.queueEntries - 1, queued)],
      { message },
      "queue_capacity_reached",
    ],
    ["takes the last byte", [...running, queued("a", limits.queueBytes - 1)], { message }, queues],
    ["is refused past it", [...running, queued("a", limits.queueBytes)], { message }, "queue_byte_capacity_reached"],
  ],
  steer: [
    ["enters the run", running, { message, expectedRunId }, ["input.accepted", "input.steered"]],
    ["needs a run", ended, { message }, "turn_idle"],
    ["needs the expected run", running, { message, expectedRunId: "dr_other" }, "run_changed"],
    ["is refused by a run that is stopping", [...running, stopping("interrupted")], { message }, "run_changed"],
    [
      "is refused past the limit",
      [...running, ...many(limits.unreadSteers, steered)],
      { message },
      "steering_capacity_reached",
    ],
    [
      "cannot enter a run above the caller's cap",
      [...running, mode("yolo")],
      { message },
      "authorization_above_cap",
      capped,
    ],
  ],
  promote: [
    [
      "moves an entry into the run",
      [...running, queued("a")],
      { followUpId: "in_a", expectedRunId },
      [["input.promoted", { queuedRunId: "dr_a" }]],
    ],
    [
      "cannot move it twice",
      [...running, queued("a"), event("input.promoted", input("a"))],
      { followUpId: "in_a", expectedRunId },
      "follow_up_not_found",
    ],
    ["needs the expected run", [...ended, queued("a")], { followUpId: "in_a", expectedRunId }, "run_changed"],
  ],
  replace: [
    [
      "stops the run and closes its requests",
      [...running, asked("a")],
      { message, expectedRunId },
      ["input.accepted", "input.replacing", "run.stopping", closed("a", "cancelled")],
    ],
    ["cannot replace twice", replacing, { message, expectedRunId }, "run_changed"],
    ["is refused while draining", running, { message, expectedRunId }, "host_draining", draining],
  ],
  interrupt: [
    ["stops the run, also while draining", running, {}, [["run.stopping", { reason: "interrupted" }]], draining],
    ["changes nothing the second time", [...running, stopping("interrupted")], {}, []],
    ["calls a replacement off", replacing, {}, [["run.stopping", { reason: "interrupted" }]]],
    ["needs the expected run", ended, { expectedRunId }, "run_changed"],
  ],
  "queue-pause": [
    ["pauses", [], { queueRevision: 0 }, [["queue.paused", { reason: "requested" }]]],
    ["changes nothing the second time", [paused()], {}, []],
    ["needs the current revision", [queued("a")], { queueRevision: 0 }, "queue_revision_changed"],
  ],
  "queue-resume": [
    [
      "starts the first entry",
      [queued("a"), queued("b"), paused()],
      {},
      ["queue.resumed", ["run.started", { inputId: "in_a" }]],
    ],
    [
      "releases what lacked an environment",
      [queued("a"), event("input.held", { ...input("a"), reason: "environment_required" })],
      { environment },
      ["session.environment_changed", "input.released", "run.started"],
    ],
    ["changes nothing in a running queue", [...running, queued("a")], {}, []],
    ["is refused at capacity", [queued("a"), paused()], {}, "capacity_reached", full],
  ],
  "queue-reorder": [
    [
      "gives a new order",
      [queued("a"), queued("b")],
      { followUpIds: ["in_b", "in_a"], queueRevision: 2 },
      [["queue.reordered", { followUpIds: ["in_b", "in_a"] }]],
    ],
    [
      "needs every entry once",
      [queued("a"), queued("b")],
      { followUpIds: ["in_a", "in_a"], queueRevision: 2 },
      "queue_order_mismatch",
    ],
    [
      "cannot be repeated at the old revision",
      [queued("a"), event("queue.reordered", { followUpIds: ["in_a"] })],
      { followUpIds: ["in_a"], queueRevision: 1 },
      "queue_revision_changed",
    ],
  ],
  "queue-edit": [
    [
      "may shrink an entry of a full queue",
      [queued("a", limits.queueBytes)],
      { followUpId: "in_a", message, queueRevision: 1 },
      [["input.edited", { bytes: 1 }]],
    ],
    [
      "lowers the entry's cap to its editor's",
      [queued("a")],
      { followUpId: "in_a", message, queueRevision: 1 },
      [["input.edited", { cap: "ask-for-approval" }]],
      capped,
    ],
    ["needs the entry", [], { followUpId: "in_a", message, queueRevision: 0 }, "follow_up_not_found"],
  ],
  "queue-withdraw": [
    [
      "takes an entry once, however often it is named",
      [queued("a"), paused()],
      { followUpIds: ["in_a", "in_a"] },
      ["input.withdrawn"],
    ],
    [
      "lifts the host's pause with the last entry",
      [queued("a"), paused("run_failed")],
      { followUpIds: ["in_a"] },
      ["input.withdrawn", "queue.resumed"],
    ],
    ["refuses an ambiguous prefix", [queued("a1"), queued("a2")], { followUpIds: ["in_a"] }, "ambiguous_id"],
  ],
  "queue-adopt": [
    [
      "releases what a revoked profile queued",
      [queued("a"), event("input.held", { ...input("a"), reason: "profile_revoked" })],
      { followUpIds: ["in_a"] },
      [["input.released", { adopted: true }], "run.started"],
    ],
    ["changes nothing for an entry that is not held", [...running, queued("a")], { followUpIds: ["in_a"] }, []],
    ["needs the entry", [], { followUpIds: ["in_a"] }, "follow_up_not_found"],
  ],
  "requests-respond": [
    [
      "makes the last grant",
      [...granted(limits.standingGrants - 1), ...running, asked("a")],
      typed("allow", { always: true }),
      [closed("a", "allowed")],
    ],
    [
      "makes no more",
      [...granted(limits.standingGrants), ...running, asked("a")],
      typed("allow", { always: true }),
      "invalid_answer",
    ],
    [
      "allows one request, also while draining",
      [...running, asked("a"), asked("b", { grant: "a" })],
      typed("allow"),
      [closed("a", "allowed")],
      draining,
    ],
    [
      "with always, allows its like too",
      [...running, asked("a"), asked("b", { grant: "a" }), asked("c")],
      typed("allow", { always: true }),
      [closed("a", "allowed"), closed("b", "allowed")],
    ],
    ["answers a question", [...running, question], typed("deny", { requestId: "rq_q" }), [closed("q", "answered")]],
    ["takes no other word for a permission", [...running, asked("a")], typed("yes"), "invalid_answer"],
    ["cannot answer twice", running, typed("allow"), "request_closed", { hadRequest: () => true }],
  ],
  rename: [["renames", [], { title: "New" }, ["session.renamed"], draining]],
  archive: [
    ["archives", [], {}, ["session.archived"]],
    ["changes nothing the second time", [event("session.archived")], {}, []],
  ],
  unarchive: [
    ["brings a session back", [event("session.archived")], {}, ["session.unarchived"]],
    ["changes nothing otherwise", [], {}, []],
  ],
  "authorization-set": [
    [
      "decides pending permissions, and no question",
      [...running, asked("a"), question],
      { mode: "yolo" },
      ["session.authorization_changed", closed("a", "allowed")],
    ],
    [
      "stays within the run's cap",
      [event("run.started", { ...input("run"), cap: "ask-for-approval" }), asked("a")],
      { mode: "yolo" },
      ["session.authorization_changed"],
    ],
    ["is refused above the caller's cap", [], { mode: "yolo" }, "authorization_above_cap", capped],
  ],
  "authorization-clear": [
    ["goes back to the agent's mode", [mode("yolo")], {}, [["session.authorization_changed", { mode: null }]]],
  ],
}

const completed = { ending: { outcome: "completed" } }
const failed = { ending: { outcome: "failed", error: { code: "agent_exited", message: "" } } }
const permission = (more = {}) => ({ request: asked("a", more).data, details: {} })
const decided = (resolution) => [["request.decided", { resolution }]]
const returned = (name) => ["input.returned", { inputId: `in_${name}` }]

const reports = {
  "input.deliver": [
    ["marks the input", starting, {}, ["input.delivered"]],
    ["changes nothing the second time", running, {}, []],
  ],
  "steer.advance": [
    [
      "makes an item of a steer that was read",
      [...running, steered("s")],
      { inputId: "in_s", progress: "read" },
      [["input.delivered", { createdOrder: 2 }]],
    ],
    ["notes one that was taken", [...running, steered("s")], { inputId: "in_s", progress: "taken" }, ["input.taken"]],
    ["changes nothing for one that is gone", running, { inputId: "in_s", progress: "read" }, []],
  ],
  "request.open": [
    [
      "takes the last place",
      [...running, ...many(limits.pendingRequests - 1, asked)],
      permission(),
      ["request.opened"],
    ],
    ["waits for a caller", running, permission(), ["request.opened"]],
    ["is denied by the mode", [...running, mode("deny-unapproved")], permission(), decided("denied")],
    [
      "is allowed as an edit",
      [...running, mode("accept-edits")],
      permission({ workspaceEdit: true }),
      decided("allowed"),
    ],
    ["is asked as anything else", [...running, mode("accept-edits")], permission(), ["request.opened"]],
    ["is cancelled after its run", [...ended, mode("yolo")], permission(), decided("cancelled")],
    [
      "is cancelled past the limit",
      [...running, ...many(limits.pendingRequests, asked)],
      permission(),
      decided("cancelled"),
    ],
  ],
  "run.end": [
    [
      "starts the next entry",
      [...running, queued("a")],
      completed,
      [["run.completed", { followed: true }], "run.started"],
    ],
    [
      "starts an unread steer before the queue",
      [...running, queued("a"), steered("s"), steered("t")],
      completed,
      [returned("t"), returned("s"), "run.completed", ["run.started", { inputId: "in_s" }]],
    ],
    [
      "pauses entries after a failure",
      [...running, queued("a"), asked("a")],
      failed,
      [closed("a", "cancelled"), ["queue.paused", { reason: "run_failed" }], "run.failed"],
    ],
    [
      "pauses entries while draining",
      [...running, queued("a")],
      completed,
      [["queue.paused", { reason: "host_stopped" }], "run.completed"],
      draining,
    ],
    [
      "rejects an input that never arrived",
      starting,
      failed,
      [["input.rejected", { reason: "agent_exited" }], "run.failed"],
    ],
    ["honours a cancel that was acknowledged", [...running, stopping("interrupted")], completed, ["run.cancelled"]],
    [
      "fails at the time limit",
      [...running, stopping("time_limit")],
      completed,
      [["run.failed", { code: "time_limit_reached" }]],
    ],
    [
      "starts a replacement before the queue",
      [queued("a"), ...replacing],
      completed,
      ["run.cancelled", ["run.started", { inputId: "in_new" }]],
    ],
    ["changes nothing the second time", ended, failed, []],
  ],
  "run.lose": [
    [
      "never resends what may have arrived",
      [...starting, steered("s")],
      {},
      ["input.unconfirmed", "input.unconfirmed", ["run.failed", { code: "host_lost" }]],
    ],
    ["keeps a replacement", replacing, {}, [returned("new"), ["queue.paused", { reason: "host_lost" }], "run.failed"]],
    ["changes nothing the second time", ended, {}, []],
  ],
}

const factsWith = (changes) => ({
  caller: owner,
  idempotencyKey: "key",
  nowMs: 0,
  nextSequence: 1,
  newId: (prefix) => `${prefix}_fresh`,
  draining: false,
  activeRuns: [],
  capacity: { maxActiveRuns: 64 },
  session: () => undefined,
  capOf: () => "ask-for-approval",
  missingVariables: () => [],
  textDigest: () => "digest",
  hadRequest: () => false,
  ...changes,
})

const after = (given, facts = {}) => {
  const past = new Verdict(factsWith()).create(() => ({ data: setup, text: {} }))
  for (const earlier of given) past.record(earlier)
  return new Verdict(factsWith({ nextSequence: past.session.sequence + 1, ...facts })).on(past.session)
}

const check = (act, given, then, facts) => {
  const decision = after(given, facts)
  if (typeof then === "string") return expect(() => act(decision)).toThrow(expect.objectContaining({ code: then }))
  act(decision)
  const expected = then.map((one) => (typeof one === "string" ? { type: one } : { type: one[0], data: one[1] }))
  expect(decision.verdict.events).toMatchObject(expected)
}

test.for([
  ["handled", { type: "steer.advance", inputId: "in_s", progress: "handled" }],
  ["unavailable", { type: "run.lose" }],
])("a steer's receipt is settled as %s", ([delivery, report]) => {
  const decision = after([...running, steered("s")])
  decideReport(decision, { runId: "dr_run", ...report })
  expect(decision.verdict.settlements).toEqual([{ caller: owner.id, key: "s", changes: { receipt: { delivery } } }])
})

describe.each(Object.keys(commands))("%s", (name) => {
  test.for(commands[name])("%s", ([, given, command, then, facts]) =>
    check((decision) => decide(decision, name, command), given, then, facts),
  )
})

describe.each(Object.keys(reports))("%s", (type) => {
  test.for(reports[type])("%s", ([, given, report, then, facts]) =>
    check((decision) => decideReport(decision, { type, runId: "dr_run", ...report }), given, then, facts),
  )
})
