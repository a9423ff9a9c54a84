import * as Effect from "effect/Effect"
import { KiB } from "../../domain/limits.ts"
import { type InputOf, type NameOfKind, operations } from "../../domain/operations/index.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { type Client, mutate, newKey, query } from "../client/client.ts"
import { inheritedEnvironment } from "../client/credentials.ts"
import { clientOptions } from "../client/service.ts"
import { argumentOf, type Callable, defaultsOf, type Self, type Tool } from "./tools.ts"

/** MCP clients commonly give up on a call after a minute. */
const LONGEST_WAIT_MS = 45_000
const LONGEST_CALL_MS = 50_000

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

const inputOf = (
  operation: Callable,
  fields: ReadonlyArray<string>,
  given: Readonly<Record<string, unknown>>,
  self: Self,
): Effect.Effect<object, Refusal, Client> =>
  Effect.gen(function* () {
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
    if ("timeoutMs" in declared) input.timeoutMs = Math.min(Number(input.timeoutMs ?? LONGEST_WAIT_MS), LONGEST_WAIT_MS)
    if ("environment" in declared) input.environment = inheritedEnvironment(yield* clientOptions)
    return input
  })

export const callTool = (
  tool: Tool,
  given: Readonly<Record<string, unknown>>,
  self: Self,
): Effect.Effect<object, Refusal, Client> =>
  Effect.gen(function* () {
    const action = tool.actions.get(String(given.action ?? tool.name))
    if (action === undefined)
      return yield* refusal("invalid_request", `action must be one of: ${[...tool.actions.keys()].join(", ")}.`)
    const [operation, ...fields] = action
    const input = yield* inputOf(operation, fields, given, self)
    if (operations[operation].kind !== "command") {
      const { outcome } = yield* query(operation as NameOfKind<"query">, input as InputOf<NameOfKind<"query">>)
      return { ...outcome, cursor: undefined }
    }
    const idempotencyKey = typeof given.idempotencyKey === "string" ? given.idempotencyKey : newKey()
    const reply = yield* Effect.timeoutOption(
      mutate(operation as NameOfKind<"command">, input as InputOf<NameOfKind<"command">>, idempotencyKey),
      LONGEST_CALL_MS,
    )
    return reply._tag === "Some"
      ? reply.value.outcome
      : {
          pending: true,
          idempotencyKey,
          advice:
            "It goes on, perhaps waiting for a permission. Repeat the call with this idempotencyKey for its outcome.",
        }
  })
