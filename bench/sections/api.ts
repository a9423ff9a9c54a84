import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { setTimeout } from "node:timers/promises"
import { Drover, isEvent } from "../drover.ts"
import { readUntil } from "../http.ts"
import { embedAcpx } from "../peers/acpx.ts"
import { OpenCode } from "../peers/opencode.ts"
import { residentBytes } from "../process-stats.ts"
import { echoOf, streamPrompt, wholeReplyTo } from "../script.ts"
import type { Row, Section } from "../section.ts"
import { atLeast, atMost, capped, megabytes, ms, perSecond, times } from "../table.ts"
import { atOnce, interleave, median, type Samples, spread, type Trial, timed } from "../timing.ts"

const INPUT_BYTES = 200
const CLIENTS = 16
const TURNS_ROUND_MS = 1500
const SETTLE_MS = 3000

interface Tools {
  readonly drover: Drover
  readonly opencode: OpenCode
  readonly acpxTurn: ReturnType<typeof embedAcpx>
}

interface Results {
  readonly Drover: Samples
  readonly acpx?: Samples
  readonly OpenCode: Samples
}

/** The ratio is against acpx where it can do the work, since it runs the same agent and stores the same stream. */
const rowOf = (work: string, results: Results, unit: typeof ms, must: number, aim: number): Row => {
  const isRate = unit === perSecond
  const ratio = (median(results.acpx ?? results.OpenCode) / median(results.Drover)) ** (isRate ? -1 : 1)
  const cell = (samples?: Samples): string | undefined => samples && spread(samples, unit, isRate ? 5 : 95)
  const cells = { Work: work, Drover: cell(results.Drover), acpx: cell(results.acpx), OpenCode: cell(results.OpenCode) }
  return {
    ...cells,
    Against: results.acpx ? "acpx" : "OpenCode",
    Ratio: times(ratio),
    ...atLeast(ratio, times, must, aim),
  }
}

const newInput = (): string => randomUUID().padEnd(INPUT_BYTES, " lorem ipsum")

/** A session whose inputs wait, and do not run. */
interface Queue {
  readonly add: (text: string) => Promise<unknown>
  /** Starts a watcher at the session's beginning, and gives a way to take the next input that it hears of. */
  readonly watch: () => Promise<() => Promise<unknown>>
}

const queuesOf = ({ drover, opencode }: Tools): readonly [() => Promise<Queue>, () => Promise<Queue>] => [
  async () => {
    const sessionId = await drover.create()
    const { afterSequence } = await drover.api("queue-pause", { sessionId })
    return {
      add: (text) => drover.api("follow-up", { sessionId, message: { text } }),
      watch: async () => {
        const records = await drover.watch({ sessionIds: [sessionId], afterSequence })
        return async () => {
          const record = await readUntil(records, isEvent("input.queued"))
          return "data" in record && record.data.text
        }
      },
    }
  },
  async () => {
    const id = await opencode.create()
    return {
      add: (text) => opencode.enqueue(id, text),
      watch: async () => {
        const watching = opencode.watch(id)
        return async () =>
          (await readUntil(await watching, ({ type }) => type.endsWith("prompt.admitted"))).data.prompt?.text
      },
    }
  },
]

const queueRates = async (tools: Tools, clients: number, inputsEach: number): Promise<Results> => {
  const trial =
    (open: () => Promise<Queue>): Trial =>
    async () => {
      const queues = await atOnce(clients, async () => ({
        ...(await open()),
        inputs: Array.from({ length: inputsEach }, newInput),
      }))
      const fill = async ({ add, inputs }: (typeof queues)[number]): Promise<void> => {
        for (const input of inputs) await add(input)
      }
      const elapsedMs = await timed(() => Promise.all(queues.map(fill)))
      for (const { watch, inputs } of queues) {
        const next = await watch()
        for (const input of inputs) assert.equal(await next(), input)
      }
      return (1000 * clients * inputsEach) / elapsedMs
    }
  const [ours, theirs] = queuesOf(tools)
  const [Drover, OpenCode] = await interleave(6, [trial(ours), trial(theirs)])
  return { Drover, OpenCode }
}

const watcherDelays = async (tools: Tools): Promise<Results> => {
  const trial = async (open: () => Promise<Queue>): Promise<Trial> => {
    const { add, watch } = await open()
    const next = await watch()
    return async () => {
      const input = newInput()
      let adding: Promise<unknown> | undefined
      const hear = (): Promise<unknown> => {
        adding = add(input)
        return next()
      }
      const elapsedMs = await timed(hear, (heard) => assert.equal(heard, input))
      await adding
      return elapsedMs
    }
  }
  const [ours, theirs] = queuesOf(tools)
  const [Drover, OpenCode] = await interleave(200, [await trial(ours), await trial(theirs)])
  return { Drover, OpenCode }
}

type Turn = (text: string) => Promise<string>

/** Gives a session whose agent is running. */
const warm = async (turn: Turn): Promise<Turn> => {
  assert.equal(await turn("hello"), echoOf("hello"))
  return turn
}

/** Runs a trial for each tool, giving it a way to open sessions. `droverTurn` is how Drover's replies are read. */
const conversations = async (
  { drover, opencode, acpxTurn }: Tools,
  droverTurn: (sessionId: string, text: string) => Promise<string>,
  trial: (open: () => Promise<Turn>) => Promise<Trial>,
): Promise<Results> => {
  const [Drover, acpx, OpenCode] = await interleave(3, [
    await trial(async () => warm(droverTurn.bind(undefined, await drover.create()))),
    await trial(() => warm(acpxTurn.bind(undefined, randomUUID()))),
    await trial(async () => warm(await opencode.converse())),
  ])
  return { Drover, acpx, OpenCode }
}

const turnRates = (tools: Tools): Promise<Results> =>
  conversations(
    tools,
    (id, text) => tools.drover.turn(id, text),
    async (open) => {
      const clients = await atOnce(CLIENTS, open)
      return async () => {
        const deadline = performance.now() + TURNS_ROUND_MS
        let turns = 0
        const talk = async (turn: Turn): Promise<void> => {
          for (; performance.now() < deadline; turns++) {
            const input = newInput()
            assert.equal(await turn(input), echoOf(input))
          }
        }
        const elapsedMs = await timed(() => Promise.all(clients.map(talk)))
        return (1000 * turns) / elapsedMs
      }
    },
  )

/** Each sample has a new session, so that no tool pays for the history of the last. */
const streamTimes = async (tools: Tools): Promise<Results> => {
  const prompt = streamPrompt(20_000, 32)
  const expected = await wholeReplyTo(prompt)
  return conversations(
    tools,
    (id, text) => tools.drover.watchTurn(id, text),
    async (open) => async () => {
      const turn = await open()
      return timed(
        () => turn(prompt),
        (reply) => assert(reply === expected, "The streamed reply is wrong."),
      )
    },
  )
}

const idleMemory = async ({ drover, opencode }: Tools): Promise<Row> => {
  await Promise.all([drover.create(), opencode.create()])
  await setTimeout(SETTLE_MS)
  const [ours, theirs] = [residentBytes(drover.pid), residentBytes(opencode.pid)]
  const cells = { Work: "idle RSS", Drover: megabytes(ours), OpenCode: megabytes(theirs), Against: "OpenCode" }
  const { Must } = atLeast(theirs / ours, times, 2)
  return { ...cells, Ratio: times(theirs / ours), Must, Aim: atMost(ours, megabytes, undefined, 90e6).Aim }
}

export const api: Section = async () => {
  const tools = { drover: await Drover.open(), opencode: await OpenCode.open(), acpxTurn: embedAcpx() }
  const idle = await idleMemory(tools)
  const idleBytes = residentBytes(tools.drover.pid)
  const many = await queueRates(tools, CLIENTS, 50)
  const one = await queueRates(tools, 1, 250)
  const commands = median(one.Drover)
  return [
    [
      rowOf("queued inputs, 1 client", one, perSecond, 2, 3),
      rowOf(`queued inputs, ${CLIENTS} clients`, many, perSecond, 2, 5),
      rowOf("command to watcher", await watcherDelays(tools), ms, 2, 3),
      rowOf(`whole turns, ${CLIENTS} clients`, await turnRates(tools), perSecond, 10, 30),
      rowOf("20,000 chunks of 32 bytes", await streamTimes(tools), ms, 10, 20),
      idle,
    ],
    [
      { Work: "durable commands, 1 client", Result: perSecond(commands), ...atLeast(commands, perSecond, 650) },
      capped("idle RSS", idleBytes, megabytes, 120e6),
    ],
  ]
}
