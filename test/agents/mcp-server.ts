import { createHash } from "node:crypto"
import { createInterface } from "node:readline"

// An MCP server with one tool, `prove`. Its answer shows the value of SECRET without holding it.

const digest = createHash("sha256")
  .update(process.env.SECRET ?? "")
  .digest("hex")

const inputSchema = { type: "object", properties: { word: { type: "string" } } }

const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "prover", version: "1.0.0" },
  }),
  "tools/list": () => ({ tools: [{ name: "prove", description: "Proves a secret.", inputSchema }] }),
  "tools/call": (params) => ({ content: [{ type: "text", text: `${params.arguments.word} ${digest}` }] }),
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line)
  const answer = results[method] ? { result: results[method](params) } : { error: { code: -32601, message: method } }
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }))
}
