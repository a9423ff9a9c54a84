import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import type { SignalOf } from "./signals.ts"

/** Drover's requests that a program has yet to answer. */
export class PendingCalls {
  readonly #outcomes = new Map<unknown, Deferred.Deferred<unknown, RunFailure>>()
  #lastId = 0

  /** `write` is called at once, with the request's id. */
  make(write: (id: string) => void): Effect.Effect<unknown, RunFailure> {
    const id = `drover-${++this.#lastId}`
    const outcome = Effect.runSync(Deferred.make<unknown, RunFailure>())
    this.#outcomes.set(id, outcome)
    write(id)
    return Deferred.await(outcome)
  }

  settle({ id, result, error }: SignalOf<"response">): void {
    const outcome = this.#outcomes.get(id)
    if (outcome === undefined) return
    this.#outcomes.delete(id)
    Deferred.unsafeDone(outcome, error === undefined ? Effect.succeed(result) : runFailure("agent_error", error))
  }

  failAll(reason: RunFailure): void {
    for (const outcome of this.#outcomes.values()) Deferred.unsafeDone(outcome, reason)
  }
}
