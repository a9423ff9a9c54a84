import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as Response from "@effect/platform/HttpServerResponse"
import { toServerResponse } from "@effect/platform-node/NodeHttpServerRequest"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { NDJSON } from "../../domain/api.ts"
import { httpStatusOfKind } from "../../domain/protocol.ts"
import { Refusal } from "../../domain/refusal.ts"
import { explainFault } from "../../eventlog/storage-faults.ts"
import { type Lines, lineOf, type Write } from "../core/handler.ts"
import { Home } from "../os/home.ts"
import type { Serving } from "./handlers.ts"

export const jsonResponse = (body: object, status = 200): Response.HttpServerResponse =>
  Response.uint8Array(Buffer.from(lineOf(body)), { status, contentType: "application/json" })

/** Whatever goes wrong, the client gets a refusal. A fault of Drover's own also goes to the host's log. */
export const refusalFor = Effect.fnUntraced(function* (
  cause: Cause.Cause<Refusal>,
): Effect.fn.Return<Refusal, never, Home> {
  if (Cause.isInterruptedOnly(cause)) return yield* Effect.interrupt
  const fault = Cause.squash(cause)
  if (!(fault instanceof Refusal)) yield* Effect.logError("A request failed.", cause)
  return explainFault((yield* Home).file("log"), fault)
})

export const refusalResponse = (cause: Cause.Cause<Refusal>): Effect.Effect<Response.HttpServerResponse, never, Home> =>
  Effect.map(refusalFor(cause), ({ body, kind }) => jsonResponse({ error: body }, httpStatusOfKind[kind]))

const NEWLINE = 0x0a

/**
 * Writes a stream straight to the socket, since a `Stream` in between would double a watcher's delay.
 * One that fails says why in a last line. In the middle of a line it can only be cut, and the client asks again.
 */
export const sendLines = (
  request: HttpServerRequest,
  lines: Lines<Serving>,
): Effect.Effect<Response.HttpServerResponse, never, Serving> => {
  const response = toServerResponse(request)
  response.writeHead(200, { "content-type": NDJSON })
  let isMidLine = false
  const write: Write = (part) =>
    Effect.suspend(() => {
      const bytes = typeof part === "string" ? Buffer.from(part) : part
      isMidLine = bytes.at(-1) !== NEWLINE
      // Left to itself, Node would hold the bytes back until all other fibers have run.
      response.cork()
      const hasRoom = response.write(bytes)
      response.uncork()
      return hasRoom ? Effect.void : Effect.async((resume) => void response.once("drain", () => resume(Effect.void)))
    })
  return lines(write).pipe(
    Effect.catchAllCause((cause) =>
      Effect.flatMap(refusalFor(cause), ({ body }) => (isMidLine ? Effect.void : write(lineOf({ error: body })))),
    ),
    Effect.ensuring(Effect.sync(() => response.end())),
    // The platform sends nothing more for a response that has ended.
    Effect.as(Response.empty()),
  )
}
