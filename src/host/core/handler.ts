import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Caller } from "../../domain/authority.ts"
import { jsonLine } from "../../domain/json-line.ts"
import type { InputOf, NameOfKind, OperationName, OutcomeOf } from "../../domain/operations/index.ts"
import type { Refusal } from "../../domain/refusal.ts"
import type { Acted } from "./idempotency.ts"

/** Takes the next part of some output, and returns once there is room for more. */
export type Write<Part = string | Uint8Array> = (part: Part) => Effect.Effect<void>

/** A stream that has not been refused: it writes lines of JSON, cut anywhere. */
export type Lines<Needs> = (write: Write) => Effect.Effect<void, Refusal, Needs>

export const lineOf = (record: object): string => `${jsonLine(record)}\n`

const PROGRESS_EVERY_MS = 250

/** Lines of progress for as long as some work takes, and then its result. */
export const withProgress =
  <Needs>(progress: () => object, work: Effect.Effect<object, Refusal, Needs>): Lines<Needs> =>
  (write) => {
    const tick = Effect.flatMap(Effect.sleep(PROGRESS_EVERY_MS), () =>
      write(lineOf({ kind: "progress", ...progress() })),
    )
    return Effect.flatMap(Effect.raceFirst(work, Effect.forever(tick)), (outcome) =>
      write(lineOf({ kind: "result", ...outcome })),
    )
  }

type ResultOf<Name extends OperationName, Needs> =
  Name extends NameOfKind<"stream">
    ? Lines<Needs>
    : Name extends NameOfKind<"command">
      ? Acted<OutcomeOf<Name>>
      : OutcomeOf<Name>

/** Serves one operation to a caller that has already been authorized for it. The scope lasts until the reply has been written. */
export type Handler<Name extends OperationName, Needs = never> = (
  input: InputOf<Name>,
  caller: Caller,
  idempotencyKey: string,
) => Effect.Effect<ResultOf<Name, Needs>, Refusal, Needs | Scope>
