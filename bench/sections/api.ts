import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import { Drover, isEvent } from "../drover.ts"
import { readUntil } from "../http.ts"
import { OpenCode } from "../peers/opencode.ts"
import { againstOpenCode, type Results } from "../peers/rows.ts"
import { residentBytes } from "../process-stats.ts"
import { newInput } from "../script.ts"
import type { Row, Section } from "../section.ts"
import { atLeast, atMost, capped, megabytes, ms, perSecond, times } from "../table.ts"
import { atOnce, interleave, median, type Trial, timed } from "../timing.ts"

const CLIENTS = 16
const SETTLE_MS = 3000

interface Tools {
  readonly drover: Drover
  readonly opencode: OpenCode
}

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

const idleMemory = async ({ drover, opencode }: Tools): Promise<Row> => {
  await Promise.all([drover.create(), opencode.create()])
  await setTimeout(SETTLE_MS)
  const ours = residentBytes(drover.pid)
  const theirs = residentBytes(opencode.pid)
  const cells = { Work: "idle RSS", Drover: megabytes(ours), OpenCode: megabytes(theirs) }
  const { Must } = atLeast(theirs / ours, times, 2)
  return { ...cells, Ratio: times(theirs / ours), Must, Aim: atMost(ours, megabytes, undefined, 90e6).Aim }
}

export const api: Section = async () => {
  const tools = { drover: await Drover.open(), opencode: await OpenCode.open() }
  const idle = await idleMemory(tools)
  const idleBytes = residentBytes(tools.drover.pid)
  const many = await queueRates(tools, CLIENTS, 50)
  const one = await queueRates(tools, 1, 250)
  const commands = median(one.Drover)
  return [
    [
      againstOpenCode("queued inputs, 1 client", one, perSecond, 1.7, 3),
      againstOpenCode(`queued inputs, ${CLIENTS} clients`, many, perSecond, 3, 5),
      againstOpenCode("command to watcher", await watcherDelays(tools), ms, 1.5, 3),
      idle,
    ],
    [
      { Work: "durable commands, 1 client", Result: perSecond(commands), ...atLeast(commands, perSecond, 650) },
      capped("idle RSS", idleBytes, megabytes, 120e6),
    ],
  ]
}
