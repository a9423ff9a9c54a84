import { readFileSync } from "node:fs"
import { getPriority } from "node:os"
import { dirname } from "node:path"
import * as Either from "effect/Either"
import { type Allowance, allowanceOf, formatAllowance } from "../../domain/allowance.ts"

/** As it was at the start. What an operator does to a running process is no accident of who started it. */
export const ownAllowance: Allowance = allowanceOf(
  getPriority(),
  Either.getOrUndefined(Either.try(() => readFileSync("/proc/self/limits", "utf8"))),
)

/** The Node, the installation and the allowance, which a host hands down to its keepers, and they to their agents. */
export const ownOrigin: string = JSON.stringify([
  process.execPath,
  process.argv[1] && dirname(process.argv[1]),
  formatAllowance(ownAllowance),
])
