import * as HttpApi from "@effect/platform/HttpApi"
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import type { HttpApiDecodeError } from "@effect/platform/HttpApiError"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as HttpApiSchema from "@effect/platform/HttpApiSchema"
import * as OpenApi from "@effect/platform/OpenApi"
import * as Schema from "effect/Schema"
import { publishedEvents } from "./events/published.ts"
import { limits } from "./limits.ts"
import {
  type InputOf,
  type NameOfKind,
  type OperationName,
  type OutcomeOf,
  operationNames,
  operations,
} from "./operations/index.ts"
import { EventRecord, WatchRecord } from "./operations/views.ts"
import { type ErrorReply, headers, routeOf, VERSION } from "./protocol.ts"
import { exitCodes, type RefusalKind } from "./refusal.ts"

// The HTTP API, from which the host's server and the OpenAPI file are built. Clients import only its types.

export const NDJSON = "application/x-ndjson"

const Refused: Schema.Schema<ErrorReply> = Schema.Struct({
  error: Schema.Struct({
    kind: Schema.Literal(...(Object.keys(exitCodes) as Array<RefusalKind>)).annotations({
      description: "The class of the refusal, which decides the HTTP status and the CLI's exit code",
    }),
    code: Schema.String.annotations({ description: "The cause, for programs. Later versions add codes." }),
    message: Schema.String.annotations({ description: "The cause, for people" }),
    retryable: Schema.optional(Schema.Literal(true)).annotations({
      description: "The same request may succeed later",
    }),
  }),
}).annotations({ identifier: "ErrorReply", description: "Why something was not done" })

const KeyHeader = Schema.Struct({
  [headers.idempotencyKey]: Schema.optional(Schema.String).annotations({
    description: `Makes the request safe to repeat: 1 to ${limits.keyCharacters} characters, percent-encoded`,
  }),
})

const receipt = {
  idempotencyKey: Schema.String.annotations({ description: "The request's key, or the one that the host made for it" }),
  replayed: Schema.Boolean.annotations({
    description: "The key had acted before, and this is the outcome of that time",
  }),
}

/** The body of a reply whose status is 200, or for a stream each of its lines. */
export type SuccessOf<Name extends OperationName> =
  Name extends NameOfKind<"stream">
    ? OutcomeOf<Name> | ErrorReply
    : Name extends NameOfKind<"command">
      ? { readonly outcome: OutcomeOf<Name> } & Schema.Struct<typeof receipt>["Type"]
      : { readonly outcome: OutcomeOf<Name> }

export type EndpointOf<Name extends OperationName> = Name extends OperationName
  ? HttpApiEndpoint.HttpApiEndpoint<Name, "POST", never, never, InputOf<Name>, typeof KeyHeader.Type, SuccessOf<Name>>
  : never

const undecodable = {
  type: "undecodable",
  description: "A stored event that this version cannot read.",
  data: Schema.Struct({}),
}

/** A watch's records, where each event has the `data` that belongs to its `type`. */
const watchRecord = (): Schema.Schema.AnyNoContext => {
  const events = [...publishedEvents(), undecodable].map(({ type, description, data }) =>
    Schema.Struct({ ...EventRecord.fields, type: Schema.Literal(type), data }).annotations({
      identifier: `event.${type}`,
      description,
    }),
  )
  return Schema.Union(...WatchRecord.members.filter((member) => member !== EventRecord), ...events)
}

const successOf = (name: OperationName): Schema.Schema.AnyNoContext => {
  const { kind, outcome } = operations[name]
  switch (kind) {
    case "stream":
      // The platform would take a bare union apart, and lose its encoding.
      return Schema.suspend(() => Schema.Union(name === "watch" ? watchRecord() : outcome, Refused))
        .pipe(HttpApiSchema.withEncoding({ kind: "Json", contentType: NDJSON }))
        .annotations({
          identifier: `${name}.line`,
          description: "One line of the stream. Only the last can be an error.",
        })
    case "command":
      return Schema.Struct({ outcome, ...receipt })
    default:
      return Schema.Struct({ outcome })
  }
}

const endpointOf = (name: OperationName): HttpApiEndpoint.HttpApiEndpoint.Any => {
  const { description, needs } = operations[name]
  const input: Schema.Schema.AnyNoContext = operations[name].input
  return HttpApiEndpoint.post(name, routeOf(name))
    .setPayload(input)
    .setHeaders(KeyHeader)
    .addSuccess(successOf(name))
    .annotate(OpenApi.Summary, description)
    .annotate(OpenApi.Override, { "x-needs": needs })
}

type Group = HttpApiGroup.HttpApiGroup<"operations", EndpointOf<OperationName>, never, never, true>

// A loop cannot show the compiler which schemas each name got, so `EndpointOf` says it from the same table.
const group = operationNames.reduce<Group>(
  (endpoints, name) => endpoints.add(endpointOf(name) as EndpointOf<OperationName>),
  HttpApiGroup.make("operations", { topLevel: true }),
)

/** One endpoint for each declared operation. */
export const api: HttpApi.HttpApi<"drover", Group, HttpApiDecodeError | ErrorReply> = HttpApi.make("drover")
  .add(group)
  .addError(Refused)
  .annotate(OpenApi.Title, "Drover")
  .annotate(OpenApi.Version, VERSION)
