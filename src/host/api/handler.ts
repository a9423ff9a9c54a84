import type * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { Caller } from "../../domain/authority.ts"
import type { InputOf, NameOfKind, OperationName, OutcomeOf } from "../../domain/operations/index.ts"
import type { Refusal } from "../../domain/refusal.ts"
import type { Acted } from "../commands/idempotency.ts"
import type { Services } from "../services.ts"

/** Lines of JSON, cut anywhere. */
export type Lines = Stream.Stream<string | Uint8Array, Refusal>

export const lineOf = (record: object): string => `${JSON.stringify(record)}\n`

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
