import { statSync } from "node:fs"
import { homeAt } from "../../src/host/os/home.ts"
import { corpus } from "../corpus.ts"
import { Drover } from "../drover.ts"
import type { Row, Section } from "../section.ts"
import { atMost, capped, count, kibibytes, times } from "../table.ts"
import { interleave, median, spread, type Trial } from "../timing.ts"

const ROUNDS = 10

export const scale: Section = async ({ sessions, seed }) => {
  const written = await corpus(sessions, seed)
  const empty = await Drover.open()
  const large = await Drover.open(written)

  const againstEmpty = async (work: string, trial: (drover: Drover) => Trial): Promise<Row> => {
    const [base, samples] = await interleave(ROUNDS, [trial(empty), trial(large)])
    const ratio = median(samples) / median(base)
    return {
      Work: work,
      "Empty home": spread(base),
      [`${count(sessions)} sessions`]: spread(samples),
      Ratio: times(ratio),
      ...atMost(ratio, times, 1.2, 1.05),
    }
  }
  const start = await againstEmpty("`host start`", (drover) => async () => {
    await drover.stopHost()
    return drover.startHost()
  })
  const status = await againstEmpty(
    "`status`",
    (drover) => async () => (await drover.cli(["status"], String(drover.pid))).exitedMs,
  )

  const { messages, textBytes, home } = written
  const disk = `disk per message, of ${count(textBytes / messages)} bytes on average`
  return [[start, status], [capped(disk, statSync(homeAt(home).file("log")).size / messages, kibibytes, 1536, 768)]]
}
