import * as Effect from "effect/Effect"
import type { OperationName } from "../../../domain/operations/index.ts"
import { refusal } from "../../../domain/refusal.ts"
import { type Call, type Manner, newKey, perform, single, withTimeLeft } from "../client.ts"
import { inheritedEnvironment } from "../credentials.ts"
import type { Bridge, ClientEffect } from "./bridge.ts"
import type { Operations } from "./methods.ts"
import type { ProgressOptions } from "./options.ts"
import type { MethodTraits } from "./traits.ts"

/** Set by the build. */
declare const DROVER_METHODS: ReadonlyArray<MethodTraits>

interface Given extends ProgressOptions<object> {
  readonly timeoutMs?: number | undefined
  readonly environment?: object | undefined
}

type Request = Omit<Call<never, never>, "onLines">

/** Asking after the host, or telling it to stop, must not start one. Only `host-start` undoes a stop. */
const manners: Partial<Record<OperationName, Manner>> = {
  "host-status": "as-found",
  "host-start": "deliberate",
  "host-stop": "until-exit",
  "host-restart": "until-exit",
}

const requestOf = (bridge: Bridge, traits: MethodTraits, given: Given): Request => {
  const { operation, style, takesEnvironment, keepsReceipt } = traits
  const { key, signal: _, onProgress: __, ...fields } = given
  const input = takesEnvironment
    ? { ...fields, environment: fields.environment ?? inheritedEnvironment(bridge.options) }
    : fields
  return {
    operation,
    input: style === "reply" && input.timeoutMs !== undefined ? withTimeLeft(input, input.timeoutMs) : () => input,
    idempotencyKey: key ?? (keepsReceipt ? newKey() : undefined),
    manner: style === "lines" ? "unrepeatable" : manners[operation],
  }
}

const outcomeOf = (request: Request): ClientEffect<object> =>
  Effect.map(single(request), ({ outcome, idempotencyKey: key, replayed }) =>
    key === undefined ? outcome : { ...outcome, key, replayed },
  )

const lastLineOf = (request: Request, onProgress: Given["onProgress"]): ClientEffect<object> =>
  Effect.gen(function* () {
    let last: object | undefined
    const hear = (line: string): void => {
      const record = JSON.parse(line)
      if (record.kind === "progress") onProgress?.(record)
      else last = record
    }
    yield* perform({ ...request, onLines: (lines) => Effect.sync(() => lines.forEach(hear)) })
    return last ?? (yield* refusal("internal_error", `The host ended its answer to ${request.operation} early.`))
  })

const call = (
  bridge: Bridge,
  traits: MethodTraits,
  request: Request,
  given: Given,
): Promise<object> | AsyncIterable<object> => {
  const options = { signal: given.signal, key: request.idempotencyKey }
  if (traits.style === "lines")
    return bridge.iterate<object>(
      (emit) => perform({ ...request, onLines: (lines) => emit(lines.map((line) => JSON.parse(line))) }),
      options,
    )
  return bridge.promise(traits.style === "work" ? lastLineOf(request, given.onProgress) : outcomeOf(request), options)
}

/** The host checks each input, so every method is the same but for its traits. */
export const operationsOn = (bridge: Bridge, always?: Pick<Request, "manner">): Operations => {
  const methods: object = Object.fromEntries(
    DROVER_METHODS.map((traits) => [
      traits.method,
      (given: Given = {}) => call(bridge, traits, { ...requestOf(bridge, traits, given), ...always }, given),
    ]),
  )
  return methods as Operations
}
