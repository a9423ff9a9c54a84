import { type CallToolResult, McpServer, type Tool } from "@modelcontextprotocol/server"
import * as Either from "effect/Either"
import { VERSION } from "../protocol.ts"
import type { Refusal } from "../refusal.ts"
import { boundedJson, type ToolCall } from "./calls.ts"
import { listingOf, type Self, toolsFor } from "./tools.ts"

const resultOf = (outcome: Either.Either<object, Refusal>): CallToolResult =>
  Either.isRight(outcome)
    ? { content: [{ type: "text", text: boundedJson(outcome.right) }] }
    : { content: [{ type: "text", text: boundedJson({ error: outcome.left.body }) }], isError: true }

/** The MCP server of one caller, not yet connected to anything. */
export const serverFor = (
  self: Self,
  call: (request: ToolCall, signal: AbortSignal) => Promise<Either.Either<object, Refusal>>,
): McpServer => {
  const mcp = new McpServer({ name: "drover", version: VERSION }, { capabilities: { tools: {} } })
  // The host validates each call against the operation's own schema, so the tools bypass the SDK's validator.
  mcp.server.setRequestHandler("tools/list", () => ({
    tools: toolsFor(self).map((tool) => listingOf(tool, self) as Tool),
  }))
  mcp.server.setRequestHandler("tools/call", ({ params }, { mcpReq }) => call(params, mcpReq.signal).then(resultOf))
  return mcp
}
