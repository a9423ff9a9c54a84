import { randomUUID } from "node:crypto"
import { createInterface } from "node:readline"
import { type ServerCommand, useTools } from "./echo-tools.ts"
import { replyTo } from "./script.ts"

// The ACP agent that Drover and acpx both run. It loads no library, so that it adds little to either's time.

interface Request {
  readonly id?: string | number
  readonly method: string
  readonly params: {
    readonly sessionId: string
    readonly prompt: ReadonlyArray<{ readonly text?: string }>
    readonly mcpServers: ReadonlyArray<ServerCommand>
  }
}

const send = (message: object): Promise<void> | undefined =>
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`)
    ? undefined
    : new Promise((resolve) => process.stdout.once("drain", resolve))

let cancel = (): void => {}
let server: ServerCommand | undefined

const takeTurn = async ({ sessionId, prompt }: Request["params"]): Promise<object> => {
  const text = prompt.at(-1)?.text ?? ""
  const cancelled = new Promise<object>((resolve) => {
    cancel = () => resolve({ stopReason: "cancelled" })
  })
  if (text === "hold") return cancelled
  if (text === "ask") {
    const options = [{ optionId: "allow", name: "Allow", kind: "allow_once" }]
    const toolCall = { toolCallId: randomUUID(), title: "Run the tests", kind: "execute" }
    send({ id: randomUUID(), method: "session/request_permission", params: { sessionId, toolCall, options } })
    return cancelled
  }
  for await (const chunk of text === "list" && server ? useTools(server) : replyTo(text)) {
    const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: chunk } }
    await send({ method: "session/update", params: { sessionId, update } })
  }
  return { stopReason: "end_turn" }
}

const methods: Record<string, (params: Request["params"]) => unknown> = {
  // After a `session/load`, acpx sleeps until 80 ms have passed in silence. After a `session/resume` it goes straight on.
  initialize: () => ({ protocolVersion: 1, agentCapabilities: { sessionCapabilities: { resume: {} } } }),
  "session/new": ({ mcpServers }) => {
    server = mcpServers[0]
    return { sessionId: randomUUID() }
  },
  "session/resume": () => ({}),
  "session/prompt": takeTurn,
  "session/cancel": () => cancel(),
}

createInterface({ input: process.stdin })
  .on("line", async (line) => {
    const { id, method, params }: Request = JSON.parse(line)
    const result = await methods[method]?.(params)
    if (id === undefined || method === undefined) return
    send(result === undefined ? { id, error: { code: -32601, message: "Method not found" } } : { id, result })
  })
  .on("close", () => process.exit(0))
