import { describe, test } from "vitest"
import { decide } from "../../src/domain/decisions/decide.ts"
import { limits } from "../../src/domain/limits.ts"
import {
  asked,
  capped,
  check,
  closed,
  draining,
  ended,
  environment,
  event,
  expectedRunId,
  full,
  granted,
  input,
  lacksKey,
  many,
  message,
  mode,
  paused,
  question,
  queued,
  queues,
  replacing,
  running,
  starts,
  steered,
  stopping,
  typed,
} from "./decision-cases.ts"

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

describe.each(Object.keys(commands))("%s", (name) => {
  test.for(commands[name])("%s", ([, given, command, then, facts]) =>
    check((decision) => decide(decision, name, command), given, then, facts),
  )
})
