import { setTimeout } from "node:timers/promises"
import { ms, type Unit } from "./table.ts"

const POLL_MS = 2
const PATIENCE_MS = 120_000

export type Samples = ReadonlyArray<number>

/** Takes one sample. What it does to prepare and to check is not part of the sample. */
export type Trial = () => Promise<number>

export const percentile = (samples: Samples, percent: number): number =>
  samples.toSorted((a, b) => a - b)[Math.max(0, Math.ceil((samples.length * percent) / 100) - 1)] ?? Number.NaN

export const median = (samples: Samples): number => percentile(samples, 50)

/** The median, and in brackets the tail. */
export const spread = (samples: Samples, unit: Unit = ms, tail = 95): string =>
  `${unit(median(samples))} (${unit(percentile(samples, tail))})`

/** How many milliseconds some work takes. Its result is checked once the clock has stopped. */
export const timed = async <A>(
  work: () => A | Promise<A>,
  check: (result: A) => unknown = () => {},
): Promise<number> => {
  const start = performance.now()
  const result = await work()
  const elapsed = performance.now() - start
  await check(result)
  return elapsed
}

/**
 * Runs the trials in turn, round after round, so that a noisy moment falls on all alike.
 * Each round begins one trial later than the last, and the first few only warm up.
 */
export const interleave = async <const Trials extends ReadonlyArray<Trial>>(
  rounds: number,
  trials: Trials,
): Promise<{ readonly [Index in keyof Trials]: Samples }> => {
  const entries = trials.map((trial) => ({ trial, samples: [] as number[] }))
  for (let round = -Math.ceil(rounds / 5); round < rounds; round++) {
    const first = round % entries.length
    for (const { trial, samples } of [...entries.slice(first), ...entries.slice(0, first)]) {
      const sample = await trial()
      if (round >= 0) samples.push(sample)
    }
  }
  return entries.map(({ samples }): Samples => samples) as { readonly [Index in keyof Trials]: Samples }
}

export const atOnce = <A>(length: number, work: (index: number) => Promise<A>): Promise<Array<A>> =>
  Promise.all(Array.from({ length }, (_, index) => work(index)))

/** For what gives no event to wait on. Never use it inside a sample. */
export const until = async (what: string, holds: () => boolean | Promise<boolean>): Promise<void> => {
  for (const deadline = Date.now() + PATIENCE_MS; !(await holds()); await setTimeout(POLL_MS)) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting until ${what}.`)
  }
}
