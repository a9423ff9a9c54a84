import { limits } from "../../../../src/domain/limits.ts"
import {
  asCi,
  blueprint,
  byCi,
  capacity,
  created,
  ended,
  event,
  expectedRunId,
  FIRST,
  inSession,
  MAIN,
  many,
  message,
  note,
  PARENT,
  running,
  runsBelow,
  started,
  stopping,
  withDocker,
  worker,
} from "../fixtures.ts"

const task = { blueprint: blueprint({ ancestors: [MAIN] }), message }
const taskWith = (setup) => ({ ...task, blueprint: blueprint({ ancestors: [MAIN], ...setup }) })
const spawned = (count) => ({
  effect: "spawned-worker",
  sessionId: `dr_${count}`,
  runId: `dr_${count}`,
  inputId: `in_${count}`,
  delegationId: `dl_${count}`,
  parentSessionId: MAIN,
  workingPath: "/p",
})
const spawns = (count, { setup, notes = [], run, delegation } = {}) => ({
  events: inSession(
    `dr_${count}`,
    event("session.created", setup),
    notes,
    event("input.accepted"),
    event("run.started", run),
    event("delegation.created", delegation),
  ),
  outcome: spawned(count),
})
const briefing = "Deliver:\n- résumé\nThe result is accepted if:\n- it builds"
const below = (name, ancestors) => inSession(`dr_${name}`, created({ ancestors }), started(name))
const interrupts = (...interruptedRunIds) => ({ effect: "interruption-requested", interruptedRunIds })
const reports = (sessionId, data) => ({
  events: inSession(sessionId, event("report.received", { fromSessionId: MAIN, ...data }, { text: message.content })),
  outcome: { effect: "report-delivered", targetSessionId: sessionId },
})

export const workers = {
  spawn: {
    "starts another Worker each time": {
      given: running,
      when: { ...task, wake: true },
      ...spawns(1, { delegation: { parentSessionId: MAIN, objectiveAt: FIRST + 1, wake: true } }),
      again: spawns(2),
    },
    "briefs the Worker before its task": {
      given: running,
      when: { ...task, deliverables: ["résumé"], acceptanceCriteria: ["it builds"] },
      ...spawns(1, {
        notes: [event("report.received", { bytes: Buffer.byteLength(briefing) }, { text: { text: briefing } })],
        run: { noteCount: 1 },
        delegation: { wake: false },
      }),
    },
    "holds the Worker to its parent's mode": {
      given: running,
      when: taskWith({ authorization: "yolo" }),
      ...spawns(1, { setup: { authorization: "ask-for-approval", ceiling: "ask-for-approval" } }),
    },
    "passes on who wrote the parent's input": {
      given: started("run", byCi),
      when: task,
      ...spawns(1, { run: byCi, delegation: byCi }),
    },
    "needs a run": { given: ended, when: task, refusal: "turn_idle" },
    "needs one that is not stopping": { given: [running, stopping("interrupted")], when: task, refusal: "run_changed" },
    "is refused above the parent's mode": {
      given: running,
      when: { ...task, authorization: "accept-edits" },
      refusal: "authorization_above_cap",
    },
    "is refused at the deepest level": {
      given: [created({ ancestors: many(capacity.maxDepth, (name) => `dr_${name}`) }), running],
      when: task,
      refusal: "capacity_reached",
    },
    "is refused past a parent's share of runs": {
      given: running,
      facts: runsBelow([MAIN], capacity.maxWorkersPerParent),
      when: task,
      refusal: "capacity_reached",
    },
    "cannot leave the parent's container": {
      given: [created({ runtime: "docker" }), running],
      when: task,
      refusal: "worker_authority",
    },
    "cannot have a folder that the parent lacks": {
      given: running,
      when: taskWith({ bindings: [{ name: "near", path: "/private" }] }),
      refusal: "worker_authority",
    },
  },
  "interrupt-descendants": {
    "stops every run below, and no other": {
      given: [running, below("a", [MAIN]), below("b", [MAIN, "dr_a"]), below("c", [PARENT])],
      events: ["dr_a", "dr_b"].flatMap((id) => inSession(id, stopping("ancestor_interrupted"))),
      outcome: interrupts("dr_a", "dr_b"),
      again: { events: [], outcome: interrupts("dr_a", "dr_b") },
    },
    "changes nothing without Workers": { events: [], outcome: interrupts() },
    "needs the expected run": { given: ended, when: { expectedRunId }, refusal: "run_changed" },
  },
  report: {
    "leaves the parent a note each time": {
      given: worker(),
      when: { message },
      ...reports(PARENT, { createdOrder: 1 }),
      again: reports(PARENT, { createdOrder: 2 }),
    },
    "goes to the session that it names, with its author": {
      given: [worker(), inSession("dr_x", created())],
      facts: asCi(),
      when: { message, targetId: "dr_x" },
      ...reports("dr_x", byCi),
    },
    "takes the last place": {
      given: [worker(), inSession(PARENT, Array(limits.unreadReports - 1).fill(note()))],
      when: { message },
      ...reports(PARENT),
      again: { refusal: "queue_capacity_reached" },
    },
    "takes the last byte": {
      given: [worker(), inSession(PARENT, note({ bytes: limits.inputBytes - 1 }))],
      when: { message },
      ...reports(PARENT),
      again: { refusal: "queue_capacity_reached" },
    },
    "needs someone to go to": { when: { message }, refusal: "no_parent" },
    "takes no profile's words to an agent with the host's Docker": {
      given: inSession("dr_x", withDocker),
      facts: asCi(),
      when: { message, targetId: "dr_x" },
      refusal: "owner_only",
    },
  },
}
