import type { InputOf, OperationName } from "../src/domain/operations/index.ts"
import { addProfile, newProfile } from "./profile.ts"
import type { Command } from "./sandbox.ts"
import { echoOf } from "./script.ts"
import type { Stage } from "./stage.ts"

/** One operation, as the CLI and the API spell it. */
export interface Call {
  readonly cli: Command
  /** With this, the CLI gets `--json`. */
  readonly api?: { [Name in OperationName]: readonly [Name, InputOf<Name>] }[OperationName]
  /** What both answers must contain. */
  readonly shows: string
}

/** Each row makes its call anew for every sample, and may prepare the stage first. */
export type Calls = Readonly<Record<string, (stage: Stage) => Call | Promise<Call>>>

const WEEK_MS = 7 * 24 * 3600 * 1000

/** These leave the home as the corpus has it, so they run first. */
export const reads: Calls = {
  "--help": () => ({ cli: ["--help"], shows: "Usage" }),
  completions: () => ({ cli: ["completions", "bash"], shows: "complete" }),
  status: ({ drover }) => ({ cli: ["status"], api: ["host-status", {}], shows: `"pid":${drover.pid}` }),
  ps: ({ newest }) => ({ cli: ["ps"], api: ["ps", {}], shows: newest.id }),
  "ps --all": ({ newest }) => ({ cli: ["ps", "--all"], api: ["ps", { all: true }], shows: newest.id }),
  "ps --all, as a table": ({ old }) => ({ cli: ["ps", "--all"], shows: old.id }),
  "list --all": ({ newest }) => ({ cli: ["sessions", "list", "--all"], api: ["list", {}], shows: newest.id }),
  "list --project": ({ newest: { id, project } }) => ({
    cli: ["sessions", "list", "--project", project],
    api: ["list", { project }],
    shows: id,
  }),
  "list, of a checkout with none": ({ drover }) => ({
    cli: ["sessions", "list"],
    api: ["list", { checkout: drover.work }],
    shows: '"sessions":[]',
  }),
  "list --archived": () => ({
    cli: ["sessions", "list", "--all", "--archived"],
    api: ["list", { archived: true }],
    shows: '"sessions":[]',
  }),
  "sessions status, by a prefix": ({ sessionId }) => {
    const prefix = sessionId.slice(0, -4)
    return { cli: ["sessions", "status", prefix], api: ["status", { sessionId: prefix }], shows: sessionId }
  },
  "sessions status --at": ({ sessionId, corpus }) => {
    const at = Math.floor(corpus.events * (0.2 + 0.6 * Math.random()))
    return {
      cli: ["sessions", "status", sessionId, "--at", at],
      api: ["status", { sessionId, at }],
      shows: '"stateRevision"',
    }
  },
  read: ({ sessionId, messages }) => ({
    cli: ["sessions", "read", sessionId],
    api: ["read", { sessionId }],
    shows: `"createdOrder":${messages},`,
  }),
  "read --full": ({ sessionId, messages }) => ({
    cli: ["sessions", "read", sessionId, "--full", "--json"],
    shows: `"createdOrder":${messages},`,
  }),
  turns: ({ sessionId }) => ({
    cli: ["sessions", "turns", sessionId],
    api: ["turns", { sessionId }],
    shows: '"completed"',
  }),
  "items --around": ({ sessionId, messages }) => {
    const around = Math.ceil(messages * Math.random())
    return {
      cli: ["sessions", "items", sessionId, "--around", around],
      api: ["items", { sessionId, around }],
      shows: `"createdOrder":${around},`,
    }
  },
  "items --run": ({ sessionId }) => ({
    cli: ["sessions", "items", sessionId, "--run", sessionId],
    api: ["items", { sessionId, runId: sessionId }],
    shows: '"createdOrder":2,',
  }),
  usage: ({ old }) => ({ cli: ["usage"], api: ["usage", { by: "session" }], shows: old.id }),
  "usage --by project": ({ corpus }) => ({
    cli: ["usage", "--by", "project"],
    api: ["usage", { by: "project" }],
    shows: `"input_tokens":${corpus.inputTokens},`,
  }),
  "usage --by day": ({ corpus }) => ({
    cli: ["usage", "--by", "day"],
    api: ["usage", { by: "day" }],
    shows: `"input_tokens":${corpus.inputTokens},`,
  }),
  "usage --since 7d": () => ({
    cli: ["usage", "--since", "7d"],
    api: ["usage", { by: "session", sinceMs: Date.now() - WEEK_MS }],
    shows: '"key":"dr_',
  }),
  "usage --session": ({ sessionId }) => ({
    cli: ["usage", "--session", sessionId],
    api: ["usage", { sessionId, by: "session" }],
    shows: sessionId,
  }),
  wait: ({ sessionId }) => ({
    cli: ["wait", sessionId],
    api: ["wait-boundary", { ids: [sessionId] }],
    shows: sessionId,
  }),
  "sessions wait": ({ sessionId }) => ({
    cli: ["sessions", "wait", sessionId, "--condition", "idle"],
    api: ["wait", { sessionIds: [sessionId], condition: "idle" }],
    shows: '"timedOut":false',
  }),
  "attach, to an old session": ({ old: { id } }) => ({ cli: ["attach", id], api: ["locate", { id }], shows: id }),
  "watch, of an old session": ({ old: { id, messages } }) => ({
    cli: ["watch", id, "--from-start", "--no-follow"],
    api: ["watch", { sessionIds: [id], afterSequence: 0, follow: false }],
    shows: `"lastOrder":${messages}`,
  }),
  "watch, of a rare type": () => ({
    cli: ["watch", "--type", "host.started", "--from-start", "--no-follow"],
    api: ["watch", { types: ["host.started"], afterSequence: 0, follow: false }],
    shows: '"host.started"',
  }),
  "projections status": () => ({ cli: ["projections", "status"], api: ["projections-status", {}], shows: '"lag":0' }),
  "agents list": ({ drover }) => ({
    cli: ["agents", "list"],
    api: ["agents-list", { directory: drover.work }],
    shows: '"echo"',
  }),
  "agents show": ({ drover }) => ({
    cli: ["agents", "show", "echo"],
    api: ["agents-show", { directory: drover.work, name: "echo" }],
    shows: "echo-agent",
  }),
  "agents validate": ({ drover }) => ({
    cli: ["agents", "validate"],
    api: ["agents-validate", { directory: drover.work }],
    shows: "echo",
  }),
}

const message = { text: "hello" }
const policyFlags = ["--all", "--capability", "sessions:read"]
const text = ["--text", message.text]

/** The stage is reset after each of these. */
export const changes: Calls = {
  create: ({ drover: { work } }) => ({
    cli: ["sessions", "create", work, "--agent", "echo"],
    api: ["create", { directory: work, agent: "echo" }],
    shows: "created-root",
  }),
  launch: ({ drover: { work } }) => ({
    cli: ["sessions", "launch", work, "--agent", "echo", ...text],
    api: ["launch", { directory: work, agent: "echo", message }],
    shows: "launched-root",
  }),
  "run, to its end": () => ({ cli: ["run", "echo", message.text], shows: echoOf(message.text) }),
  "resume, to its end": ({ sessionId }) => ({ cli: ["resume", sessionId, message.text], shows: echoOf(message.text) }),
  start: ({ sessionId }) => ({
    cli: ["sessions", "start", sessionId, ...text],
    api: ["start", { sessionId, message }],
    shows: "started-run",
  }),
  message: ({ sessionId }) => ({
    cli: ["sessions", "message", sessionId, ...text],
    api: ["message", { sessionId, message }],
    shows: "started-run",
  }),
  "send --queue": async ({ sessionId, hold }) => {
    await hold()
    return {
      cli: ["send", sessionId, message.text, "--queue"],
      api: ["follow-up", { sessionId, message }],
      shows: '"in_',
    }
  },
  steer: async ({ shell }) => {
    const { sessionId, runId: expectedRunId } = await shell()
    return {
      cli: ["sessions", "steer", sessionId, "--expected-run", expectedRunId, ...text],
      api: ["steer", { sessionId, expectedRunId, message }],
      shows: "steered-run",
    }
  },
  promote: async ({ shell, drover }) => {
    const { sessionId, runId: expectedRunId } = await shell()
    const { inputId: followUpId } = await drover.api("follow-up", { sessionId, message })
    return {
      cli: ["sessions", "promote", sessionId, followUpId, "--expected-run", expectedRunId],
      api: ["promote", { sessionId, followUpId, expectedRunId }],
      shows: "promoted-follow-up",
    }
  },
  replace: async ({ sessionId, hold }) => {
    const expectedRunId = await hold()
    return {
      cli: ["sessions", "replace", sessionId, "--expected-run", expectedRunId, ...text],
      api: ["replace", { sessionId, expectedRunId, message }],
      shows: "replaced-run",
    }
  },
  interrupt: async ({ sessionId, hold }) => {
    const expectedRunId = await hold()
    return {
      cli: ["sessions", "interrupt", sessionId, "--expected-run", expectedRunId],
      api: ["interrupt", { sessionId, expectedRunId }],
      shows: "interruption-requested",
    }
  },
  kill: async ({ sessionId, hold }) => ({ cli: ["kill", sessionId], shows: await hold() }),
  "requests list": async ({ sessionId, ask }) => ({
    cli: ["sessions", "requests", "list", sessionId],
    api: ["requests-list", { sessionId }],
    shows: (await ask()).requestId,
  }),
  answer: async ({ sessionId, ask }) => {
    const { runId, requestId } = await ask()
    return {
      cli: ["answer", sessionId, requestId, "allow"],
      api: ["requests-respond", { sessionId, requestId, response: { kind: "confirm", accepted: true } }],
      shows: runId,
    }
  },
  "queue list": async ({ sessionId, queue }) => {
    await queue()
    return {
      cli: ["sessions", "queue", "list", sessionId, "--include-bodies"],
      api: ["queue-list", { sessionId, includeBodies: true }],
      shows: '"second"',
    }
  },
  "queue pause": ({ sessionId }) => ({
    cli: ["sessions", "queue", "pause", sessionId],
    api: ["queue-pause", { sessionId }],
    shows: '"paused"',
  }),
  "queue resume": async ({ sessionId, drover }) => {
    await drover.api("queue-pause", { sessionId })
    return { cli: ["sessions", "queue", "resume", sessionId], api: ["queue-resume", { sessionId }], shows: '"running"' }
  },
  "queue reorder": async ({ sessionId, queue }) => {
    const { followUpIds: before, queueRevision } = await queue()
    const followUpIds = before.toReversed()
    return {
      cli: ["sessions", "queue", "reorder", sessionId, ...followUpIds, "--queue-revision", queueRevision],
      api: ["queue-reorder", { sessionId, followUpIds, queueRevision }],
      shows: JSON.stringify(followUpIds),
    }
  },
  "queue edit": async ({ sessionId, queue }) => {
    const {
      followUpIds: [followUpId = ""],
      queueRevision,
    } = await queue()
    return {
      cli: ["sessions", "queue", "edit", sessionId, followUpId, "--queue-revision", queueRevision, ...text],
      api: ["queue-edit", { sessionId, followUpId, queueRevision, message }],
      shows: `"queueRevision":${queueRevision + 1}`,
    }
  },
  "queue withdraw": async ({ sessionId, queue }) => {
    const { followUpIds } = await queue()
    return {
      cli: ["sessions", "queue", "withdraw", sessionId, ...followUpIds],
      api: ["queue-withdraw", { sessionId, followUpIds }],
      shows: '"followUpIds":[]',
    }
  },
  rename: ({ sessionId }) => {
    const title = `Renamed at ${performance.now()}`
    return {
      cli: ["sessions", "rename", sessionId, title],
      api: ["rename", { sessionId, title }],
      shows: "session-renamed",
    }
  },
  archive: async ({ sessionId, drover }) => {
    await drover.api("unarchive", { sessionId })
    return { cli: ["sessions", "archive", sessionId], api: ["archive", { sessionId }], shows: "session-archived" }
  },
  unarchive: async ({ sessionId, drover }) => {
    await drover.api("archive", { sessionId })
    return { cli: ["sessions", "unarchive", sessionId], api: ["unarchive", { sessionId }], shows: "session-unarchived" }
  },
  "authorization set": async ({ sessionId, drover }) => {
    await drover.api("authorization-clear", { sessionId })
    return {
      cli: ["sessions", "authorization", "set", sessionId, "yolo"],
      api: ["authorization-set", { sessionId, mode: "yolo" }],
      shows: '"yolo"',
    }
  },
  "authorization clear": async ({ sessionId, drover }) => {
    await drover.api("authorization-set", { sessionId, mode: "yolo" })
    return {
      cli: ["sessions", "authorization", "clear", sessionId],
      api: ["authorization-clear", { sessionId }],
      shows: '"ask-for-approval"',
    }
  },
  "profiles create": () => {
    const { name, policy, verifier } = newProfile()
    return {
      cli: ["access", "profiles", "create", name, ...policyFlags, "--credential-store"],
      api: ["profiles-create", { name, policy, verifier, variables: {} }],
      shows: "profile-created",
    }
  },
  "profiles list": async ({ drover }) => ({
    cli: ["access", "profiles", "list"],
    api: ["profiles-list", {}],
    shows: (await addProfile(drover)).name,
  }),
  "profiles update": async ({ drover }) => {
    const { name, policy } = await addProfile(drover)
    return {
      cli: ["access", "profiles", "update", name, ...policyFlags],
      api: ["profiles-update", { name, policy }],
      shows: "profile-updated",
    }
  },
  "profiles rotate": async ({ drover }) => {
    const { name } = await addProfile(drover)
    return {
      cli: ["access", "profiles", "rotate", name, "--credential-store"],
      api: ["profiles-rotate", { name, verifier: newProfile().verifier }],
      shows: "profile-rotated",
    }
  },
  "profiles revoke": async ({ drover }) => {
    const { name } = await addProfile(drover)
    return { cli: ["access", "profiles", "revoke", name], api: ["profiles-revoke", { name }], shows: "profile-revoked" }
  },
  "queue adopt": async ({ sessionId, drover, queue }) => {
    await queue()
    const { name, credential } = await addProfile(drover)
    const followUpIds = [(await drover.api("follow-up", { sessionId, message }, credential)).inputId]
    await drover.api("profiles-revoke", { name })
    return {
      cli: ["sessions", "queue", "adopt", sessionId, ...followUpIds],
      api: ["queue-adopt", { sessionId, followUpIds }],
      shows: "queue-updated",
    }
  },
}
