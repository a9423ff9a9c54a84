/** In the order in which the default agent is looked for. */
export const codingAgents = ["claude", "codex", "opencode", "pi"] as const
export type CodingAgent = (typeof codingAgents)[number]

export const runnerNames = [...codingAgents, "shell", "acp"] as const
export type RunnerName = (typeof runnerNames)[number]
