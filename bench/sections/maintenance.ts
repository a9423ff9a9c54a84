import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import Sqlite from "better-sqlite3"
import { abandonedTables } from "../../src/projections/tables.ts"
import { bareScan } from "../bare-scan.ts"
import { type Corpus, corpus } from "../corpus.ts"
import { Drover } from "../drover.ts"
import type { Command } from "../sandbox.ts"
import type { Row, Section } from "../section.ts"
import { atLeast, atMost, count, ms, perSecond, type Unit } from "../table.ts"
import { percentile } from "../timing.ts"
import { whileServing } from "../while-serving.ts"

const POLL_MS = 200

const fraction: Unit = (value) => `1/${Number((1 / value).toFixed(1))}`

interface Chore {
  readonly tookMs: number
  readonly p99: number
  readonly row: Row
}

/** The host drops the tables that it has replaced after it has answered, and commands are timed through that too. */
const oldTablesDropped = async ({ home }: Drover): Promise<void> => {
  const db = new Sqlite(home.file("log"), { readonly: true })
  while (abandonedTables(db).length > 0) await setTimeout(POLL_MS)
  db.close()
}

const chore = async (
  drover: Drover,
  { events }: Corpus,
  work: string,
  args: Command,
  expected: string,
): Promise<Chore> => {
  const { exitedMs, delays } = await whileServing(drover, async () => {
    const finished = await drover.cli(args, expected)
    await oldTablesDropped(drover)
    return finished
  })
  const p99 = percentile(delays, 99)
  const row = {
    Work: work,
    Events: count(events),
    Took: ms(exitedMs),
    "Slowest command": ms(percentile(delays, 100)),
    "Command p99": ms(p99),
  }
  return { tookMs: exitedMs, p99, row }
}

const rebuild = async (drover: Drover, written: Corpus): Promise<Chore> => {
  const { projections } = await drover.api("projections-status", {})
  const names = projections.map(({ name }) => name).filter((name) => !name.includes("search"))
  const done = await chore(
    drover,
    written,
    "`projections rebuild`, all but search",
    ["projections", "rebuild", ...names],
    "Rebuilt",
  )
  return { ...done, row: { ...done.row, ...atMost(done.p99, ms, 50, 20) } }
}

const backupFile = ({ root }: Drover): string => join(root, "backup")

const chores = async (drover: Drover, written: Corpus): Promise<readonly [rebuild: Chore, ...Array<Chore>]> => [
  await rebuild(drover, written),
  await chore(drover, written, "`doctor`", ["doctor", "--json"], '"ok":true'),
  await chore(drover, written, "`host backup`", ["host", "backup", backupFile(drover)], "Wrote"),
]

export const maintenance: Section = async ({ sessions, seed }) => {
  const tenth = await corpus(sessions / 10, seed)
  const large = await corpus(sessions, seed)

  // The two slowest run on the smaller home alone.
  const smaller = await Drover.open(tenth)
  const rows = (await chores(smaller, tenth)).map(({ row }) => row)
  rows.push((await chore(smaller, tenth, "`projections verify`", ["projections", "verify"], "match the log")).row)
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
