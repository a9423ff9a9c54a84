import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Drover, droverCommand } from "../drover.ts"
import { Acpx } from "../peers/acpx.ts"
import { peakResidentBytes } from "../process-stats.ts"
import { Prose } from "../prose.ts"
import type { Row, Section } from "../section.ts"
import { atLeast, atMost, capped, count, megabytes, ms, perSecond, times } from "../table.ts"
import { interleave, median, percentile, spread } from "../timing.ts"
import { whileServing } from "../while-serving.ts"

const COMPARED_MESSAGES = 5000
const ROUNDS = 10
const SIZES = [20_000, 200_000] as const

const textsOf = (messages: number, seed: number): ReadonlyArray<string> => {
  const prose = new Prose(seed)
  return Array.from({ length: messages }, () => prose.message())
}

/** Imports prompts and replies as one conversation of Claude Code's. */
const importTexts = async (
  drover: Drover,
  texts: ReadonlyArray<string>,
): Promise<{ readonly id: string; readonly tookMs: number }> => {
  const sessionId = randomUUID()
  const rows = texts.map((text, index) => ({
    type: index % 2 === 0 ? "user" : "assistant",
    sessionId,
    cwd: drover.work,
    timestamp: new Date(Date.UTC(2026, 0) + 1000 * index).toISOString(),
    message: { content: [{ type: "text", text }] },
  }))
  const file = join(drover.root, `${sessionId}.jsonl`)
  writeFileSync(file, rows.map((row) => `${JSON.stringify(row)}\n`).join(""))
  const { exitedMs } = await drover.cli(["import", "--from", "claude", file])
  const [session] = (await drover.api("list", {})).sessions
  assert(session)
  return { id: session.sessionId, tookMs: exitedMs }
}

const requireAll = (exported: string, texts: ReadonlyArray<string>): void => {
  let from = 0
  for (const text of texts) {
    from = exported.indexOf(text, from)
    assert(from >= 0, "An export lacks a message.")
  }
}

const exportRows = async (seed: number): Promise<ReadonlyArray<Row>> => {
  const drover = await Drover.open()
  const acpx = new Acpx()
  const texts = textsOf(COMPARED_MESSAGES, seed)
  const { id } = await importTexts(drover, texts)
  await acpx.createClosed("long", texts)
  const ours = (format: string) => async (): Promise<number> => {
    const { stdout, exitedMs } = await drover.cli(["sessions", "export", id, "--format", format])
    requireAll(stdout, texts)
    return exitedMs
  }
  const theirs = async (): Promise<number> => {
    const file = join(acpx.root, "export.json")
    const { exitedMs } = await acpx.cli(["sessions", "export", "long", "--output", file])
    requireAll(readFileSync(file, "utf8"), texts)
    rmSync(file)
    return exitedMs
  }
  const [jsonl, markdown, peer] = await interleave(ROUNDS, [ours("jsonl"), ours("markdown"), theirs])
  return Object.entries({ JSONL: jsonl, Markdown: markdown }).map(([format, samples]) => {
    const ratio = median(peer) / median(samples)
    const Work = `export of ${count(COMPARED_MESSAGES)} messages as ${format}`
    return { Work, Drover: spread(samples), acpx: spread(peer), Ratio: times(ratio), ...atLeast(ratio, times, 2, 3) }
  })
}

interface Costs {
  readonly importMs: number
  readonly exportMs: number
  readonly commandP99: number
  readonly cleanMs: number
  readonly peakBytes: number
}

const costsAt = async (messages: number, seed: number): Promise<Costs> => {
  const drover = await Drover.open()
  const texts = textsOf(messages, seed)
  const { id, tookMs: importMs } = await importTexts(drover, texts)
  // It goes to a file, since taking in so much output would hold up the benchmark's own commands.
  const file = join(drover.root, "export.jsonl")
  const { exitedMs, delays } = await whileServing(drover, () =>
    drover.run(["sh", "-c", '"$@" >"$0"', file, ...droverCommand, "sessions", "export", id, "--jsonl"]),
  )
  requireAll(readFileSync(file, "utf8"), texts)
  const cleaned = await drover.cli(["clean", "--session", id, "--apply"])
  assert(!(await drover.api("list", {})).sessions.some(({ sessionId }) => sessionId === id))
  return {
    importMs,
    exportMs: exitedMs,
    commandP99: percentile(delays, 99),
    cleanMs: cleaned.exitedMs,
    peakBytes: peakResidentBytes(drover.pid),
  }
}

export const history: Section = async ({ seed }) => {
  const compared = await exportRows(seed)
  const small = await costsAt(SIZES[0], seed)
  const large = await costsAt(SIZES[1], seed)
  const growth = (Work: string, cost: keyof Costs, unit = ms): Row => ({
    Work,
    [`${count(SIZES[0])} messages`]: unit(small[cost]),
    [`${count(SIZES[1])} messages`]: unit(large[cost]),
    Growth: times(large[cost] / small[cost]),
    ...atMost(large[cost] / small[cost], times, SIZES[1] / SIZES[0]),
  })
  const rate = (1000 * SIZES[1]) / large.importMs
  return [
    compared,
    [
      growth("`import --from claude`", "importMs"),
      growth("`sessions export --jsonl`", "exportMs"),
      growth("`clean --apply`", "cleanMs"),
      growth("peak host RSS", "peakBytes", megabytes),
    ],
    [
      { Work: "messages imported", Result: perSecond(rate), ...atLeast(rate, perSecond, 20_000) },
      capped("command p99 during the larger export", large.commandP99, ms, 50, 20),
    ],
  ]
}
