import { randomUUID } from "node:crypto"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type { ApiGroup } from "@effect/platform/HttpApiGroup"
import type * as HttpApp from "@effect/platform/HttpApp"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import { api } from "../../domain/api.ts"
import { type Caller, owner } from "../../domain/authority.ts"
import { type OperationName, operationNames, operations } from "../../domain/operations/index.ts"
import { headers } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { Authorities } from "../access/authorities.ts"
import { matchesVerifier } from "../access/owner-secret.ts"
import type { Acted } from "../commands/idempotency.ts"
import { sha256 } from "../digest.ts"
import type { Services } from "../services.ts"
import type { Lines } from "./handler.ts"
import { perform } from "./perform.ts"
import { readIdempotencyKey, readInput } from "./requests.ts"
import { jsonResponse, linesResponse, orErrorResponse, type Response } from "./responses.ts"
import { checkVersions } from "./versions.ts"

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
        return yield* linesResponse(result as Lines, request)
      case "command":
        return jsonResponse({ ...(result as Acted<object>), idempotencyKey })
      default:
        return jsonResponse({ outcome: result })
    }
  })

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
export const httpApp = (ownerSecret: string): Effect.Effect<HttpApp.Default<never, Scope>, never, Services | Scope> =>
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
    const services = yield* Effect.context<Services>()
    return Effect.catchAllCause(app, (cause) =>
      Cause.isInterrupted(cause) ? Effect.failCause(cause) : Effect.provide(unknown, services),
    )
  })
