/** The part of Pi's extension API that Drover uses. */
interface ExtensionContext {
  readonly signal?: AbortSignal
  readonly ui: {
    readonly input: (title: string, placeholder: string, options: object) => Promise<string | undefined>
    readonly setStatus: (key: string, text: string) => void
  }
}

interface Events {
  readonly tool_call: { readonly toolName: string; readonly input: unknown }
  readonly before_agent_start: { readonly systemPrompt: string }
  readonly session_start: unknown
}

interface ExtensionApi {
  readonly on: <E extends keyof Events>(
    name: E,
    handler: (event: Events[E], context: ExtensionContext) => unknown,
  ) => void
  readonly registerTool: (tool: object) => void
  readonly registerMcpServer: (name: string, config: unknown) => void
  readonly getAllTools: () => ReadonlyArray<{ readonly name: string; readonly namespace?: { readonly name: string } }>
}

/** The titles of the extension's dialogs, which carry their content as JSON in the placeholder, and its status key. */
export const markers = { permission: "drover:permission", question: "drover:question", ready: "drover:ready" } as const

/** Holds the MCP servers as JSON, since their secrets must not be in a file. */
export const SERVERS_VARIABLE = "DROVER_PI_MCP_SERVERS"

interface Setup {
  readonly marks: typeof markers
  readonly variable: string
  readonly host: string
  readonly instructions: string | undefined
}

/** It runs inside Pi from its source text, so it can use nothing but its arguments and globals. */
const extension = (pi: ExtensionApi, version: string, { marks, variable, host, instructions }: Setup): void => {
  const servers: Record<string, unknown> = JSON.parse(process.env[variable] ?? "{}")
  // Commands must not inherit it.
  delete process.env[variable]

  const harmless = ["read", "grep", "find", "ls", "tool_search", "ask_user"]
  pi.on("tool_call", async ({ toolName, input }, { ui, signal }) => {
    const namespace = pi.getAllTools().find(({ name }) => name === toolName)?.namespace?.name
    if (harmless.includes(toolName) || (host in servers && namespace === `mcp__${host}`)) return undefined
    const verdict = await ui.input(marks.permission, JSON.stringify({ tool: toolName, input }), { signal })
    return verdict === "allow" ? undefined : { block: true, reason: verdict ?? "The call was cancelled." }
  })

  pi.registerTool({
    name: "ask_user",
    label: "Ask the user",
    description: "Asks the user a question and waits for the answer. Use it when you cannot go on without a decision.",
    parameters: {
      type: "object",
      required: ["question"],
      properties: {
        question: { type: "string" },
        options: { type: "array", items: { type: "string" }, description: "Answers to choose from" },
        multiple: { type: "boolean", description: "Whether several options may be chosen" },
      },
    },
    async execute(_id: string, question: unknown, signal: AbortSignal, _update: unknown, { ui }: ExtensionContext) {
      const answer = await ui.input(marks.question, JSON.stringify(question), { signal })
      return { content: [{ type: "text", text: answer ?? "The question was cancelled." }], details: {} }
    },
  })

  // The flag for this would displace the user's own APPEND_SYSTEM.md.
  if (instructions)
    pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: `${systemPrompt}\n\n${instructions}` }))

  for (const [name, config] of Object.entries(servers)) pi.registerMcpServer(name, config)
  pi.on("session_start", (_event, { ui }) => ui.setStatus(marks.ready, version))
}

/** Pi has neither permissions nor questions. This module, which it loads, adds both. */
export const extensionSource = (host: string, instructions: string | undefined): string => {
  const setup: Setup = { marks: markers, variable: SERVERS_VARIABLE, host, instructions }
  return `import { VERSION } from "@earendil-works/pi-coding-agent"
export default (pi) => (${extension})(pi, VERSION, ${JSON.stringify(setup)})
`
}
