import { join } from "node:path"
import { bareScan } from "../bare-scan.ts"
import { type Corpus, corpus } from "../corpus.ts"
import { Drover } from "../drover.ts"
import type { Command } from "../sandbox.ts"
import type { Row, Section } from "../section.ts"
import { atLeast, atMost, count, ms, perSecond, type Unit } from "../table.ts"
import { percentile, timed } from "../timing.ts"

const COMMAND_EVERY_MS = 10

const fraction: Unit = (value) => `1/${Number((1 / value).toFixed(1))}`

interface Chore {
  readonly tookMs: number
  readonly row: Row
}

/** Runs a command while others arrive at a fixed pace, so that a stall counts for every command that it holds up. */
const whileServing = async (
  drover: Drover,
  { events }: Corpus,
  work: string,
  args: Command,
  expected: string,
): Promise<Chore> => {
  const sessionId = await drover.create()
  const commands: Array<Promise<number>> = []
  const pace = setInterval(() => {
    const command = timed(() => drover.api("rename", { sessionId, title: `Title ${commands.length}` }))
    commands.push(command)
    // A failure is thrown below.
    command.catch(() => {})
  }, COMMAND_EVERY_MS)
  const { exitedMs } = await drover.cli(args, expected).finally(() => clearInterval(pace))
  const delays = await Promise.all(commands)
  const p99 = percentile(delays, 99)
  const cells = {
    Work: work,
    Events: count(events),
    Took: ms(exitedMs),
    "Slowest command": ms(percentile(delays, 100)),
    "Command p99": ms(p99),
  }
  return { tookMs: exitedMs, row: { ...cells, ...atMost(p99, ms, 50, 20) } }
}

const rebuild = async (drover: Drover, written: Corpus): Promise<Chore> => {
  const { projections } = await drover.api("projections-status", {})
  const names = projections.map(({ name }) => name).filter((name) => !name.includes("search"))
  return whileServing(
    drover,
    written,
    "`projections rebuild`, all but search",
    ["projections", "rebuild", ...names],
    "Rebuilt",
  )
}

const backupFile = ({ root }: Drover): string => join(root, "backup")

const chores = async (drover: Drover, written: Corpus): Promise<readonly [rebuild: Chore, ...Array<Chore>]> => [
  await rebuild(drover, written),
  await whileServing(drover, written, "`doctor`", ["doctor", "--json"], '"ok":true'),
  await whileServing(drover, written, "`host backup`", ["host", "backup", backupFile(drover)], "Wrote"),
]

export const maintenance: Section = async ({ sessions, seed }) => {
  const [tenth, large] = [await corpus(sessions / 10, seed), await corpus(sessions, seed)]

  // The two slowest run on the smaller home alone.
  const smaller = await Drover.open(tenth)
  const rows = (await chores(smaller, tenth)).map(({ row }) => row)
  rows.push(
    (await whileServing(smaller, tenth, "`projections verify`", ["projections", "verify"], "match the log")).row,
  )
  await smaller.stopHost()
  const restored = await smaller.cli(["host", "restore", backupFile(smaller)], "Restored")
  rows.push({ Work: "`host restore`", Events: count(tenth.events), Took: ms(restored.exitedMs) })

  const larger = await Drover.open(large)
  const scanRate = bareScan(larger.home.path)
  const done = await chores(larger, large)
  const rate = (1000 * large.events) / done[0].tookMs
  const speed = {
    Work: "events rebuilt",
    Result: perSecond(rate),
    "Bare scan": perSecond(scanRate),
    Ratio: fraction(rate / scanRate),
  }
  return [
    [...rows, ...done.map(({ row }) => row)],
    [{ ...speed, ...atLeast(rate / scanRate, fraction, 1 / 15, 1 / 5) }],
  ]
}
