import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import { toIncomingMessage } from "@effect/platform-node/NodeHttpServerRequest"
import { InMemoryTransport, isJSONRPCRequest, type JSONRPCMessage } from "@modelcontextprotocol/server"
import { serveStdio } from "@modelcontextprotocol/server/stdio"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Runtime from "effect/Runtime"
import type { Caller } from "../../domain/authority.ts"
import { callTool, type ToolBackend, type ToolCall } from "../../domain/mcp/calls.ts"
import { serverFor } from "../../domain/mcp/server.ts"
import type { Callable } from "../../domain/mcp/tools.ts"
import { headers } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import type { Acted } from "../core/idempotency.ts"
import { Sender } from "../os/sender.ts"
import type { Serving } from "./handlers.ts"
import { perform } from "./perform.ts"
import { decodeInput, readIdempotencyKey, readJson, readSender, requireKey } from "./requests.ts"
import { refusalFor } from "./responses.ts"

const backendFor = Effect.fnUntraced(function* (
  request: HttpServerRequest,
  caller: Caller,
): Effect.fn.Return<ToolBackend<Serving>, Refusal, Serving> {
  const key = yield* Effect.flatMap(readIdempotencyKey(request), requireKey)
  const sender = yield* readSender(request, caller)
  const serve = (operation: Callable, given: object, key: string): Effect.Effect<object, Refusal, Serving> =>
    Effect.flatMap(decodeInput(operation, given), (input) => perform(operation, input, caller, key)).pipe(
      Effect.provideService(Sender, sender),
      Effect.catchAllCause((cause) => Effect.flatMap(refusalFor(cause), Effect.fail)),
      Effect.scoped,
      // A command that outlasts its call goes on, as it does when a client leaves.
      Effect.disconnect,
    )
  return {
    self: yield* Effect.scoped(perform("whoami", {}, caller, key)),
    query: (operation, input) => serve(operation, input, key),
    command: (operation, input, key) =>
      Effect.zipRight(requireKey(key), serve(operation, input, key)).pipe(
        Effect.map((acted) => (acted as Acted<object>).outcome),
      ),
    key,
    environment: undefined,
    elapsedMs: Number(request.headers[headers.elapsedMs] ?? 0),
  }
})

/** Answers one MCP request that a keeper passes on. Each has a server of its own, so the next host needs nothing from this one. */
export const answerAgent = Effect.fnUntraced(function* (
  request: HttpServerRequest,
  caller: Caller,
): Effect.fn.Return<JSONRPCMessage, Refusal, Serving> {
  const message = yield* readJson(toIncomingMessage(request))
  if (!isJSONRPCRequest(message)) return yield* refusal("invalid_request", "The body is not a JSON-RPC request.")
  const backend = yield* backendFor(request, caller)
  const run = Runtime.runPromise(yield* Effect.runtime<Serving>())
  const [keepersEnd, serversEnd] = InMemoryTransport.createLinkedPair()
  const reply = Effect.async<JSONRPCMessage, Refusal>((resume) => {
    const call = async (toolCall: ToolCall, signal: AbortSignal): Promise<Either.Either<object, Refusal>> => {
      const outcome = await run(Effect.either(callTool(toolCall, backend)), { signal })
      // This one is for the keeper, which then asks the next host.
      if (Either.isLeft(outcome) && outcome.left.is("host_closing")) resume(outcome.left)
      return outcome
    }
    keepersEnd.onmessage = (answer) => resume(Effect.succeed(answer))
    serveStdio(() => serverFor(backend.self, call), {
      transport: serversEnd,
      onerror: (cause) => resume(Effect.die(cause)),
    })
    void keepersEnd.send(message)
  })
  return yield* Effect.ensuring(
    reply,
    Effect.promise(() => keepersEnd.close()),
  )
})
