import type { Variables } from "../../../../domain/values.ts"
import type { RunEnvironment } from "../../run-environment.ts"
import type { SessionAtWork } from "../runtime.ts"

/** It would let an agent into every other sandbox of the account. */
const isServiceKey = (name: string): boolean => /^E2B_(API_KEY|ACCESS_TOKEN)$/.test(name)

export const pickVariables = (
  variables: Readonly<Record<string, string | undefined>>,
  isWanted: (name: string) => boolean,
): Variables =>
  Object.fromEntries(
    Object.entries(variables).flatMap(([name, value]) =>
      value !== undefined && isWanted(name) ? [[name, value]] : [],
    ),
  )

/** A local agent gets all of the caller's variables, and a contained one those that the caller or the definition names. */
export const variablesFor = ({ setup }: SessionAtWork, { variables, explicit }: RunEnvironment): Variables =>
  setup.runtime === "local"
    ? variables
    : pickVariables(
        variables,
        (name) => setup.requiredVariables.includes(name) || (Object.hasOwn(explicit, name) && !isServiceKey(name)),
      )
