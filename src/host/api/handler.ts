import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Caller } from "../../domain/authority.ts"
import type { InputOf, NameOfKind, OperationName, OutcomeOf } from "../../domain/operations/index.ts"
import type { Refusal } from "../../domain/refusal.ts"
import type { Acted } from "../commands/idempotency.ts"
import type { Services } from "../services.ts"

/** Lines of JSON, cut anywhere. */
export type Lines = Stream.Stream<string | Uint8Array, Refusal>

export const lineOf = (record: object): string => `${JSON.stringify(record)}\n`

/** Gives a stream the services that it will need once its handler has returned. */
export const linesOf = (lines: Stream.Stream<string, Refusal, Services>): Effect.Effect<Lines, never, Services> =>
  Effect.map(Effect.context<Services>(), (services) => Stream.provideSomeContext(lines, services))

const PROGRESS_EVERY_MS = 250

/** Lines of progress for as long as some work takes, and then its result. */
export const withProgress = (
  progress: () => object,
  work: Effect.Effect<object, Refusal, Services>,
): Effect.Effect<Lines, never, Services> => {
  const ticks = Stream.repeatEffect(
    Effect.map(Effect.sleep(PROGRESS_EVERY_MS), () => ({ kind: "progress", ...progress() })),
  )
  const result = Stream.fromEffect(Effect.map(work, (outcome) => ({ kind: "result", ...outcome })))
  return linesOf(Stream.map(Stream.merge(ticks, result, { haltStrategy: "right" }), lineOf))
}

type ResultOf<Name extends OperationName> =
  Name extends NameOfKind<"stream">
    ? Lines
    : Name extends NameOfKind<"command">
      ? Acted<OutcomeOf<Name>>
      : OutcomeOf<Name>

/** Serves one operation to a caller that has already been authorized for it. The scope lasts until the reply has been sent. */
export type Handler<Name extends OperationName> = (
  input: InputOf<Name>,
  caller: Caller,
  idempotencyKey: string,
) => Effect.Effect<ResultOf<Name>, Refusal, Services | Scope>
