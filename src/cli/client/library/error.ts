import type { RefusalCode, RefusalKind } from "../../../domain/shapes.ts"

interface Reason {
  readonly kind: RefusalKind
  readonly code: string
  readonly message: string
  readonly retryable?: boolean | undefined
}

/** Why a call was not carried out, with the kind and the code that the CLI prints. */
export class DroverError extends Error {
  override readonly name: "DroverError" = "DroverError"
  readonly kind: RefusalKind
  /** A newer host may send a code that is not listed. */
  readonly code: RefusalCode
  /** The same call may pass later. */
  readonly retryable: boolean
  /** The key that the call had. After `outcome_unknown`, repeat the call with it. */
  readonly key: string | undefined

  constructor({ kind, code, message, retryable }: Reason, key?: string) {
    super(message)
    this.kind = kind
    this.code = code as RefusalCode
    this.retryable = retryable === true
    this.key = key
  }
}
