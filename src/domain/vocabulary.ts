// Plain lists, kept free of schemas so that the CLI can load them at no cost.

/** From lowest to highest. */
export const authorizationModes = ["deny-unapproved", "ask-for-approval", "accept-edits", "yolo"] as const
export type AuthorizationMode = (typeof authorizationModes)[number]

export const thinkingLevels = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const
export type ThinkingLevel = (typeof thinkingLevels)[number]

export const runtimeNames = ["local", "docker", "e2b"] as const
export type RuntimeName = (typeof runtimeNames)[number]

export const workspaceModes = ["current", "new-worktree"] as const
export const workerWorkspaceModes = ["share-parent", "new-worktree"] as const

export const delegationStates = [
  "working",
  "ready_for_review",
  "revision_requested",
  "needs_attention",
  "accepted",
  "cancelled",
] as const
export type DelegationState = (typeof delegationStates)[number]

export const exportFormats = ["markdown", "jsonl", "bundle"] as const
export const exportScopes = ["session", "tree"] as const

export const waitConditions = ["idle", "queue-empty", "needs-input", "state-revision-after"] as const

export const searchModes = ["hybrid", "lexical", "semantic"] as const

export const usageGroupings = ["session", "project", "agent", "day"] as const

export const capabilities = [
  "sessions:discover",
  "sessions:read",
  "sessions:create",
  "sessions:start",
  "sessions:message",
  "sessions:steer",
  "sessions:interrupt",
  "sessions:queue",
  "sessions:respond",
  "sessions:approve",
  "sessions:organize",
  "sessions:authorization",
  "sessions:spawn",
  "sessions:report",
  "sessions:export",
  "sessions:files",
  "delegations:read",
  "delegations:contribute",
  "delegations:review",
] as const
export type Capability = (typeof capabilities)[number]

export const roleOfItemKind = {
  user_message: "user",
  assistant_message: "assistant",
  reasoning: "assistant",
  tool_call: "assistant",
  tool_result: "tool",
  summary: "system",
  report: "system",
  system: "system",
} as const
export type ItemKind = keyof typeof roleOfItemKind

export const exitCodeOfWaitState = {
  starting: 0,
  running: 0,
  idle: 0,
  turn_completed: 0,
  completed: 0,
  failed: 1,
  needs_input: 2,
  timeout: 124,
  cancelled: 130,
} as const
export type WaitState = keyof typeof exitCodeOfWaitState

export const PROFILE_NAME = /^\w[\w-]{0,63}$/
