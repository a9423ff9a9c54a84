import * as Effect from "effect/Effect"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import type { AgentDefinition } from "../../../domain/values.ts"
import type { RuntimeName } from "../../../domain/vocabulary.ts"

const unhonoured = (runtime: RuntimeName, definition: AgentDefinition): string | undefined => {
  const firstOf = (...keys: ReadonlyArray<keyof AgentDefinition>): string | undefined =>
    keys.find((key) => definition[key])
  if (runtime === "docker") return undefined
  if (runtime === "local") return firstOf("image", "network", "memory", "cpus", "hostDocker")
  return firstOf("memory", "cpus", "hostDocker") ?? (definition.network === "none" ? undefined : firstOf("network"))
}

/** Whoever wrote `network: none` counts on it, so a runtime that cannot keep to a key refuses the session. */
export const requireHonoured = (runtime: RuntimeName, definition: AgentDefinition): Effect.Effect<void, Refusal> => {
  const key = unhonoured(runtime, definition)
  if (key === undefined) return Effect.void
  return refusal(
    "invalid_definition",
    `${definition.file}: the ${runtime} runtime cannot keep to "${key}". Use the docker runtime, or take the key out.`,
  )
}
