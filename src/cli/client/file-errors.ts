import { getSystemErrorMap } from "node:util"
import { messageOf } from "../../domain/refusal.ts"

/** Why a file could not be used, in the system's words, without Node's code, call and path. */
export const reasonOf = (cause: unknown): string =>
  getSystemErrorMap().get((cause as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(cause)
