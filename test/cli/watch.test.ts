import { statSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared()
const puppet = home.puppet()
const watching = async (...args) => {
  const watcher = home.start("watch", ...args, "--jsonl")
  await watcher.until(({ records }) => records.length > 0)
  return watcher
}

test("ids and types filter a replay, which begins and ends with a cursor", async () => {
  const [a, b] = [
    await home.finished("shell", "true"),
    await home.finished("shell", "false"),
    await home.finished("shell", "true"),
  ]
  const types = ["--type", "run.completed", "--type", "run.failed"]
  const { records } = await home.cli("sessions", "watch", a, b, ...types, "--from-start", "--no-follow", "--jsonl")
  const { cursor } = await home.call("list")
  expect(records[0].kind).toBe("cursor")
  expect(records.at(-1)).toEqual({ kind: "cursor", cursor })
  expect(records.filter(({ kind }) => kind === "event")).toMatchObject([
    { type: "run.completed", sessionId: a, runId: a, timestamp: expect.any(Number) },
    { type: "run.failed", sessionId: b },
  ])
  expect(await home.refusal("watch", "dr_nothing")).toEqual([5, "session_not_found"])
  expect((await home.json("watch", "--type", "run.complete")).error.message).toContain("run.completed")
})

test("a watch begins now, and its checkpoint moves past the events that it filters out", async () => {
  const quiet = await home.finished("shell", "true")
  const [everything, filtered] = [await watching(), await watching(quiet)]
  const loud = await home.finished("shell", "echo loud")
  const { sequence } = (await home.call("list")).cursor
  for (const watcher of [everything, filtered]) {
    await watcher.until(({ records }) => records.at(-1).cursor.sequence === sequence)
    await watcher.kill()
  }
  expect(filtered.events).toEqual([])
  expect(everything.events).toEqual(await home.events(loud))
})

test("deltas spell out an item as it streams, come only when asked for, and are not replayed", async () => {
  const id = await home.begin(
    puppet,
    script({ gate: "deltas" }, { say: "é😀" }, { gate: "more deltas" }, { say: " done" }),
  )
  const [live, plain] = [await watching(id, "--deltas"), await watching(id)]
  const deltas = ({ records }) => records.filter(({ kind }) => kind === "delta")
  home.open("deltas")
  await live.until(() => deltas(live).length > 0)
  home.open("more deltas")
  for (const watcher of [live, plain]) {
    await watcher.until(({ events }) => events.at(-1)?.type === "run.completed")
    await watcher.kill()
  }
  const [, item] = (await home.call("items", { sessionId: id })).items
  expect(item.text).toBe("é😀 done")
  expect(deltas(live)[0]).toMatchObject({ sessionId: id, runId: id, itemId: item.nodeId, offset: 0, text: "é😀" })
  for (const { offset, text } of deltas(live)) expect(item.text.slice(offset, offset + text.length)).toBe(text)
  expect(deltas(plain)).toEqual([])
  expect(deltas(await home.json("watch", id, "--deltas", "--from-start", "--no-follow"))).toEqual([])
})

test("ps puts those that need input first, and ps --watch --json prints the rows that change", async () => {
  const [asking, done] = [await home.held(), await home.finished("shell", "true")]
  const live = home.start("ps", "--watch", "--json")
  await live.until(({ stdout }) => stdout.includes(done))
  expect(live.lines[0]).toMatchObject({
    session_id: asking,
    run_id: asking,
    agent: "shell",
    runner: "shell",
    project: "work",
    workspace: { path: home.work },
    needs_input: true,
    pending_requests: [{ kind: "permission" }],
    queue: { state: "running", pending: 0 },
    resumable: true,
    usage_total: { cost_usd: null },
  })
  await home.release(asking)
  await live.until(({ lines }) => lines.at(-1).session_id === asking && lines.at(-1).state === "completed")
  await live.kill()
  expect(live.lines.filter(({ session_id }) => session_id === done)).toHaveLength(1)
})

test("a watcher that stops reading holds nothing up and misses nothing, and streamed text is stored once", async () => {
  const own = await SessionHome.own()
  const stalled = own.start("watch", "--from-start", "--jsonl")
  await stalled.until(({ records }) => records.length > 0)
  stalled.child.stdout.pause()
  const bytes = 8_000_000
  await own.finished(own.puppet(), script({ chunks: "x".repeat(4000), times: bytes / 4000 }))
  stalled.child.stdout.resume()
  await stalled.until(({ stdout }) => /"run\.completed".*\n/.test(stdout.slice(-1000)))
  const pieces = stalled.events.filter(({ type }) => type === "output.text")
  expect(pieces.reduce((sum, { data }) => sum + data.text.length, 0)).toBe(bytes)
  await own.ok("host", "stop")
  expect(statSync(join(own.path, "log.db")).size).toBeLessThan(1.5 * bytes)
})
