import type { InputId, SessionId } from "../../domain/ids.ts"
import type { HeldEnvironments } from "./protocol.ts"
import type { RunEnvironment } from "./run-environment.ts"

/** Environments by input and by session. Many inputs share one, and it travels once for all of them. */
export class EnvironmentShelf {
  readonly inputs = new Map<InputId, RunEnvironment | undefined>()
  readonly sessions = new Map<SessionId, RunEnvironment>()

  add({ environments, inputs, sessions }: HeldEnvironments): void {
    for (const [inputId, at] of inputs)
      this.inputs.set(inputId, at === null ? this.inputs.get(inputId) : environments[at])
    for (const [sessionId, at] of sessions) {
      const environment = environments[at]
      if (environment !== undefined) this.sessions.set(sessionId, environment)
    }
  }

  keepOnly(waiting: ReadonlyArray<InputId>): void {
    const kept = new Set(waiting)
    for (const inputId of this.inputs.keys()) if (!kept.has(inputId)) this.inputs.delete(inputId)
  }

  packed(): HeldEnvironments {
    const environments = [...new Set([...this.inputs.values(), ...this.sessions.values()])].filter(
      (one) => one !== undefined,
    )
    return {
      environments,
      inputs: Array.from(this.inputs, ([inputId, one]) => [
        inputId,
        one === undefined ? null : environments.indexOf(one),
      ]),
      sessions: Array.from(this.sessions, ([sessionId, one]) => [sessionId, environments.indexOf(one)]),
    }
  }
}
