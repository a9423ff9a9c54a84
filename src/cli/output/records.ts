import * as Effect from "effect/Effect"
import { nanoid } from "nanoid/non-secure"
import { escapeLineBreaks, jsonLine } from "../../domain/json-line.ts"
import type { OperationName } from "../../domain/operations/index.ts"
import type { Reply } from "../../domain/protocol.ts"
import { exitCodes, type Refusal } from "../../domain/refusal.ts"
import type { RefusedRequest } from "../client/service.ts"
import { note, Output, print, styled, type Text } from "./output.ts"

const SCHEMA_VERSION = 1
const CONTRACT_VERSION = 2

/** Exit 2 of `run`, `resume` and `wait` means that a run needs input, so their bad usage has this code. */
const EXIT_USAGE_WHILE_FOLLOWING = 64

type Human = () => Text | Effect.Effect<Text, never, Output>

const printHuman = (human: Human): Effect.Effect<void, never, Output> =>
  Effect.suspend(() => {
    const text = human()
    return Effect.isEffect(text) ? Effect.flatMap(text, print) : print(text)
  })

/** A label for matching a response with its request. It need not be secret, so it does not load a source of randomness. */
const newRequestId = (): string => `req_${nanoid()}`

const responseEnvelope = (operation: string, outcome: object, idempotencyKey?: string, replayed = false): string => {
  const response = {
    contractVersion: CONTRACT_VERSION,
    requestId: newRequestId(),
    ...(idempotencyKey !== undefined && { idempotencyKey, replayed }),
    outcome: { operation, ...outcome },
  }
  const contract = idempotencyKey === undefined ? "session-query-v2" : "session-control-v2"
  return jsonLine({
    schemaVersion: SCHEMA_VERSION,
    type: "response",
    command: operation,
    result: { contract, response },
  })
}

export interface Printable extends Omit<Reply<OperationName>, "outcome"> {
  readonly outcome: object
}

/** Prints a reply as an envelope, or for a person. */
export const respond = (
  operation: string,
  { outcome, idempotencyKey, replayed }: Printable,
  human: Human,
): Effect.Effect<void, never, Output> =>
  Effect.flatMap(Output, ({ isJson }) =>
    isJson ? print(responseEnvelope(operation, outcome, idempotencyKey, replayed)) : printHuman(human),
  )

/** Prints a short verb's flat record, or the same for a person. */
export const printFlat = (record: object, human: Human): Effect.Effect<void, never, Output> =>
  Effect.flatMap(Output, ({ isJson }) => (isJson ? print(jsonLine(record)) : printHuman(human)))

/** One line of a stream, around a record that is already JSON. */
export const recordEnvelope = (json: string): string =>
  `{"schemaVersion":${SCHEMA_VERSION},"type":"record","record":${escapeLineBreaks(json)}}\n`

export interface OutputHabits {
  /** A short verb prints flat records. Other commands print envelopes. */
  readonly isShortVerb?: true
  /** Set where exit 2 means that a run needs input, so that bad usage has to exit 64. */
  readonly followsRuns?: true
}

const isHostsVerdict = (error: Refusal): boolean =>
  error.kind === "not_found" || error.kind === "conflict" || error.is("host_draining")

/** Prints a failure where its kind belongs, and gives the exit code. */
export const printFailure = (
  error: Refusal,
  command: OutputHabits | undefined,
  request: RefusedRequest | undefined,
): Effect.Effect<number, never, Output> =>
  Effect.gen(function* () {
    if (!(yield* Output).isJson) yield* note(styled("red", "error: "), error.message)
    else if (request === undefined || !isHostsVerdict(error)) {
      yield* note(jsonLine({ schemaVersion: SCHEMA_VERSION, type: "error", error: error.body }))
    } else if (command?.isShortVerb) yield* print(jsonLine({ error: error.body }))
    else
      yield* print(responseEnvelope(request.operation, { effect: "rejected", ...error.body }, request.idempotencyKey))
    return error.kind === "usage" && command?.followsRuns ? EXIT_USAGE_WHILE_FOLLOWING : exitCodes[error.kind]
  })
