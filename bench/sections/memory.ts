import assert from "node:assert/strict"
import { Drover, droverCommand } from "../drover.ts"
import { recordsOf } from "../http.ts"
import { peakResidentBytes } from "../process-stats.ts"
import { streamPrompt } from "../script.ts"
import type { Row, Section } from "../section.ts"
import { capped, megabytes, ms } from "../table.ts"
import { atOnce, timed } from "../timing.ts"

const CHUNK_BYTES = 32_000
const TURN_BYTES = 250 * CHUNK_BYTES
const WATCHERS = 100

/** 1 GB, or less in a run that is smaller than the default. */
const transcriptTurns = (sessions: number): number => Math.ceil(Math.min(1e9, sessions * 1e5) / TURN_BYTES)

export const memory: Section = async ({ sessions }) => {
  const drover = await Drover.open()
  const sessionId = await drover.create()
  const turns = transcriptTurns(sessions)
  const size = megabytes(turns * TURN_BYTES)

  const write = async (turns: number): Promise<void> => {
    for (let turn = 0; turn < turns; turn++) {
      await drover.api("start", { sessionId, message: { text: streamPrompt(TURN_BYTES / CHUNK_BYTES, CHUNK_BYTES) } })
      await drover.api("wait", { sessionIds: [sessionId], condition: "idle" })
    }
  }

  const readFull = async (): Promise<void> => {
    const { stdout } = drover.start([...droverCommand, "sessions", "read", sessionId, "--full", "--json"])
    assert(stdout)
    let bytes = 0
    for await (const { record } of recordsOf<{ record: { item?: { role: string; text: string } } }>(stdout)) {
      if (record.item?.role === "assistant") bytes += record.item.text.length
    }
    assert.equal(bytes, turns * TURN_BYTES)
  }

  /** Half of them stall in the replay, and half in the live stream. The last then catches up. */
  const stallWatchers = async (): Promise<void> => {
    const watchers = await atOnce(WATCHERS, (index) =>
      drover.watch({ deltas: true, afterSequence: index < WATCHERS / 2 ? 0 : undefined }),
    )
    await write(8)
    let bytesLeft = 8 * TURN_BYTES
    for await (const record of watchers.at(-1) ?? []) {
      if (record.kind === "event" && record.type === "output.text") bytesLeft -= String(record.data.text).length
      if (bytesLeft <= 0) break
    }
    assert.equal(bytesLeft, 0)
  }

  /** Each has a new host, whose peak is then its own. */
  const peakOf = async (work: string, act: () => Promise<void>, must?: number, aim?: number): Promise<Row> => {
    await drover.stopHost()
    await drover.startHost()
    const elapsedMs = await timed(act)
    return { ...capped(work, peakResidentBytes(drover.pid), megabytes, must, aim), Took: ms(elapsedMs) }
  }
  return [
    [
      await peakOf(`storing a transcript of ${size}`, () => write(turns)),
      await peakOf(`\`read --full\` of ${size}`, readFull, 250e6, 150e6),
      await peakOf(`${WATCHERS} watchers that have stopped reading`, stallWatchers, 250e6, 150e6),
    ],
  ]
}
