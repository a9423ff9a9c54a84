import type { IncomingMessage } from "node:http"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { ArrayFormatter } from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { formatBytes, limits } from "../../domain/limits.ts"
import { type InputOf, type OperationName, operations } from "../../domain/operations/index.ts"
import { headers } from "../../domain/protocol.ts"
import { messageOf, type Refusal, refusal } from "../../domain/refusal.ts"

const PROBLEM_CHARACTERS = 300

const tooLarge = (): Refusal =>
  refusal("input_too_large", `A request has at most ${formatBytes(limits.requestBodyBytes)}.`)

export const headerOf = (request: IncomingMessage, name: string): string | undefined =>
  request.headers[name]?.toString()

/** What comes past the limit is dropped. The libraries close the connection instead, and the client never hears why. */
const readBody = (request: IncomingMessage): Effect.Effect<string, Refusal> =>
  Effect.async((resume) => {
    if (Number(request.headers["content-length"]) > limits.requestBodyBytes) return resume(tooLarge())
    const chunks: Array<Buffer> = []
    let bytes = 0
    request.on("data", (chunk: Buffer) => {
      bytes += chunk.length
      if (bytes <= limits.requestBodyBytes) chunks.push(chunk)
      else resume(tooLarge())
    })
    request.on("end", () => resume(Effect.succeed(Buffer.concat(chunks).toString())))
  })

const readJson = (request: IncomingMessage): Effect.Effect<unknown, Refusal> =>
  Effect.flatMap(readBody(request), (text) =>
    Effect.try({
      try: () => JSON.parse(text || "{}"),
      catch: (cause) => refusal("invalid_request", `The body is not JSON: ${messageOf(cause)}`),
    }),
  )

/** An unknown field is refused, because ignoring a misspelt guard such as `expectedRunId` would be unsafe. */
export const decodeInput = <Name extends OperationName>(
  name: Name,
  body: unknown,
): Either.Either<InputOf<Name>, Refusal> =>
  Either.mapLeft(
    Schema.decodeUnknownEither(operations[name].input as Schema.Schema<InputOf<Name>>)(body, {
      onExcessProperty: "error",
    }),
    (error) => {
      const [issue] = ArrayFormatter.formatErrorSync(error)
      // The message may quote the value, which in an environment may be a secret.
      const problem = issue?.path[0] === "environment" ? "is not valid" : issue?.message.slice(0, PROBLEM_CHARACTERS)
      return refusal("invalid_request", `${issue?.path.join(".") || "The request"}: ${problem}`)
    },
  )

export const readInput = <Name extends OperationName>(
  name: Name,
  request: IncomingMessage,
): Effect.Effect<InputOf<Name>, Refusal> => Effect.flatMap(readJson(request), (body) => decodeInput(name, body))

/** The header is percent-encoded, so that a key may be any text. */
export const readIdempotencyKey = (request: IncomingMessage): Effect.Effect<string | undefined, Refusal> => {
  const header = headerOf(request, headers.idempotencyKey)
  if (header === undefined) return Effect.succeed(undefined)
  const key = Either.getOrElse(
    Either.try(() => decodeURIComponent(header)),
    () => "",
  )
  return key.length > 0 && key.length <= limits.keyCharacters
    ? Effect.succeed(key)
    : refusal(
        "invalid_request",
        `An idempotency key has 1 to ${limits.keyCharacters} characters, and is percent-encoded in its header.`,
      )
}
