import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import { KiB } from "../limits.ts"
import { type NameOfKind, operations } from "../operations/index.ts"
import { LONGEST_TOOL_CALL_MS } from "../protocol.ts"
import { type Refusal, refusal } from "../refusal.ts"
import { argumentOf, type Callable, defaultsOf, type Self, toolsFor } from "./tools.ts"

const LONGEST_WAIT_MS = 45_000

/** A command that reaches a host late still gets this long. */
const SHORTEST_COMMAND_MS = 2000

const RESULT_CHARACTERS = 48 * KiB
const PAGE_RECORDS = 20

const cutTo = (value: unknown, size: number): unknown => {
  if (typeof value === "string")
    return value.length > size
      ? `${value.slice(0, size).toWellFormed()}[… ${value.length - size} more characters]`
      : value
  if (Array.isArray(value)) {
    const kept = value.slice(0, Math.max(PAGE_RECORDS, size / 8)).map((entry) => cutTo(entry, size))
    return kept.length < value.length ? [...kept, `[… ${value.length - kept.length} more]`] : kept
  }
  return typeof value === "object" && value !== null
    ? Object.fromEntries(Object.entries(value).map(([key, field]) => [key, cutTo(field, size)]))
    : value
}

/** A result as JSON, with its longest texts and lists cut until it fits. Each cut says how much is missing. */
export const boundedJson = (result: object): string => {
  let json = JSON.stringify(result)
  for (let size = RESULT_CHARACTERS; json.length > RESULT_CHARACTERS && size >= 64; size = Math.floor(size / 2))
    json = JSON.stringify(cutTo(result, size))
  return json
}

/** How a tool call reaches the operations: through a client, or inside the host. Inputs are checked beyond it. */
export interface ToolBackend<R> {
  readonly self: Self
  readonly query: (operation: NameOfKind<"query" | "task">, input: object) => Effect.Effect<object, Refusal, R>
  readonly command: (operation: NameOfKind<"command">, input: object, key: string) => Effect.Effect<object, Refusal, R>
  /** For a command that brings none. */
  readonly key: string
  /** What the agents that this caller gives work to start with. */
  readonly environment: object | undefined
  /** How long the call has already taken, with earlier hosts and between them. */
  readonly elapsedMs: number
}

export interface ToolCall {
  readonly name: string
  readonly arguments?: Readonly<Record<string, unknown>> | undefined
}

const inputOf = Effect.fnUntraced(function* (
  operation: Callable,
  fields: ReadonlyArray<string>,
  given: Readonly<Record<string, unknown>>,
  { self, environment, elapsedMs }: ToolBackend<unknown>,
): Effect.fn.Return<object, Refusal> {
  const { action: _, idempotencyKey: __, ...rest } = given
  // Some clients send null for each argument that the model left out.
  const values = Object.entries(rest).filter(([, value]) => value !== null)
  const stray = values.find(([name]) => !fields.some((field) => argumentOf(field) === name))
  if (stray !== undefined)
    return yield* refusal(
      "invalid_request",
      `This action takes ${fields.map(argumentOf).join(", ")}, and not ${stray[0]}.`,
    )
  const { text, ...input }: Record<string, unknown> = {
    ...defaultsOf(operation, self),
    ...Object.fromEntries(values),
  }
  const declared = operations[operation].input.fields
  if (text !== undefined) input.message = { text }
  else if (fields.includes("message"))
    return yield* refusal("invalid_request", "The message is missing. Give it as text.")
  if ("limit" in declared) input.limit ??= PAGE_RECORDS
  if ("timeoutMs" in declared) {
    const timeoutMs = Math.min(Number(input.timeoutMs ?? LONGEST_WAIT_MS), LONGEST_WAIT_MS)
    input.timeoutMs = timeoutMs > 0 ? Math.max(0, timeoutMs - elapsedMs) : timeoutMs
  }
  if ("environment" in declared) input.environment = environment
  return Record.filter(input, (value) => value !== undefined)
})

export const callTool = Effect.fnUntraced(function* <R>(
  { name, arguments: given = {} }: ToolCall,
  backend: ToolBackend<R>,
): Effect.fn.Return<object, Refusal, R> {
  const tool = toolsFor(backend.self).find((candidate) => candidate.name === name)
  if (tool === undefined) return yield* refusal("operation_not_found", `There is no tool "${name}" for this caller.`)
  const action = tool.actions.get(String(given.action ?? tool.name))
  if (action === undefined)
    return yield* refusal("invalid_request", `action must be one of: ${[...tool.actions.keys()].join(", ")}.`)
  const [operation, ...fields] = action
  const input = yield* inputOf(operation, fields, given, backend)
  if (operations[operation].kind !== "command")
    return { ...(yield* backend.query(operation as NameOfKind<"query">, input)), cursor: undefined }
  const idempotencyKey = typeof given.idempotencyKey === "string" ? given.idempotencyKey : backend.key
  const outcome = yield* Effect.timeoutOption(
    backend.command(operation as NameOfKind<"command">, input, idempotencyKey),
    Math.max(LONGEST_TOOL_CALL_MS - backend.elapsedMs, SHORTEST_COMMAND_MS),
  )
  return Option.getOrElse(outcome, () => ({
    pending: true,
    idempotencyKey,
    advice: "It goes on, perhaps waiting for a permission. Repeat the call with this idempotencyKey for its outcome.",
  }))
})
