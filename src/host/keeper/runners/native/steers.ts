import type { InputId } from "../../../../domain/ids.ts"
import type { AgentEvent } from "../runner.ts"

export interface UnreadSteer {
  readonly inputId: InputId
  /** What the program knows it by, once that is known. */
  key: string | undefined
}

/** The steers that a program was handed and has not put before its model, oldest first. */
export class UnreadSteers {
  #steers: Array<UnreadSteer> = []

  get all(): ReadonlyArray<UnreadSteer> {
    return this.#steers
  }

  add(inputId: InputId): UnreadSteer {
    const steer = { inputId, key: undefined }
    this.#steers.push(steer)
    return steer
  }

  find(check: (steer: UnreadSteer) => boolean): UnreadSteer | undefined {
    return this.#steers.find(check)
  }

  /** Forgets a steer with no receipt, so that the host returns it to the queue. */
  drop(dropped: UnreadSteer | undefined): void {
    this.#steers = this.#steers.filter((steer) => steer !== dropped)
  }

  dropAll(): ReadonlyArray<UnreadSteer> {
    return this.#steers.splice(0)
  }

  /** Gives the receipt for a steer that is still unread, and forgets it unless it has only been taken. */
  advance(steer: UnreadSteer | undefined, progress: "taken" | "read" | "handled"): ReadonlyArray<AgentEvent> {
    if (steer === undefined || !this.#steers.includes(steer)) return []
    if (progress !== "taken") this.drop(steer)
    return [{ type: "steer", inputId: steer.inputId, progress }]
  }
}
