import type { IncomingMessage } from "node:http"
import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import { toIncomingMessage } from "@effect/platform-node/NodeHttpServerRequest"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { ArrayFormatter } from "effect/ParseResult"
import { isRecord } from "effect/Predicate"
import * as Schema from "effect/Schema"
import { type Caller, isOwner } from "../../domain/authority.ts"
import { formatBytes, limits } from "../../domain/limits.ts"
import { type InputOf, type OperationName, operations } from "../../domain/operations/index.ts"
import { headers } from "../../domain/protocol.ts"
import { messageOf, type Refusal, refusal } from "../../domain/refusal.ts"
import type { Surroundings } from "../os/sender.ts"

const PROBLEM_CHARACTERS = 300

const tooLarge = (): Refusal =>
  refusal("input_too_large", `A request has at most ${formatBytes(limits.requestBodyBytes)}.`)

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

export const readJson = (request: IncomingMessage): Effect.Effect<unknown, Refusal> =>
  Effect.flatMap(readBody(request), (text) =>
    Effect.try({
      try: () => JSON.parse(text || "{}"),
      // The parser's message may quote the body, which may hold a secret.
      catch: (cause) => {
        const [place = "its end or an unexpected token"] = /position \d+$/.exec(messageOf(cause)) ?? []
        return refusal("invalid_request", `The body is not JSON, at ${place}.`)
      },
    }),
  )

/** An unknown field is refused, because ignoring a misspelt guard such as `expectedRunId` would be unsafe. */
export const decodeInput = <Name extends OperationName>(
  name: Name,
  body: unknown,
): Either.Either<InputOf<Name>, Refusal> => {
  const refuse = (place: string, problem: string): Refusal => refusal("invalid_request", `${place}: ${problem}`)
  if (!isRecord(body)) return Either.left(refuse("The request", "must be a JSON object"))
  const { input } = operations[name]
  // To Effect, a struct without fields is any object.
  const [stray] = Object.keys(input.fields).length === 0 ? Object.keys(body) : []
  if (stray !== undefined) return Either.left(refuse(stray.slice(0, PROBLEM_CHARACTERS), "is unexpected"))
  const decoded = Schema.decodeUnknownEither(input as Schema.Schema<InputOf<Name>>)(body, { onExcessProperty: "error" })
  return Either.mapLeft(decoded, (error) => {
    const [issue] = ArrayFormatter.formatErrorSync(error)
    const place = issue?.path.join(".") || "The request"
    // The message may quote the value, which in an environment may be a secret.
    const isQuotable = issue !== undefined && issue.path[0] !== "environment" && issue.path[0] !== "variables"
    return refuse(place, isQuotable ? issue.message.slice(0, PROBLEM_CHARACTERS) : "is not valid")
  })
}

export const readInput = <Name extends OperationName>(
  name: Name,
  request: HttpServerRequest,
): Effect.Effect<InputOf<Name>, Refusal> =>
  Effect.flatMap(readJson(toIncomingMessage(request)), (body) => decodeInput(name, body))

export const readSender = (request: HttpServerRequest, caller: Caller): Effect.Effect<Surroundings, Refusal> => {
  const umask = request.headers[headers.umask]
  const path = isOwner(caller) ? request.headers[headers.path] : undefined
  if (umask !== undefined && !/^0?[0-7]{1,3}$/.test(umask))
    return refusal("invalid_request", "Drover-Umask is an octal number, such as 022.")
  return Effect.try({
    try: () => ({
      path: path && decodeURIComponent(path),
      umask: umask === undefined ? umask : Number.parseInt(umask, 8),
    }),
    catch: () => refusal("invalid_request", "Drover-Path is percent-encoded."),
  })
}

export const requireKey = (key: string | undefined): Effect.Effect<string, Refusal> =>
  key !== undefined && key.length > 0 && key.length <= limits.keyCharacters
    ? Effect.succeed(key)
    : refusal(
        "invalid_request",
        `An idempotency key has 1 to ${limits.keyCharacters} characters, and is percent-encoded in its header.`,
      )

/** The header is percent-encoded, so that a key may be any text. */
export const readIdempotencyKey = (request: HttpServerRequest): Effect.Effect<string | undefined, Refusal> => {
  const header = request.headers[headers.idempotencyKey]
  if (header === undefined) return Effect.succeed(undefined)
  return requireKey(Either.getOrUndefined(Either.try(() => decodeURIComponent(header))))
}
