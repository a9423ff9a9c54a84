import { describe, expect, test } from "vitest"
import { owner } from "../../src/domain/authority.ts"
import { decideBulletin } from "../../src/domain/decisions/bulletins.ts"
import { limits } from "../../src/domain/limits.ts"
import {
  after,
  asked,
  check,
  closed,
  draining,
  ended,
  many,
  mode,
  queued,
  replacing,
  running,
  starting,
  steered,
  stopping,
} from "./decision-cases.ts"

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

test.for([
  ["handled", { type: "steer.advance", inputId: "in_s", progress: "handled" }],
  ["unavailable", { type: "run.lose" }],
])("a steer's receipt is settled as %s", ([delivery, report]) => {
  const decision = after([...running, steered("s")])
  decideBulletin(decision, { runId: "dr_run", ...report })
  expect(decision.verdict.settlements).toEqual([{ caller: owner.id, key: "s", changes: { receipt: { delivery } } }])
})

describe.each(Object.keys(reports))("%s", (type) => {
  test.for(reports[type])("%s", ([, given, report, then, facts]) =>
    check((decision) => decideBulletin(decision, { type, runId: "dr_run", ...report }), given, then, facts),
  )
})
