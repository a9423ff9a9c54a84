import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"

/** Time that passes only when the simulation says so. */
export class SimulatedClock {
  nowMs = 1_700_000_000_000
  #sleepers = new Set()

  service = {
    [Clock.ClockTypeId]: Clock.ClockTypeId,
    unsafeCurrentTimeMillis: () => this.nowMs,
    unsafeCurrentTimeNanos: () => BigInt(this.nowMs) * 1_000_000n,
    currentTimeMillis: Effect.sync(() => this.nowMs),
    currentTimeNanos: Effect.sync(() => BigInt(this.nowMs) * 1_000_000n),
    sleep: (duration) =>
      Effect.async((resume) => {
        const sleeper = { dueMs: this.nowMs + Duration.toMillis(duration), resume }
        this.#sleepers.add(sleeper)
        return Effect.sync(() => this.#sleepers.delete(sleeper))
      }),
  }

  advance(ms) {
    this.nowMs += ms
    for (const sleeper of [...this.#sleepers].filter(({ dueMs }) => dueMs <= this.nowMs)) {
      this.#sleepers.delete(sleeper)
      sleeper.resume(Effect.void)
    }
  }
}
