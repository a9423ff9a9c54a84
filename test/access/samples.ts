// For each operation, the state that its session is put in and an input that then succeeds.
// An operation of the owner's needs a row only if its input has required fields.
//
// idle      a finished run                                   sessionId, runId, directory
// running   an active run that reads steers, and a queue     and followUpId, queueRevision
// serving   a finished run that has left a job
// asking    a pending permission                             and requestId
// working, ready, accepted    a Worker in a worktree, whose delegation is in that state

const message = { text: "true" }
const session = ({ sessionId }) => ({ sessionId })
const withMessage = ({ sessionId }) => ({ sessionId, message })
const entries = ({ sessionId, followUpId, queueRevision }) => ({ sessionId, followUpIds: [followUpId], queueRevision })
const folder = ({ directory }) => ({ directory })

const delegation =
  (more) =>
  ({ sessionId }) => ({ delegationId: sessionId.replace("dr", "dl"), ...more })

const oneExport = ({ sessionId, exportOperationId }) => ({ sessionId, exportOperationId })

const name = "sample"
const verifier = "0".repeat(64)
const policy = { capabilities: [], scope: { kind: "all" }, cap: "yolo", attachmentRoots: [], exportRoots: [] }
const response = { kind: "confirm", accepted: true }

export const samples = {
  create: ["idle", ({ directory }) => ({ directory, agent: "shell" })],
  launch: ["idle", ({ directory, sessionId }) => ({ directory, agent: "shell", message, fromSessionId: sessionId })],
  search: ["idle", () => ({ query: "true", mode: "lexical" })],
  start: ["idle", withMessage],
  message: ["idle", withMessage],
  "follow-up": ["running", withMessage],
  steer: ["running", withMessage],
  promote: ["running", ({ sessionId, followUpId, runId }) => ({ sessionId, followUpId, expectedRunId: runId })],
  replace: ["running", ({ sessionId, runId }) => ({ sessionId, message, expectedRunId: runId })],
  interrupt: ["running", session],
  "stop-jobs": ["serving", session],
  "queue-pause": ["running", session],
  "queue-resume": ["running", session],
  "queue-reorder": ["running", entries],
  "queue-edit": [
    "running",
    ({ sessionId, followUpId, queueRevision }) => ({ sessionId, followUpId, queueRevision, message }),
  ],
  "queue-withdraw": ["running", entries],
  "queue-adopt": ["running", entries],
  "requests-respond": ["asking", ({ sessionId, requestId }) => ({ sessionId, requestId, response })],
  rename: ["idle", ({ sessionId }) => ({ sessionId, title: "Renamed" })],
  archive: ["idle", session],
  unarchive: ["idle", session],
  "authorization-set": ["idle", ({ sessionId }) => ({ sessionId, mode: "accept-edits" })],
  "authorization-clear": ["idle", session],

  spawn: ["running", withMessage],
  "interrupt-descendants": ["running", session],
  report: ["ready", withMessage],
  merge: ["ready", session],
  discard: ["ready", session],
  "delegations-submit": ["working", delegation({ message })],
  "delegations-accept": ["ready", delegation({ revision: 1, merge: true })],
  "delegations-request-revision": ["ready", delegation({ revision: 1, message })],
  "delegations-reopen": ["accepted", delegation({ message })],
  "delegations-cancel": ["working", delegation()],
  "delegations-list": ["ready", () => ({})],
  "delegations-read": ["ready", delegation()],
  diff: ["ready", session],
  export: ["idle", ({ sessionId }) => ({ sessionId, format: "jsonl" })],
  "export-create": [
    "idle",
    ({ sessionId, directory }) => ({ sessionId, destination: `${directory}/copy`, format: "jsonl", overwrite: true }),
  ],
  // No export runs for long enough, so getting as far as "it is not running" is the success.
  "export-cancel": ["exported", oneExport, 6],
  "export-list": ["exported", session],
  "export-status": ["exported", oneExport],
  "export-read": ["exported", oneExport],
  "export-wait": ["exported", oneExport],
  whoami: ["idle", () => ({})],

  list: ["idle", () => ({})],
  ps: ["idle", () => ({ all: true })],
  status: ["idle", session],
  read: ["idle", session],
  turns: ["idle", session],
  items: ["idle", session],
  "queue-list": ["running", session],
  "requests-list": ["asking", session],
  usage: ["idle", session],
  locate: ["idle", ({ sessionId }) => ({ id: sessionId })],
  "wait-boundary": ["idle", ({ sessionId }) => ({ ids: [sessionId] })],
  wait: ["idle", ({ sessionId }) => ({ sessionIds: [sessionId], condition: "idle" })],
  watch: ["idle", ({ sessionId }) => ({ sessionIds: [sessionId], afterSequence: 0, follow: false })],

  import: ["idle", () => ({ paths: [] })],
  "agents-list": ["idle", folder],
  "agents-show": ["idle", ({ directory }) => ({ directory, name: "shell" })],
  "agents-validate": ["idle", folder],
  "profiles-create": ["idle", () => ({ name, policy, verifier, variables: {} })],
  "profiles-update": ["idle", () => ({ name, policy })],
  "profiles-rotate": ["idle", () => ({ name, verifier })],
  "profiles-revoke": ["idle", () => ({ name })],
}
