import * as Effect from "effect/Effect"
import type { InputOf, NameOfKind, OutcomeOf } from "../../domain/operations/index.ts"
import type { Refusal } from "../../domain/refusal.ts"
import { mutate } from "../client/client.ts"
import type { Client } from "../client/service.ts"
import type { Output, Text } from "./output.ts"
import { respond } from "./records.ts"

/** Sends a command and prints its response. */
export const control = <Name extends NameOfKind<"command">>(
  name: Name,
  input: InputOf<Name>,
  describe: (outcome: OutcomeOf<Name>) => Text,
): Effect.Effect<void, Refusal, Client | Output> =>
  Effect.flatMap(mutate(name, input), (reply) =>
    respond(name, reply, () => [reply.replayed ? "Done earlier under this key. " : "", describe(reply.outcome)]),
  )
