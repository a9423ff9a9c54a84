import type { Variables } from "../../domain/values.ts"

export interface RunEnvironment {
  readonly variables: Variables
  /** The part that the caller named, rather than inherited. */
  readonly explicit: Variables
  readonly allowsHostDocker: boolean
  /** The sender's. Where none was sent, the agent has that of the process which starts it. */
  readonly umask: number | undefined
}
