import { type IncomingMessage, request } from "node:http"
import type { Socket } from "node:net"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type { OperationName } from "../../domain/operations/index.ts"
import { type ErrorReply, headers, PROTOCOL_REVISION, routeOf, VERSION } from "../../domain/protocol.ts"
import { Refusal } from "../../domain/refusal.ts"

/** The host went away before it had finished its answer. */
export class Disconnected extends Data.TaggedError("Disconnected") {}

export interface Exchange {
  readonly operation: OperationName
  readonly input: object
  readonly credential: string
  readonly idempotencyKey: string | undefined
  readonly upgradesHost: boolean
  readonly surroundings: Readonly<Record<string, string>>
}

const send = (
  socket: Socket,
  { operation, input, credential, idempotencyKey, upgradesHost, surroundings }: Exchange,
): Effect.Effect<IncomingMessage, Disconnected> =>
  Effect.async((resume) => {
    const fields = {
      ...surroundings,
      authorization: `Bearer ${credential}`,
      "content-type": "application/json",
      ...(upgradesHost && { [headers.version]: VERSION }),
      [headers.protocolRevision]: PROTOCOL_REVISION,
      ...(idempotencyKey !== undefined && { [headers.idempotencyKey]: encodeURIComponent(idempotencyKey) }),
    }
    request({ createConnection: () => socket, method: "POST", path: routeOf(operation), headers: fields })
      .on("response", (response) => resume(Effect.succeed(response)))
      .on("error", () => resume(new Disconnected()))
      .end(JSON.stringify(input))
  })

/** Gives the next chunk, or nothing at the end. What arrived before a cut is still given first. */
const chunksOf = (response: IncomingMessage): Effect.Effect<string | undefined, Disconnected> => {
  const chunks: AsyncIterator<string> = response.setEncoding("utf8")[Symbol.asyncIterator]()
  return Effect.tryPromise({ try: async () => (await chunks.next()).value, catch: () => new Disconnected() })
}

const failureOf = (line: string): Refusal | Disconnected => {
  const error = new Refusal((JSON.parse(line) as ErrorReply).error)
  return error.is("host_closing") ? new Disconnected() : error
}

/**
 * One request on one connection. Every answer is lines of JSON, and `onLines` gets them as they come.
 * A line that a cut left unfinished is dropped.
 */
export const exchange = <E, R>(
  socket: Socket,
  call: Exchange,
  onLines: (lines: ReadonlyArray<string>) => Effect.Effect<void, E, R>,
): Effect.Effect<void, E | Refusal | Disconnected, R> =>
  Effect.gen(function* () {
    const nextChunk = chunksOf(yield* send(socket, call))
    let partial = ""
    for (let chunk = yield* nextChunk; chunk !== undefined; chunk = yield* nextChunk) {
      const lines = chunk.split("\n")
      lines[0] = partial + lines[0]
      partial = lines.pop() ?? ""
      const failure = lines.at(-1)?.startsWith('{"error":') ? lines.pop() : undefined
      if (lines.length > 0) yield* onLines(lines)
      if (failure !== undefined) return yield* failureOf(failure)
    }
    if (partial !== "") return yield* new Disconnected()
  }).pipe(Effect.ensuring(Effect.sync(() => socket.destroy())))
