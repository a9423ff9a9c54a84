import * as Effect from "effect/Effect"
import { type Caller, can, isOwner } from "../../domain/authority.ts"
import { isMet } from "../../domain/operations/declare.ts"
import { type OperationName, operations } from "../../domain/operations/index.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import type { Capability } from "../../domain/vocabulary.ts"

const missing = (capabilities: string): Refusal =>
  refusal("capability_missing", `This needs the capability ${capabilities}, which this caller does not have.`)

/** The one authorization step. It is driven by the operation's declaration, and every request passes through it. */
export const authorize = (
  caller: Caller,
  name: OperationName,
  input: Readonly<Record<string, unknown>>,
): Effect.Effect<void, Refusal> => {
  if (isOwner(caller)) return Effect.void
  const { needs, fieldNeeds = {} } = operations[name]
  if (needs === "owner") return refusal("owner_only", "This is for the owner alone.")
  if (input.environment !== undefined) return refusal("owner_only", "Only the owner can give an agent an environment.")
  const lacks = (capability: Capability): boolean => !can(caller, capability)
  if (!isMet(needs, caller.capabilities)) {
    return missing("oneOf" in needs ? needs.oneOf.join(" or ") : needs.filter(lacks).join(" and "))
  }
  for (const [field, capability] of Object.entries<Capability>(fieldNeeds)) {
    if (input[field] && lacks(capability)) return missing(capability)
  }
  return Effect.void
}
