import { McpServer } from "@modelcontextprotocol/server"
import { serveStdio } from "@modelcontextprotocol/server/stdio"
import * as Effect from "effect/Effect"
import { VERSION } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { Client, type ClientOptions } from "../client/service.ts"
import { boundedJson, callTool } from "./calls.ts"
import { stdioTransport } from "./stdio.ts"
import { type Self, toolsFor } from "./tools.ts"

/** Serves the operations as MCP tools on stdio, until stdin closes. It is a bundle of its own, which `drover mcp` loads. */
export const serveMcp = (self: Self, options: ClientOptions): void => {
  const tools = toolsFor(self)
  const answer = (
    work: Effect.Effect<object, Refusal, Client>,
    signal: AbortSignal,
  ): Promise<{ content: Array<{ type: "text"; text: string }>; isError?: true }> =>
    work.pipe(
      Effect.match({
        onSuccess: (result) => ({ content: [{ type: "text" as const, text: boundedJson(result) }] }),
        onFailure: (error) => ({
          content: [{ type: "text" as const, text: boundedJson({ error: error.body }) }],
          isError: true as const,
        }),
      }),
      Effect.provideService(Client, { options: { ...options, upgradesHost: false }, refused: undefined }),
      (effect) => Effect.runPromise(effect, { signal }),
    )

  serveStdio(
    () => {
      const mcp = new McpServer({ name: "drover", version: VERSION }, { capabilities: { tools: {} } })
      // The host validates each call against the operation's own schema, so the tools bypass the SDK's validator.
      mcp.server.setRequestHandler("tools/list", () => ({
        tools: tools.map(({ actions: _, ...listed }) => listed as never),
      }))
      mcp.server.setRequestHandler("tools/call", ({ params }, context) => {
        const tool = tools.find(({ name }) => name === params.name)
        const unknown = (): Refusal =>
          refusal("operation_not_found", `There is no tool "${params.name}" for this caller.`)
        return answer(tool ? callTool(tool, params.arguments ?? {}, self) : unknown(), context.mcpReq.signal)
      })
      return mcp
    },
    { transport: stdioTransport() },
  )
}
