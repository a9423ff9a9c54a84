import assert from "node:assert/strict"
import { type Calls, changes, reads } from "../calls.ts"
import { corpus } from "../corpus.ts"
import { Drover } from "../drover.ts"
import { textOf } from "../http.ts"
import { peakResidentBytes } from "../process-stats.ts"
import type { Row, Section } from "../section.ts"
import { Stage } from "../stage.ts"
import { atMost, capped, count, megabytes, ms, times } from "../table.ts"
import { interleave, median, percentile, type Samples, spread, timed } from "../timing.ts"

const SMALL_HOME_SESSIONS = 10
const CLI_ROUNDS = 3
const READ_ROUNDS = 20
const CHANGE_ROUNDS = 7

/** Room for noise and for deeper indexes. A scan of the log would grow tenfold. */
const GROWTH_ALLOWANCE = 2

/** The rows that have a budget for their p95 through the API. */
const BUDGETED = ["list --all", "list --project", "items --around"]

type Stages = readonly [small: Stage, tenth: Stage, large: Stage]

interface Measured {
  readonly samples: readonly [Samples, Samples, Samples]
  readonly outputGrowth: number
}

const measure = async (
  stages: Stages,
  makeCall: Calls[string],
  through: "cli" | "api",
  rounds: number,
  resets: boolean,
): Promise<Measured> => {
  const outputs = new Map<Stage, number>()
  const trial = (stage: Stage) => async (): Promise<number> => {
    const { cli, api, shows } = await makeCall(stage)
    const call = async (): Promise<string> =>
      through === "api" && api
        ? textOf(await stage.drover.request(api[0], api[1]))
        : (await stage.drover.cli(api ? [...cli, "--json"] : cli)).stdout
    return timed(call, async (output) => {
      assert(
        output.includes(shows),
        `${cli.join(" ")} should show ${shows} through the ${through}: ${output.slice(0, 1000)}`,
      )
      outputs.set(stage, output.length)
      if (resets) await stage.reset()
    })
  }
  const [small, tenth, large] = stages
  const samples = await interleave(rounds, [trial(small), trial(tenth), trial(large)])
  return { samples, outputGrowth: Number(outputs.get(large)) / Number(outputs.get(tenth)) }
}

export const operations: Section = async ({ sessions, seed }) => {
  const open = async (size: number): Promise<Stage> => {
    const written = await corpus(size, seed)
    return new Stage(written, await Drover.open(written))
  }
  const stages: Stages = [await open(SMALL_HOME_SESSIONS), await open(sessions / 10), await open(sessions)]
  const [small, tenth, large] = stages.map((stage) => count(stage.corpus.sessions))
  const rows: Array<Row> = []
  const budgets: Array<Row> = []

  for (const [name, makeCall] of Object.entries({ ...reads, ...changes })) {
    const resets = name in changes
    const hasApi = (await makeCall(stages[0])).api !== undefined
    await stages[0].reset()
    const api = hasApi
      ? await measure(stages, makeCall, "api", resets ? CHANGE_ROUNDS : READ_ROUNDS, resets)
      : undefined
    const cli = await measure(stages, makeCall, "cli", CLI_ROUNDS, resets)
    const { samples, outputGrowth } = api ?? cli
    const growth = median(samples[2]) / median(samples[1])
    rows.push({
      Operation: name,
      [`CLI, ${small}`]: ms(median(cli.samples[0])),
      [`CLI, ${large}`]: ms(median(cli.samples[2])),
      [`API, ${small}`]: api && spread(api.samples[0]),
      [`API, ${large}`]: api && spread(api.samples[2]),
      [`Growth from ${tenth}`]: times(growth),
      ...atMost(growth, times, GROWTH_ALLOWANCE * Math.max(1, outputGrowth)),
    })
    console.error(`${name}: ${ms(median(samples[2]))}, growth ${times(growth)}`)
    if (BUDGETED.includes(name)) budgets.push(capped(`${name}, API p95`, percentile(samples[2], 95), ms, 50, 10))
  }

  const [, before = 0, after = 0] = stages.map(({ drover }) => peakResidentBytes(drover.pid))
  const memory = `peak host RSS over all of these, ${megabytes(after)}, against ${tenth} sessions`
  return [rows, [...budgets, capped(memory, after / before, times, GROWTH_ALLOWANCE)]]
}
