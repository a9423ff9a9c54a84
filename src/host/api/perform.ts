import * as Effect from "effect/Effect"
import { type Caller, isOwner } from "../../domain/authority.ts"
import { type InputOf, type OperationName, operations } from "../../domain/operations/index.ts"
import { Authorities } from "../access/authorities.ts"
import { authorize } from "../access/authorize.ts"
import type { Handler, Lines } from "./handler.ts"
import { handlers } from "./handlers.ts"

/** Authorizes and serves one operation. A wait or a stream lasts only as long as the authority that it began under. */
export const perform = <Name extends OperationName>(
  name: Name,
  input: InputOf<Name>,
  caller: Caller,
  key: string,
): ReturnType<Handler<Name>> =>
  Effect.gen(function* () {
    yield* authorize(caller, name, input)
    const serving = (handlers[name] as Handler<Name>)(input, caller, key)
    const { kind } = operations[name]
    // A command is checked again as it commits, and once it has, its caller must hear of that.
    if (isOwner(caller) || kind === "command") return yield* serving
    const lapsed = (yield* Authorities).untilLapsed(caller)
    const result = yield* Effect.raceFirst(lapsed, serving)
    const lines: Lines = (write) => Effect.raceFirst(lapsed, (result as Lines)(write))
    return kind === "stream" ? lines : result
  }) as ReturnType<Handler<Name>>
