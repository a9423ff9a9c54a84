import { randomUUID } from "node:crypto"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type { ApiGroup } from "@effect/platform/HttpApiGroup"
import type * as HttpApp from "@effect/platform/HttpApp"
import * as HttpServer from "@effect/platform/HttpServer"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import type { HttpServerResponse } from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import { api, type EndpointOf } from "../../domain/api.ts"
import { type Caller, owner } from "../../domain/authority.ts"
import { type OperationName, operationNames, operations } from "../../domain/operations/index.ts"
import { type ErrorReply, headers, routeOf, TOOLS_ROUTE } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { Authorities } from "../core/authorities.ts"
import type { Lines } from "../core/handler.ts"
import type { Acted } from "../core/idempotency.ts"
import type { Lifetime } from "../core/lifetime.ts"
import { matchesVerifier } from "../core/owner-secret.ts"
import type { Pipeline } from "../core/pipeline.ts"
import type { Home } from "../os/home.ts"
import { Sender } from "../os/sender.ts"
import type { Serving } from "./handlers.ts"
import { perform } from "./perform.ts"
import { readIdempotencyKey, readInput, readSender } from "./requests.ts"
import { jsonResponse, refusalResponse, sendLines } from "./responses.ts"
import { checkAllowance, checkHome, checkInstallation, checkVersions } from "./versions.ts"

type Gate = Authorities | Pipeline | Lifetime | Home

const identify = Effect.fnUntraced(function* (
  request: HttpServerRequest,
  ownerVerifier: string,
  name: OperationName | undefined,
): Effect.fn.Return<Caller, Refusal, Gate> {
  const credential = /^Bearer (\S+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? ""
  const caller = matchesVerifier(credential, ownerVerifier) ? owner : yield* (yield* Authorities).identify(credential)
  const client = {
    version: request.headers[headers.version],
    protocolRevision: request.headers[headers.protocolRevision],
  }
  yield* checkHome(name)
  yield* checkVersions(client, caller, name)
  yield* checkInstallation(name)
  yield* checkAllowance(request.headers[headers.allowance], caller)
  return caller
})

/** A newer CLI may ask for an operation that this host has never heard of, so its version is checked first. */
const refuseUnknown = (request: HttpServerRequest, ownerVerifier: string): Effect.Effect<never, Refusal, Gate> =>
  Effect.zipRight(
    identify(request, ownerVerifier, undefined),
    refusal(
      "operation_not_found",
      `There is no operation at ${request.method} ${request.url.slice(0, 200)}. Each is a POST to /v2/NAME.`,
    ),
  )

/** The MCP library is loaded when the first agent asks for its tools. */
const respondToKeeper = Effect.fnUntraced(function* (
  request: HttpServerRequest,
  ownerVerifier: string,
): Effect.fn.Return<HttpServerResponse, Refusal, Serving> {
  const caller = yield* identify(request, ownerVerifier, undefined)
  if (caller.sessionId === undefined) return yield* refuseUnknown(request, ownerVerifier)
  const { answerAgent } = yield* Effect.promise(() => import("./agent-tools.ts"))
  return jsonResponse(yield* answerAgent(request, caller))
}, Effect.interruptible)

const respond = Effect.fnUntraced(
  function* (
    name: OperationName,
    request: HttpServerRequest,
    ownerVerifier: string,
  ): Effect.fn.Return<HttpServerResponse, Refusal, Serving | Scope> {
    // The router passes over a query string, where a guard such as `?expectedRunId=` would then be ignored.
    if (request.url !== routeOf(name)) return yield* refuseUnknown(request, ownerVerifier)
    const caller = yield* identify(request, ownerVerifier, name)
    const idempotencyKey = (yield* readIdempotencyKey(request)) ?? randomUUID()
    const asSender = Effect.provideService(Sender, yield* readSender(request, caller))
    const result = yield* asSender(perform(name, yield* readInput(name, request), caller, idempotencyKey))
    switch (operations[name].kind) {
      case "stream":
        return yield* asSender(sendLines(request, result as Lines<Serving>))
      case "command":
        return jsonResponse({ ...(result as Acted<object>), idempotencyKey })
      default:
        return jsonResponse({ outcome: result })
    }
  },
  Effect.catchAllCause(refusalResponse),
  Effect.scoped,
)

type Handlers<Unhandled extends OperationName> = HttpApiBuilder.Handlers<
  ErrorReply,
  never,
  Serving,
  EndpointOf<Unhandled>
>

/**
 * The handlers are raw, because the builder would read the body before the version is checked, and take the JSON
 * that `curl --data` sends for a form.
 */
const endpoints = (ownerVerifier: string): Layer.Layer<ApiGroup<"drover", "operations">, never, Serving> =>
  HttpApiBuilder.group(api, "operations", (unhandled) => {
    // The builder's type ticks endpoints off one by one, which a loop cannot show. `handlers` is checked for completeness instead.
    let group = unhandled as Handlers<OperationName>
    for (const name of operationNames) {
      group = group.handleRaw(name, ({ request }) => respond(name, request, ownerVerifier)) as typeof group
    }
    return group as unknown as Handlers<never>
  })

/** The `HttpApi` as an app that needs only a request. */
export const httpApp = Effect.fnUntraced(function* (
  ownerVerifier: string,
): Effect.fn.Return<HttpApp.Default, never, Serving | Scope> {
  const platform = yield* Layer.build(
    Layer.mergeAll(
      Layer.provide(HttpApiBuilder.api(api), endpoints(ownerVerifier)),
      HttpApiBuilder.Router.Live,
      HttpApiBuilder.Middleware.layer,
      HttpServer.layerContext,
    ),
  )
  const routed = Effect.provide(yield* Effect.provide(HttpApiBuilder.httpApp, platform), platform)
  const unrouted = HttpServerRequest.pipe(
    Effect.flatMap((request) =>
      (request.url === TOOLS_ROUTE ? respondToKeeper : refuseUnknown)(request, ownerVerifier),
    ),
    Effect.catchAllCause(refusalResponse),
    Effect.provide(yield* Effect.context<Serving>()),
  )
  // Each endpoint answers its own failures, so one that comes this far says that there is no such route.
  return Effect.orElse(routed, () => unrouted)
})
