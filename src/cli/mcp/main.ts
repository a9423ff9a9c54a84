import { serveStdio } from "@modelcontextprotocol/server/stdio"
import * as Effect from "effect/Effect"
import type { Either } from "effect/Either"
import { callTool, type ToolBackend, type ToolCall } from "../../domain/mcp/calls.ts"
import { serverFor } from "../../domain/mcp/server.ts"
import type { Self } from "../../domain/mcp/tools.ts"
import type { OperationName } from "../../domain/operations/index.ts"
import type { Refusal } from "../../domain/refusal.ts"
import { newKey, single } from "../client/client.ts"
import { inheritedEnvironment } from "../client/credentials.ts"
import { Client, type ClientOptions } from "../client/service.ts"
import { stdioTransport } from "./stdio.ts"

const ask = (
  operation: OperationName,
  input: object,
  idempotencyKey?: string,
): Effect.Effect<object, Refusal, Client> =>
  Effect.map(single({ operation, input: () => input, idempotencyKey }), ({ outcome }) => outcome)

/** Serves the operations as MCP tools on stdio, until stdin closes. It is a bundle of its own, which `drover mcp` loads. */
export const serveMcp = (self: Self, options: ClientOptions): void => {
  const environment = inheritedEnvironment(options)
  const call = (request: ToolCall, signal: AbortSignal): Promise<Either<object, Refusal>> => {
    const backend: ToolBackend<Client> = { self, query: ask, command: ask, key: newKey(), environment, elapsedMs: 0 }
    const client = { options: { ...options, upgradesHost: false }, refused: undefined }
    return Effect.runPromise(Effect.either(Effect.provideService(callTool(request, backend), Client, client)), {
      signal,
    })
  }
  serveStdio(() => serverFor(self, call), { transport: stdioTransport() })
}
