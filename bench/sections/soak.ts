import assert from "node:assert/strict"
import { createHash } from "node:crypto"
import { statSync } from "node:fs"
import type { WatchRecord } from "../../src/domain/operations/views.ts"
import { onCleanUp } from "../clean-up.ts"
import { Drover, isEvent } from "../drover.ts"
import type { Records } from "../http.ts"
import { openDescriptors, residentBytes } from "../process-stats.ts"
import { streamPrompt, wholeReplyTo } from "../script.ts"
import type { Row, Section } from "../section.ts"
import { atMost, count, megabytes, times, type Unit } from "../table.ts"
import { atOnce } from "../timing.ts"

const RUNS = 64
const WATCHERS = 100
const STALLED_WATCHERS = 20
const SAMPLE_MS = 1000

/** How much the last quarter's peak may exceed the second's. Steady growth would double it. */
const LEVEL_ALLOWANCE = 1.2

/** A turn of about five seconds. */
const CHUNKS = 50
const CHUNK_BYTES = 200
const PAUSE_MS = 100

/** A digest of the events that a watcher gets, up to the archiving that marks the end. */
const digestOf = async (records: Records<WatchRecord>): Promise<string> => {
  const hash = createHash("sha256")
  for await (const record of records) {
    if (record.kind === "event") hash.update(JSON.stringify(record))
    if (isEvent("session.archived")(record)) return hash.digest("hex")
  }
  return assert.fail("A watcher was cut off.")
}

export const soak: Section = async ({ soakMinutes }) => {
  const drover = await Drover.open()
  const sessionIds = await atOnce(RUNS, () => drover.create())
  const afterSequence = (await drover.api("host-status", {})).headSequence

  // One watcher follows each session with its deltas, and the rest follow the whole log.
  const filterOf = (index: number) => ({
    afterSequence,
    sessionIds: index < RUNS ? sessionIds.slice(index, index + 1) : undefined,
  })
  const isStalled = (index: number): boolean => index % (WATCHERS / STALLED_WATCHERS) === 0
  const watchers = await atOnce(WATCHERS, (index) => drover.watch({ ...filterOf(index), deltas: index < RUNS }))

  const gauges: ReadonlyArray<{ name: string; unit: Unit; read: () => number; samples: Array<number> }> = [
    { name: "host RSS", unit: megabytes, read: () => residentBytes(drover.pid), samples: [] },
    { name: "open descriptors", unit: count, read: () => openDescriptors(drover.pid), samples: [] },
    {
      name: "write-ahead log",
      unit: megabytes,
      read: () => statSync(`${drover.home.file("log")}-wal`).size,
      samples: [],
    },
  ]
  const sampling = setInterval(() => {
    for (const { read, samples } of gauges) samples.push(read())
  }, SAMPLE_MS)
  onCleanUp(() => clearInterval(sampling))

  const expected = await wholeReplyTo(streamPrompt(CHUNKS, CHUNK_BYTES))
  const deadline = Date.now() + soakMinutes * 60_000
  const talk = async (sessionId: string): Promise<number> => {
    let turns = 0
    for (; Date.now() < deadline; turns++)
      assert.equal(await drover.turn(sessionId, streamPrompt(CHUNKS, CHUNK_BYTES, PAUSE_MS)), expected)
    assert.equal((await drover.api("read", { sessionId, limit: 1 })).highWaterMark, 2 * turns)
    return turns
  }
  const talking = Promise.all(sessionIds.map(talk)).then(async (turns) => {
    clearInterval(sampling)
    for (const sessionId of sessionIds) await drover.api("archive", { sessionId })
    return turns.reduce((sum, taken) => sum + taken)
  })
  const hearing = watchers.map(async (records, index) => {
    if (isStalled(index)) await talking
    const heard = await digestOf(records)
    assert.equal(heard, await digestOf(await drover.watch(filterOf(index))), `Watcher ${index} differs from a replay.`)
  })
  const [turns] = await Promise.all([talking, ...hearing])

  const rows = gauges.map(({ name, unit, samples }): Row => {
    const quarter = samples.length / 4
    const peaks = [0, 1, 2, 3].map((index) => Math.max(...samples.slice(index * quarter, (index + 1) * quarter)))
    const growth = Number(peaks[3]) / Number(peaks[1])
    const cells = Object.fromEntries(peaks.map((peak, index) => [`Quarter ${index + 1}`, unit(peak)]))
    return { Peak: name, ...cells, "4th against 2nd": times(growth), ...atMost(growth, times, LEVEL_ALLOWANCE) }
  })
  return [
    rows,
    [
      {
        Minutes: String(soakMinutes),
        "Replies checked": count(turns),
        "Watchers equal to a replay": count(hearing.length),
      },
    ],
  ]
}
