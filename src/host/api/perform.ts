import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { type Caller, isOwner } from "../../domain/authority.ts"
import { type InputOf, type OperationName, operations } from "../../domain/operations/index.ts"
import type { Refusal } from "../../domain/refusal.ts"
import { Authorities } from "../core/authorities.ts"
import { authorize } from "../core/authorize.ts"
import type { Handler, Lines } from "../core/handler.ts"
import type { Serving } from "./handlers.ts"
import { handlers } from "./handlers.ts"

/** A wait or a stream lasts only as long as the authority that it began under. */
const whileAuthorized = Effect.fnUntraced(function* (
  caller: Caller,
  serving: Effect.Effect<unknown, Refusal, Serving | Scope>,
  isStream: boolean,
): Effect.fn.Return<unknown, Refusal, Serving | Scope> {
  const lapsed = (yield* Authorities).untilLapsed(caller)
  const result = yield* Effect.raceFirst(lapsed, serving)
  const lines: Lines<Serving> = (write) => Effect.raceFirst(lapsed, (result as Lines<Serving>)(write))
  return isStream ? lines : result
})

/** Authorizes and serves one operation. */
export const perform = <Name extends OperationName>(
  name: Name,
  input: InputOf<Name>,
  caller: Caller,
  key: string,
): ReturnType<Handler<Name, Serving>> =>
  Effect.flatMap(authorize(caller, name, input), () => {
    const serving = (handlers[name] as Handler<Name, Serving>)(input, caller, key)
    const { kind } = operations[name]
    // A command is checked again as it commits, and once it has, its caller must hear of that.
    return isOwner(caller) || kind === "command" ? serving : whileAuthorized(caller, serving, kind === "stream")
  }) as ReturnType<Handler<Name, Serving>>
