import { randomUUID } from "node:crypto"
import type { IncomingMessage, ServerResponse } from "node:http"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { type Caller, owner } from "../../domain/authority.ts"
import { type OperationName, operationNames, operations } from "../../domain/operations/index.ts"
import { headers, routeOf } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { Authorities } from "../access/authorities.ts"
import { matchesVerifier } from "../access/owner-secret.ts"
import type { Acted } from "../commands/idempotency.ts"
import type { Services } from "../services.ts"
import type { Lines } from "./handler.ts"
import { perform } from "./perform.ts"
import { headerOf, readIdempotencyKey, readInput } from "./requests.ts"
import { sendJson, sendLines, sendRefusal } from "./responses.ts"
import { checkVersions } from "./versions.ts"

const operationAt = new Map<string, OperationName>(operationNames.map((name) => [routeOf(name), name]))

const identify = Effect.fnUntraced(function* (
  request: IncomingMessage,
  ownerVerifier: string,
  name: OperationName | undefined,
): Effect.fn.Return<Caller, Refusal, Services> {
  const credential = /^Bearer (\S+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? ""
  const caller = matchesVerifier(credential, ownerVerifier) ? owner : yield* (yield* Authorities).identify(credential)
  const client = {
    version: headerOf(request, headers.version),
    protocolRevision: headerOf(request, headers.protocolRevision),
  }
  yield* checkVersions(client, caller, name)
  return caller
})

const route = Effect.fnUntraced(function* (
  request: IncomingMessage,
  response: ServerResponse,
  ownerVerifier: string,
): Effect.fn.Return<void, Refusal, Services | Scope> {
  const { method, url = "" } = request
  const name = method === "POST" ? operationAt.get(url) : undefined
  // A newer CLI may ask for an operation that this host has never heard of, so its version is checked first.
  const caller = yield* identify(request, ownerVerifier, name)
  if (name === undefined) {
    return yield* refusal(
      "operation_not_found",
      `There is no operation at ${method} ${url.slice(0, 200)}. Each is a POST to /v2/NAME.`,
    )
  }
  const idempotencyKey = (yield* readIdempotencyKey(request)) ?? randomUUID()
  const result = yield* perform(name, yield* readInput(name, request), caller, idempotencyKey)
  switch (operations[name].kind) {
    case "stream":
      return yield* sendLines(response, result as Lines)
    case "command":
      return sendJson(response, { ...(result as Acted<object>), idempotencyKey })
    default:
      return sendJson(response, { outcome: result })
  }
})

/** Serves one request. Every operation goes this same way, so the `HttpApi`'s router would add only its cost. */
export const respond = (
  request: IncomingMessage,
  response: ServerResponse,
  ownerVerifier: string,
): Effect.Effect<void, never, Services> =>
  route(request, response, ownerVerifier).pipe(
    Effect.catchAllCause((cause) => sendRefusal(response, cause)),
    Effect.scoped,
  )
