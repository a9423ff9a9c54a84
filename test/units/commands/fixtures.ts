import { createHash } from "node:crypto"
import { owner } from "../../../src/domain/authority.ts"

export const MAIN = "dr_main"
export const PARENT = "dr_parent"
/** The sequence of a command's first event, which is past that of any given one. */
export const FIRST = 10_000

/** `more` is the rest of the event: its run, session or text. */
export const event = (type, data = {}, more = {}) => ({ type, data, ...more })
export const inSession = (sessionId, ...events) =>
  events.flat(Number.POSITIVE_INFINITY).map((one) => ({ ...one, sessionId }))
export const many = (count, make) => Array.from({ length: count }, (_, index) => make(`n${index}`))

// Sessions

export const created = (setup = {}) =>
  event(
    "session.created",
    {
      agent: "claude",
      runner: "claude",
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
      ...setup,
    },
    { text: { title: "A task", definition: { name: "claude", source: "built-in", runner: "claude" } } },
  )
export const blueprint = (setup) => () => {
  const { data, text } = created(setup)
  return { data, text }
}
export const withDocker = created({ hostDocker: true })
export const mode = (name) => event("session.authorization_changed", { mode: name })

// Runs and inputs. The input `a` has the id `in_a` and the text "a", and its run is `dr_a`.

export const input = (name, more = {}) => ({ inputId: `in_${name}`, bytes: 1, ...more })
const inputEvent = (type, name, data, runId = `dr_${name}`) => [
  event("input.accepted", { inputId: `in_${name}` }, { runId, text: { text: name } }),
  event(type, input(name, data), { runId }),
]
export const started = (name, data = {}) =>
  inputEvent("run.started", name, { nodeId: `in_${name}`, createdOrder: 1, kind: "user_message", ...data })
export const delivered = (name) => event("input.delivered", { inputId: `in_${name}` })
export const starting = started("run")
export const running = [starting, delivered("run")]
export const ended = [running, event("run.completed", { lastOrder: 1, followed: false })]
export const stopping = (reason) => event("run.stopping", { reason })
export const replacement = (data) => [inputEvent("input.replacing", "new", data), stopping("replaced")]
export const replacing = [running, replacement()]
export const steered = (name) => inputEvent("input.steered", name, { idempotencyKey: name }, "dr_run")
export const queued = (name, data) => inputEvent("input.queued", name, data)
export const held = (name, reason) => event("input.held", { inputId: `in_${name}`, reason })
export const paused = (reason = "requested") => event("queue.paused", { reason })
export const note = (data = {}) =>
  event("report.received", {
    nodeId: "nd_a",
    createdOrder: 1,
    kind: "report",
    fromSessionId: "dr_x",
    bytes: 1,
    ...data,
  })

// Requests

export const details = { tool: "bash", title: "Run make" }
export const asked = (name, more = {}) =>
  event("request.opened", { requestId: `rq_${name}`, kind: "permission", grant: name, ...more }, { text: { details } })
export const question = event(
  "request.opened",
  { requestId: "rq_q", kind: "question", questionCount: 1 },
  { text: { details: { questions: [{ text: "Which?", options: ["red", "blue"], multiple: false }] } } },
)
export const closed = (name, resolution, more = {}) =>
  event("request.closed", { requestId: `rq_${name}`, resolution, ...more })

// Workers and worktrees

export const delegationId = "dl_main"
/** MAIN is a Worker of PARENT. */
export const worker = ({ wake = false, ...setup } = {}) => [
  inSession(PARENT, created()),
  created({ ancestors: [PARENT], ...setup }),
  event("delegation.created", { delegationId, parentSessionId: PARENT, objectiveAt: 1, wake }),
]
export const submitted = (revision = 1) => event("delegation.submitted", { delegationId, revision })
export const inWorktree = {
  workspace: { path: "/w" },
  worktree: { path: "/w", origin: "/p", gitDirectory: "/p/.git" },
}
export const worktreeRequested = event("worktree.requested", { idempotencyKey: "make" })
export const worktreeMade = [worktreeRequested, event("worktree.created")]
export const plan = { tree: "tree", checkpoint: "1" }
export const mergeRequested = (more = {}) => event("merge.requested", { ...plan, idempotencyKey: "merge", ...more })
export const wakeQueued = inSession(PARENT, queued("wake", { wakeOf: delegationId }))
export const wake = inSession(PARENT, event("input.accepted"), event("input.queued", { wakeOf: delegationId }))
export const wakeWithdrawn = inSession(PARENT, event("input.withdrawn", { inputId: "in_wake" }))

// Parts of commands

export const digestOf = (text) => createHash("sha256").update(text).digest("hex")
export const message = { content: { text: "x" }, bytes: 1, sha256: digestOf("x") }
export const environment = { variables: { PATH: "/bin" } }
export const expectedRunId = "dr_run"

// Facts

export const capacity = { maxActiveRuns: 64, maxWorkersPerParent: 4, maxDepth: 2 }
export const runsBelow = (ancestors, count) => ({
  activeRuns: many(count, (name) => ({ sessionId: `dr_${name}`, runId: `dr_${name}`, ancestors })),
})
export const full = runsBelow([], capacity.maxActiveRuns)
export const draining = { draining: true }
export const lacksKey = { missingVariables: () => ["KEY"] }
export const byCi = { authors: ["profile:ci"], cap: "ask-for-approval" }
export const asCi = (policy = {}) => ({ caller: { ...owner, id: "profile:ci", cap: "ask-for-approval", ...policy } })
export const asAgentOf = (sessionId) => ({ caller: { ...owner, id: `session:${sessionId}`, sessionId, authors: [] } })
export const revoked = { capOf: () => undefined }

// Results

export const unchanged = { events: [] }
export const startsRun = ["input.accepted", "run.started"]
export const joinsQueue = ["input.accepted", "input.queued"]
export const settled = (key, changes) => ({ caller: owner.id, key, changes })
