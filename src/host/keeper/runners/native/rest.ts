import * as Effect from "effect/Effect"
import * as FiberHandle from "effect/FiberHandle"
import type { Scope } from "effect/Scope"
import type { UnreadSteers } from "./steers.ts"

/** An agent that goes on by itself does so within milliseconds of the cause. */
const RESUME_GRACE_MS = 2000

/** A run's wait between two turns, for an agent that has said that it will go on by itself. */
export interface Rest {
  /** What the agent will go on from. Each call replaces the last. */
  readonly expect: (promises: ReadonlyMap<string, string>) => void
  /** Only the run that began some work waits for it. Otherwise a dev server would hold up every later run. */
  readonly startRun: () => void
  readonly isDue: () => boolean
  readonly isResting: () => boolean
  /** Calls `giveUp` if the rest is not stopped in time. */
  readonly start: (giveUp: () => void) => void
  readonly stop: () => void
}

export const makeRest = Effect.fnUntraced(function* (
  patience: Effect.Effect<void>,
  steers: UnreadSteers,
  note: (text: string) => void,
): Effect.fn.Return<Rest, never, Scope> {
  const replaceWait = yield* FiberHandle.makeRuntime<never>()
  let isResting = false
  let promises: ReadonlyMap<string, string> = new Map()
  let inherited = promises

  const awaitedWork = (): ReadonlyArray<string> =>
    [...promises].flatMap(([key, description]) => (inherited.has(key) ? [] : description))
  const isDue = (): boolean => awaitedWork().length > 0

  const promisesKept = Effect.gen(function* () {
    yield* Effect.sleep(RESUME_GRACE_MS)
    if (isDue()) note(`Waiting for the agent to go on by itself, or for a queued input: ${awaitedWork().join("; ")}`)
    while (isDue()) yield* Effect.sleep(RESUME_GRACE_MS)
    yield* Effect.sleep(RESUME_GRACE_MS)
  })

  const wait = Effect.gen(function* () {
    yield* Effect.raceFirst(patience, promisesKept)
    // A steer that is on its way wakes the agent. Ending the run now would put it in the queue as well.
    if (steers.all.length > 0) yield* Effect.sleep(RESUME_GRACE_MS)
  })

  return {
    expect: (latest) => {
      promises = latest
    },
    startRun: () => {
      inherited = promises
    },
    isDue,
    isResting: () => isResting,
    start: (giveUp) => {
      isResting = true
      replaceWait(Effect.map(wait, giveUp))
    },
    stop: () => {
      if (isResting) replaceWait(Effect.void)
      isResting = false
    },
  }
})
