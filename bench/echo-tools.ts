/** An MCP server as ACP describes it. */
export interface ServerCommand {
  readonly command: string
  readonly args: ReadonlyArray<string>
  readonly env: ReadonlyArray<{ readonly name: string; readonly value: string }>
}

const requests = [
  {
    method: "initialize",
    params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "echo", version: "1" } },
  },
  { method: "tools/list" },
  { method: "tools/call", params: { name: "read", arguments: { action: "list" } } },
]

/** Starts the server and lists the sessions through it, as a real agent might. It gives each reply, and leaves the server running. */
export async function* useTools({ command, args, env }: ServerCommand): AsyncGenerator<string> {
  const { spawn } = await import("node:child_process")
  const { createInterface } = await import("node:readline")
  const server = spawn(command, args, { env: Object.fromEntries(env.map(({ name, value }) => [name, value])) })
  const replies = createInterface({ input: server.stdout })[Symbol.asyncIterator]()
  for (const [id, request] of requests.entries()) {
    server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, ...request })}\n`)
    yield (await replies.next()).value
  }
}
