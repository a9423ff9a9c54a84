import assert from "node:assert/strict"
import { limits } from "../../src/domain/limits.ts"
import { corpus } from "../corpus.ts"
import { Drover } from "../drover.ts"
import { Acpx } from "../peers/acpx.ts"
import type { Command } from "../sandbox.ts"
import { echoOf } from "../script.ts"
import type { Row, Section } from "../section.ts"
import { atLeast, capped, count, times } from "../table.ts"
import { interleave, median, spread, type Trial } from "../timing.ts"

/** With the warm-up, these stay within the 16 prompts that acpx lets wait. */
const ROUNDS = 10
const PROMPT_ROUNDS = 5

const compare = async (
  work: string,
  rounds: number,
  trials: readonly [Trial, Trial, Trial],
  must?: number,
  aim?: number,
): Promise<Row> => {
  const [ours, theirs, floor] = await interleave(rounds, trials)
  const ratio = median(theirs) / median(ours)
  const cells = { Work: work, Drover: spread(ours), acpx: spread(theirs), Ratio: times(ratio) }
  return { ...cells, ...atLeast(ratio, times, must, aim), "Node starts": times(median(ours) / median(floor)) }
}

/** Both homes hold sessions of one turn each, and one of them is in a second turn that never ends. */
const commandRows = async (sessions: number, seed: number, must: number, aim: number): Promise<ReadonlyArray<Row>> => {
  const drover = await Drover.open(await corpus(sessions - 1, seed, 2 * (sessions - 1)))
  const acpx = new Acpx()
  const id = await drover.create()
  const acpxId = await acpx.create("busy")
  await drover.turn(id, "hello")
  await drover.cli(["send", id, "hold"])
  await acpx.cli(["prompt", "-s", "busy", "hello"], echoOf("hello"))
  acpx.copySession(acpxId, sessions - 1)
  await acpx.cli(["prompt", "-s", "busy", "--no-wait", "hold"])

  const trial =
    (tool: Drover | Acpx, args: Command, expected: string, lines = 1): Trial =>
    async () => {
      const { stdout, exitedMs } = await tool.cli(args, expected)
      assert(stdout.split("\n").length > lines, `${args.join(" ")} printed fewer than ${lines} lines.`)
      return exitedMs
    }
  const page = Math.min(sessions, limits.pageRecords)
  const acpxList = trial(acpx, ["sessions", "list", "--local"], acpxId, sessions)
  const acpxStatus = trial(acpx, ["status", "-s", "busy"], "status: running")
  const pairs: Record<string, readonly [Trial, Trial]> = {
    ps: [trial(drover, ["ps"], id, sessions), acpxList],
    "sessions list": [trial(drover, ["sessions", "list", "--all", "--limit", page], id, page), acpxList],
    status: [trial(drover, ["status"], String(drover.pid)), acpxStatus],
    "sessions status": [trial(drover, ["sessions", "status", id], "running"), acpxStatus],
    send: [
      trial(drover, ["send", id, "later", "--queue"], "Queued"),
      trial(acpx, ["prompt", "-s", "busy", "--no-wait", "later"], "[queued]"),
    ],
  }
  const rows: Array<Row> = []
  for (const [name, pair] of Object.entries(pairs)) {
    rows.push(
      await compare(`\`${name}\`, ${count(sessions)} sessions`, ROUNDS, [...pair, () => drover.startNode()], must, aim),
    )
  }
  return rows
}

/** acpx sleeps for a second after each reply, so these end when the reply is printed. */
const promptRows = async (): Promise<ReadonlyArray<Row>> => {
  const drover = await Drover.open()
  const acpx = new Acpx()
  const id = await drover.create()
  await acpx.create("chat")
  const trial =
    (tool: Drover | Acpx, args: Command, before?: () => Promise<void>): Trial =>
    async () => {
      await before?.()
      return (await tool.cli([...args, "hello"], echoOf("hello"))).printedMs
    }
  const resume = ["resume", id]
  const prompt = ["prompt", "-s", "chat"]
  const floor = () => drover.startNode()
  const stopHost = () => drover.stopHost()
  const stopOwners = () => acpx.stopOwners()
  return [
    await compare(
      "prompt to reply, warm agent",
      PROMPT_ROUNDS,
      [trial(drover, resume), trial(acpx, prompt), floor],
      3,
      4,
    ),
    await compare(
      "prompt to reply, nothing running",
      PROMPT_ROUNDS,
      [trial(drover, resume, stopHost), trial(acpx, prompt, stopOwners), floor],
      2,
      3,
    ),
    await compare("the same, against `acpx exec`, which saves nothing", PROMPT_ROUNDS, [
      trial(drover, ["run", "echo"], stopHost),
      trial(acpx, ["exec"]),
      floor,
    ]),
  ]
}

export const cli: Section = async ({ seed }) => {
  const few = await commandRows(10, seed, 3.3, 5)
  const most = Math.max(...few.map((row) => Number.parseFloat(row["Node starts"] ?? "")))
  return [
    [...few, ...(await commandRows(1000, seed, 3.3, 5)), ...(await promptRows())],
    [capped("Node starts of the slowest command at 10 sessions", most, times, 4)],
  ]
}
