import type { ServerResponse } from "node:http"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { httpStatusOfKind } from "../../domain/protocol.ts"
import { Refusal } from "../../domain/refusal.ts"
import { explainFault } from "../../eventlog/storage-faults.ts"
import { Home } from "../home.ts"
import type { Services } from "../services.ts"
import { type Lines, lineOf, type Write } from "./handler.ts"

export const sendJson = (response: ServerResponse, body: object, status = 200): void => {
  response.statusCode = status
  response.setHeader("content-type", "application/json").end(Buffer.from(lineOf(body)))
}

/** Whatever goes wrong, the client gets a refusal. A fault of Drover's own also goes to the host's log. */
const refusalFor = Effect.fnUntraced(function* (cause: Cause.Cause<Refusal>): Effect.fn.Return<Refusal, never, Home> {
  if (Cause.isInterruptedOnly(cause)) return yield* Effect.interrupt
  const fault = Cause.squash(cause)
  if (!(fault instanceof Refusal)) yield* Effect.logError("A request failed.", cause)
  return explainFault((yield* Home).file("log"), fault)
})

export const sendRefusal = (response: ServerResponse, cause: Cause.Cause<Refusal>): Effect.Effect<void, never, Home> =>
  Effect.map(refusalFor(cause), ({ body, kind }) => sendJson(response, { error: body }, httpStatusOfKind[kind]))

const NEWLINE = 0x0a

/**
 * Writes a stream straight to the socket, since a `Stream` in between would double a watcher's delay.
 * One that fails says why in a last line. In the middle of a line it can only be cut, and the client asks again.
 */
export const sendLines = (response: ServerResponse, lines: Lines): Effect.Effect<void, never, Services> => {
  response.writeHead(200, { "content-type": "application/x-ndjson" })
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
  )
}
