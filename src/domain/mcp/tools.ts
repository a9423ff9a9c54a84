import * as JSONSchema from "effect/JSONSchema"
import type * as Schema from "effect/Schema"
import { isMet } from "../operations/declare.ts"
import { type InputOf, type NameOfKind, type OutcomeOf, operations } from "../operations/index.ts"

export type Callable = NameOfKind<"command" | "query" | "task">
export type Self = OutcomeOf<"whoami">

/** An operation with the fields of it that are worth an agent's attention. */
export type ToolAction = {
  [Name in Callable]: readonly [operation: Name, ...fields: ReadonlyArray<keyof InputOf<Name> & string>]
}[Callable]

const setup = ["message", "agent", "model", "workspace", "baseRef", "authorization", "title"] as const

/** Every tool costs an agent's context, so operations share a few. All but the grouping comes from their declarations. */
const tools: Readonly<Record<string, Readonly<Record<string, ToolAction>>>> = {
  start: {
    spawn: ["spawn", "sessionId", ...setup, "deliverables", "acceptanceCriteria", "wake"],
    launch: ["launch", "directory", ...setup],
  },
  send: {
    message: ["message", "sessionId", "message"],
    steer: ["steer", "sessionId", "expectedRunId", "message"],
    interrupt: ["interrupt", "sessionId", "expectedRunId"],
    report: ["report", "sessionId", "targetId", "message"],
    respond: ["requests-respond", "sessionId", "requestId", "response"],
  },
  wait: { wait: ["wait-boundary", "ids", "after", "all", "timeoutMs"] },
  read: {
    list: ["list", "limit", "cursor"],
    search: ["search", "query", "fullTranscript", "sessionId", "cursor"],
    items: ["items", "sessionId", "after", "limit", "cursor"],
    diff: ["diff", "sessionId", "stat"],
  },
  delegations: {
    list: ["delegations-list", "state", "cursor"],
    read: ["delegations-read", "delegationId", "cursor"],
    submit: ["delegations-submit", "delegationId", "message"],
    accept: ["delegations-accept", "delegationId", "revision", "merge"],
    "request-revision": ["delegations-request-revision", "delegationId", "revision", "message"],
    reopen: ["delegations-reopen", "delegationId", "message"],
    cancel: ["delegations-cancel", "delegationId"],
  },
}

/** What a hosted agent need not say. */
export const defaultsOf = (
  operation: Callable,
  { sessionId, delegationId }: Self,
): Readonly<Record<string, unknown>> => {
  if (operation === "spawn") return { wake: true, sessionId }
  if (operation === "report") return { sessionId }
  return operation === "delegations-submit" ? { delegationId } : {}
}

export interface Tool {
  readonly name: string
  readonly actions: ReadonlyMap<string, ToolAction>
}

interface Listing {
  readonly name: string
  readonly description: string
  readonly inputSchema: {
    readonly type: "object"
    readonly properties: Record<string, object>
    readonly required: Array<string>
  }
}

/** Only a value's type and choices are kept. The host checks the rest. */
const plainly = (schema: object): object => {
  const { $ref, title: _, description: __, minLength: ___, ...rest } = schema as Record<string, unknown>
  if (typeof $ref === "string") return { type: /Int$/.test($ref) ? "integer" : "string" }
  return Object.fromEntries(
    Object.entries(rest).map(([key, value]) => [key, key === "items" ? plainly(value as object) : value]),
  )
}

/** A message is given as `text`. */
export const argumentOf = (field: string): string => (field === "message" ? "text" : field)

export const listingOf = ({ name, actions }: Tool, self: Self): Listing => {
  const properties: Record<string, object> = actions.has(name)
    ? {}
    : { action: { type: "string", enum: [...actions.keys()] } }
  const lines = [...actions].map(([action, [operation, ...fields]]) => {
    const declared = JSONSchema.make(
      operations[operation].input as Schema.Schema<unknown>,
    ) as JSONSchema.JsonSchema7Object
    const defaults = defaultsOf(operation, self)
    for (const field of fields)
      properties[argumentOf(field)] =
        field === "message" ? { type: "string" } : plainly(declared.properties[field] ?? {})
    if (operations[operation].kind === "command") properties.idempotencyKey = { type: "string" }
    const signature = fields.map(
      (field) => `${argumentOf(field)}${declared.required.includes(field) && defaults[field] === undefined ? "" : "?"}`,
    )
    return `${action}(${signature.join(", ")}): ${operations[operation].description}`
  })
  return {
    name,
    description: lines.join("\n"),
    inputSchema: { type: "object", properties, required: actions.has(name) ? [] : ["action"] },
  }
}

/** The tools with just the actions that this caller may take. */
export const toolsFor = (self: Self): ReadonlyArray<Tool> =>
  Object.entries(tools).flatMap(([name, all]) => {
    const actions = new Map(
      Object.entries(all).filter(([, [operation]]) => isMet(operations[operation].needs, self.capabilities)),
    )
    return actions.size === 0 ? [] : { name, actions }
  })
