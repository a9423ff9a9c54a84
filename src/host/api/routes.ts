import { randomUUID } from "node:crypto"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type { ApiGroup } from "@effect/platform/HttpApiGroup"
import type * as HttpApp from "@effect/platform/HttpApp"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { api, httpStatusOfKind } from "../../domain/api.ts"
import { type Caller, owner } from "../../domain/authority.ts"
import { type OperationName, operationNames, operations } from "../../domain/operations/index.ts"
import { headers } from "../../domain/protocol.ts"
import { Refusal, refusal } from "../../domain/refusal.ts"
import { explainFault } from "../../eventlog/storage-faults.ts"
import { Authorities } from "../access/authorities.ts"
import { matchesVerifier } from "../access/owner-secret.ts"
import type { Acted } from "../commands/idempotency.ts"
import { sha256 } from "../digest.ts"
import { Home } from "../home.ts"
import type { Services } from "../services.ts"
import { type Lines, lineOf } from "./handler.ts"
import { perform } from "./perform.ts"
import { readIdempotencyKey, readInput } from "./requests.ts"
import { checkVersions } from "./versions.ts"

type Response = HttpServerResponse.HttpServerResponse

const json = (body: object, status = 200): Response =>
  HttpServerResponse.uint8Array(Buffer.from(lineOf(body)), { status, contentType: "application/json" })

const errorResponse = (error: Refusal): Response => json({ error: error.body }, httpStatusOfKind[error.kind])

const NEWLINE = 0x0a

/** A stream that fails says why in a last line. In the middle of a line it can only be cut, and the client asks again. */
const linesResponse = (lines: Lines): Response => {
  let isMidLine = false
  const toBytes = (part: string | Uint8Array): Uint8Array => {
    const bytes = typeof part === "string" ? Buffer.from(part) : part
    isMidLine = bytes.at(-1) !== NEWLINE
    return bytes
  }
  const ending = (error: Refusal): Stream.Stream<Uint8Array> =>
    isMidLine ? Stream.empty : Stream.succeed(toBytes(lineOf({ error: error.body })))
  return HttpServerResponse.stream(Stream.catchAll(Stream.map(lines, toBytes), ending), {
    contentType: "application/x-ndjson",
  })
}

const identify = (
  request: HttpServerRequest,
  ownerVerifier: string,
  name: OperationName | undefined,
): Effect.Effect<Caller, Refusal, Services> =>
  Effect.gen(function* () {
    const credential = /^Bearer (\S+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? ""
    const caller = matchesVerifier(credential, ownerVerifier) ? owner : yield* (yield* Authorities).identify(credential)
    const client = {
      version: request.headers[headers.version],
      protocolRevision: request.headers[headers.protocolRevision],
    }
    yield* checkVersions(client, caller, name)
    return caller
  })

const respond = (
  name: OperationName,
  request: HttpServerRequest,
  ownerVerifier: string,
): Effect.Effect<Response, Refusal, Services | Scope> =>
  Effect.gen(function* () {
    const caller = yield* identify(request, ownerVerifier, name)
    const idempotencyKey = (yield* readIdempotencyKey(request)) ?? randomUUID()
    const result = yield* perform(name, yield* readInput(name, request), caller, idempotencyKey)
    switch (operations[name].kind) {
      case "stream":
        return linesResponse(result as Lines)
      case "command":
        return json({ ...(result as Acted<object>), idempotencyKey })
      default:
        return json({ outcome: result })
    }
  })

/** Whatever goes wrong, the client gets a refusal. A fault of Drover's own also goes to the host's log. */
const orErrorResponse = <R>(effect: Effect.Effect<Response, Refusal, R>): Effect.Effect<Response, never, R | Home> =>
  Effect.catchAllCause(effect, (cause) =>
    Effect.gen(function* () {
      if (Cause.isInterruptedOnly(cause)) return yield* Effect.interrupt
      const fault = Cause.squash(cause)
      if (!(fault instanceof Refusal)) yield* Effect.logError("A request failed.", cause)
      return errorResponse(explainFault((yield* Home).file("log"), fault))
    }),
  )

/** A newer CLI may ask for an operation that this host has never heard of. */
const respondToUnknown = (
  request: HttpServerRequest,
  ownerVerifier: string,
): Effect.Effect<Response, Refusal, Services> =>
  Effect.zipRight(
    identify(request, ownerVerifier, undefined),
    refusal(
      "operation_not_found",
      `There is no operation at ${request.method} ${request.url.slice(0, 200)}. Each is a POST to /v2/NAME.`,
    ),
  )

/** The `HttpApi`, with every endpoint served in the same way. */
export const httpApp = (
  ownerSecret: string,
): Effect.Effect<HttpApp.Default<never, Services | Scope>, never, Services | Scope> =>
  Effect.gen(function* () {
    const ownerVerifier = sha256(ownerSecret)
    // The builder's type ticks endpoints off one by one, which a loop cannot show. `handlers` is checked for completeness instead.
    const group = HttpApiBuilder.group(
      api,
      "operations",
      (unhandled) =>
        operationNames.reduce(
          (routes, name) =>
            routes.handleRaw(name, ({ request }) => orErrorResponse(respond(name, request, ownerVerifier))) as never,
          unhandled,
        ) as never,
    ) as Layer.Layer<ApiGroup<"drover", "operations">, never, Services>
    const router = Layer.mergeAll(
      Layer.provide(HttpApiBuilder.api(api), group),
      HttpApiBuilder.Router.Live,
      HttpApiBuilder.Middleware.layer,
    )
    // No endpoint takes uploads or serves files, so the platform services that the type asks for are never used.
    const app = (yield* Effect.provide(HttpApiBuilder.httpApp, yield* Layer.build(router))) as HttpApp.Default<
      never,
      Scope
    >
    const unknown = orErrorResponse(
      Effect.flatMap(HttpServerRequest, (request) => respondToUnknown(request, ownerVerifier)),
    )
    return Effect.catchAllCause(app, (cause) => (Cause.isInterrupted(cause) ? Effect.failCause(cause) : unknown))
  })
