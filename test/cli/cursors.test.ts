import { expect, test } from "vitest"
import { script, TestHome } from "../support/home.ts"

const from = ({ hostInstanceId, sequence }) => ["--after-host", hostInstanceId, "--after-sequence", sequence]

test("a watcher cut anywhere resumes to exactly the full replay", async () => {
  const home = new TestHome()
  const live = home.start("watch", "--from-start", "--jsonl")
  const id = await home.launch(
    home.puppet(),
    script({ say: "é😀", times: 9000 }, { tool: "ls", output: "x", times: 600_000 }, { gate: "never" }),
  )
  await home.event(id, "tool.completed")
  await home.crashWithKeepers()
  await home.cli("resume", id, "again")
  const replay = await home.json("watch", "--from-start", "--no-follow")
  const { events } = replay
  expect(events.map(({ cursor }) => cursor.sequence)).toEqual(events.map((_, index) => index + 1))
  expect(new Set(events.map(({ cursor }) => cursor.hostInstanceId)).size).toBe(2)

  await live.until(() => live.events.length === events.length)
  expect(live.events).toEqual(events)
  for (const { cursor } of replay.records) {
    expect((await home.json("watch", ...from(cursor), "--no-follow")).events).toEqual(events.slice(cursor.sequence))
  }
})

test("a query's cursor joins it to a watch without a gap", async () => {
  const home = new TestHome()
  await home.ok("sessions", "create", ".", "--agent", "shell")
  const { cursor } = await home.ok("sessions", "list")
  const { sessionId } = await home.ok("sessions", "create", ".", "--agent", "shell")
  const { events } = await home.json("watch", ...from(cursor), "--no-follow", "--type", "session.created")
  expect(events).toMatchObject([{ sessionId }])
})

test("a cursor from another home gets resync-required and exit 9", async () => {
  const [home, other] = [new TestHome(), new TestHome()]
  const { cursor } = await other.ok("sessions", "list")
  const stale = await home.json("watch", ...from(cursor))
  expect([stale.code, stale.records]).toMatchObject([9, [{ kind: "resync-required", reason: "unknown-host" }]])

  const fresh = stale.records[0].cursor
  expect((await home.json("watch", ...from(fresh), "--no-follow")).code).toBe(0)
  const ahead = await home.json("watch", ...from({ ...fresh, sequence: 99 }))
  expect([ahead.code, ahead.records[0].reason]).toEqual([9, "cursor-ahead"])
})

test("watchers and waits exit 8 after host stop", async () => {
  const home = new TestHome()
  const watcher = home.start("watch", "--jsonl")
  await watcher.until(({ lines }) => lines.length > 0)
  await home.ok("host", "stop")
  expect((await watcher.done).code).toBe(8)
  expect((await home.ok("status")).state).toBe("not-running")
})
