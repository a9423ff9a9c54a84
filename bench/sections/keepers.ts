import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import type { WatchRecord } from "../../src/domain/operations/views.ts"
import { livingKeepers } from "../../src/host/keeper/registry.ts"
import { processTable } from "../../src/host/os/process-table.ts"
import { Drover } from "../drover.ts"
import type { Records } from "../http.ts"
import { hasExited, privateBytes, residentBytes } from "../process-stats.ts"
import { streamPrompt, wholeReplyTo } from "../script.ts"
import type { Row, Section } from "../section.ts"
import { atMost, capped, megabytes, ms } from "../table.ts"
import { atOnce, median, spread, until } from "../timing.ts"

const WARM_AGENTS = 8
const RUNS = 32
const KILLS = 7
const CHUNK_BYTES = 20
const CHUNK_PAUSE_MS = 50
const CHUNKS = 900

/** A keeper backs off from a host that dies young, and the code caches are written by then. */
const SETTLE_MS = 2000

const descendantsOf = (pid: number): ReadonlyArray<number> =>
  processTable
    .all()
    .filter(({ parent }) => parent === pid)
    .flatMap((child) => [child.pid, ...descendantsOf(child.pid)])

/** The keeper, and all that the agent has started, which is Drover's MCP server. */
const ownBytesOf = (keeperPid: number): number => {
  const [agent, ...server] = descendantsOf(keeperPid)
  assert(agent !== undefined && server.length > 0, "The agent has not started its MCP server.")
  return [keeperPid, ...server].reduce((sum, pid) => sum + privateBytes(pid), 0)
}

const warmMemory = async (): Promise<ReadonlyArray<Row>> => {
  const drover = await Drover.open()
  for (let index = 0; index <= WARM_AGENTS; index++) {
    const sessionId = await drover.create()
    assert.match(await drover.turn(sessionId, "list"), new RegExp(sessionId))
    if (index === 0) await setTimeout(SETTLE_MS)
  }
  await setTimeout(SETTLE_MS)
  // The first has written the code cache, which happens once for each installation.
  const bytes = livingKeepers(drover.home)
    .slice(1)
    .map(({ pid }) => ownBytesOf(pid))
  assert.equal(bytes.length, WARM_AGENTS)
  const rows = [
    capped("private memory for each warm agent, keeper and MCP together", median(bytes), megabytes, 22e6, 15e6),
    capped("RSS of the host that serves their tools", residentBytes(drover.pid), megabytes),
  ]
  await drover.stopHost()
  return rows
}

/** Returns once a watcher has had live output of every run. It tries until there is a host. */
const untilFlowing = async (drover: Drover): Promise<void> => {
  let records: Records<WatchRecord> | undefined
  await until("a host serves", async () => {
    records = await drover.watch({ deltas: true }).catch(() => undefined)
    return records !== undefined
  })
  const flowing = new Set<string>()
  for await (const record of records ?? []) {
    if (record.kind === "delta" && flowing.add(record.sessionId).size === RUNS) return
  }
  assert.fail(`Only ${flowing.size} runs gave output.`)
}

const recovery = async (): Promise<Row> => {
  const drover = await Drover.open()
  const text = streamPrompt(CHUNKS, CHUNK_BYTES, CHUNK_PAUSE_MS)
  const ids = await atOnce(RUNS, () => drover.create())
  for (const sessionId of ids) await drover.turn(sessionId, "Warm up")
  for (const sessionId of ids) await drover.api("start", { sessionId, message: { text } })
  await untilFlowing(drover)
  const samples: Array<number> = []
  for (let kill = 0; kill < KILLS; kill++) {
    await setTimeout(SETTLE_MS)
    const { pid } = await drover.api("host-status", {})
    const killedAtMs = performance.now()
    process.kill(pid, "SIGKILL")
    await until("the host is gone", () => hasExited(pid))
    await untilFlowing(drover)
    samples.push(performance.now() - killedAtMs)
  }
  const expected = await wholeReplyTo(streamPrompt(CHUNKS, CHUNK_BYTES))
  const { snapshots } = await drover.api("wait-boundary", { ids, all: true })
  assert.deepEqual(
    snapshots.map(({ state, final }) => [state, final]),
    ids.map(() => ["completed", expected]),
  )
  return {
    Work: `host killed, to output flowing again in all of ${RUNS} runs`,
    Result: spread(samples),
    ...atMost(median(samples), ms, 1000, 300),
  }
}

export const keepers: Section = async () => [[...(await warmMemory()), await recovery()]]
