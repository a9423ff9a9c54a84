import type { Row } from "../section.ts"
import { atLeast, perSecond, times, type Unit } from "../table.ts"
import { median, type Samples, spread } from "../timing.ts"

export interface Results {
  readonly Drover: Samples
  readonly OpenCode: Samples
}

/** A row of times or of rates. Either way, a ratio above 1 is in Drover's favour. */
export const againstOpenCode = (work: string, results: Results, unit: Unit, must: number, aim: number): Row => {
  const isRate = unit === perSecond
  const ours = median(results.Drover)
  const theirs = median(results.OpenCode)
  const ratio = isRate ? ours / theirs : theirs / ours
  const tail = isRate ? 5 : 95
  return {
    Work: work,
    Drover: spread(results.Drover, unit, tail),
    OpenCode: spread(results.OpenCode, unit, tail),
    Ratio: times(ratio),
    ...atLeast(ratio, times, must, aim),
  }
}
