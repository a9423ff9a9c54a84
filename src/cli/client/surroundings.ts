import { existsSync, readFileSync } from "node:fs"
import { getPriority } from "node:os"
import { allowanceOf, formatAllowance } from "../../domain/allowance.ts"
import { headers } from "../../domain/protocol.ts"
import type { ClientOptions } from "./service.ts"

/** Node refuses a request with more than 16 KiB of headers. */
const LONGEST_PATH_HEADER = 12_000

const LIMITS_FILE = "/proc/self/limits"

/** What the host should use for this caller, in place of what it inherited. */
export const surroundingsOf = ({ variables, umask }: ClientOptions): Record<string, string> => {
  const path = variables.PATH && encodeURI(variables.PATH)
  return {
    [headers.umask]: umask.toString(8),
    ...(path && path.length <= LONGEST_PATH_HEADER && { [headers.path]: path }),
  }
}

/** What a host would have if this process started it. */
export const ownAllowance = (): Record<string, string> => {
  const limits = existsSync(LIMITS_FILE) ? readFileSync(LIMITS_FILE, "utf8") : undefined
  return { [headers.allowance]: formatAllowance(allowanceOf(getPriority(), limits)) }
}
