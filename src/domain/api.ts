import * as HttpApi from "@effect/platform/HttpApi"
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import type { HttpApiDecodeError } from "@effect/platform/HttpApiError"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as HttpApiSchema from "@effect/platform/HttpApiSchema"
import * as OpenApi from "@effect/platform/OpenApi"
import * as Schema from "effect/Schema"
import { type OperationName, operationNames, operations } from "./operations/index.ts"
import { headers, httpStatusOfKind, routeOf } from "./protocol.ts"
import { exitCodes, type RefusalKind } from "./refusal.ts"

const ErrorReply = Schema.Struct({
  error: Schema.Struct({
    kind: Schema.Literal(...(Object.keys(exitCodes) as Array<RefusalKind>)),
    code: Schema.String,
    message: Schema.String,
    retryable: Schema.optional(Schema.Literal(true)),
  }),
}).annotations({ identifier: "ErrorReply" })

const KeyHeader = Schema.Struct({ [headers.idempotencyKey]: Schema.optional(Schema.String) })

/** Each operation keeps its exact types in `operations`. Here they are alike, so that one loop can add them all. */
type Endpoint = HttpApiEndpoint.HttpApiEndpoint<string, "POST", never, never, unknown, typeof KeyHeader.Type, unknown>

const replyOf = (name: OperationName): Schema.Schema.Any => {
  const { kind } = operations[name]
  const outcome: Schema.Schema.Any = operations[name].outcome
  if (kind === "stream")
    return outcome.pipe(HttpApiSchema.withEncoding({ kind: "Json", contentType: "application/x-ndjson" }))
  return kind === "command"
    ? Schema.Struct({ outcome, idempotencyKey: Schema.String, replayed: Schema.Boolean })
    : Schema.Struct({ outcome })
}

const endpointOf = (name: OperationName): Endpoint =>
  HttpApiEndpoint.post<string>(name, routeOf(name))
    .setPayload(operations[name].input as Schema.Schema<unknown>)
    .setHeaders(KeyHeader)
    .addSuccess(replyOf(name) as Schema.Schema<unknown>)
    .annotate(OpenApi.Description, operations[name].description)

type Group = HttpApiGroup.HttpApiGroup<"operations", Endpoint, never, never, true>

const group = operationNames.reduce<Group>(
  (endpoints, name) => endpoints.add(endpointOf(name)),
  HttpApiGroup.make("operations", { topLevel: true }),
)

/** One endpoint for each declared operation. */
export const api: HttpApi.HttpApi<"drover", Group, HttpApiDecodeError | typeof ErrorReply.Type> = HttpApi.make("drover")
  .add(group)
  .addError(ErrorReply, { status: httpStatusOfKind.conflict })
