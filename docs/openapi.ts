import * as OpenApi from "@effect/platform/OpenApi"
import * as JSONSchema from "effect/JSONSchema"
import { api } from "../src/domain/api.ts"
import { publishedEvents } from "../src/domain/events/published.ts"
import { httpStatusOfKind } from "../src/domain/protocol.ts"

// The API's part of the reference.

/** One line for each entry, so that the files stay small and a change shows as the lines that it touches. */
const lineEach = (entries: object, write: (value: object) => string = JSON.stringify): string =>
  `{\n${Object.entries(entries)
    .map(([key, value]) => `${JSON.stringify(key)}: ${write(value)}`)
    .join(",\n")}\n}`

/** A copy of a document, with each object in it changed. */
const rewrite = <Document>(document: Document, change: (node: Record<string, unknown>) => object): Document =>
  JSON.parse(JSON.stringify(document), (_key, value) => (value?.constructor === Object ? change(value) : value))

/** Effect repeats an `$id`, which validators refuse, and describes a struct without fields as an object or an array. */
const standard = <Document>(document: Document): Document =>
  rewrite(document, ({ $id, ...node }) =>
    $id === "/schemas/%7B%7D" ? { type: "object", properties: {}, additionalProperties: false } : node,
  )

/** A request with an unknown field is refused, but a reply may gain fields in any version. */
const extensible = <Document>(document: Document): Document =>
  rewrite(document, (node) => (node.additionalProperties === false ? { ...node, additionalProperties: true } : node))

const statuses = Object.entries(httpStatusOfKind).map(([kind, status]) => `${kind} ${status}`)

/** The host words its own refusals, so the platform's reply to a request that it cannot decode is never sent. */
const refusal = {
  description: `A refusal. Its kind gives the status: ${statuses.join(", ")}.`,
  content: { "application/json": { schema: { $ref: "#/components/schemas/ErrorReply" } } },
}

export const openApiFile = (): string => {
  const { paths, components, openapi, info } = standard(OpenApi.fromApi(api))
  const routes = Object.entries(paths).map(([route, { post }]) => {
    const responses = { 200: extensible(post?.responses[200]), default: { $ref: "#/components/responses/Refusal" } }
    return [route, { post: { ...post, tags: undefined, security: undefined, responses } }]
  })
  const { HttpApiDecodeError: _error, Issue: _issue, PropertyKey: _key, ...schemas } = components.schemas
  const sections = {
    schemas: extensible(schemas),
    responses: { Refusal: refusal },
    securitySchemes: {
      bearer: { type: "http", scheme: "bearer", description: "The home's run/owner.secret, or a profile's credential" },
    },
  }
  const servers = [{ url: "http://drover", description: "The Unix socket run/host.sock in the home" }]
  const head = lineEach({ openapi, info, servers, security: [{ bearer: [] }] }).slice(0, -"\n}".length)
  return `${head},\n"components": ${lineEach(sections, lineEach)},\n"paths": ${lineEach(Object.fromEntries(routes))}\n}\n`
}

export const eventsFile = (): string => {
  const schemas = publishedEvents().map(({ type, description, data }) => {
    const { $schema: _, ...schema } = extensible(standard(JSONSchema.make(data)))
    return [type, { ...schema, description }]
  })
  return `${lineEach(Object.fromEntries(schemas))}\n`
}
