import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared()
const puppet = home.puppet()
const messages = (count, times = 1) =>
  script(...Array.from({ length: count }, (_, index) => ({ say: `${index % 10}`, times, messageId: `m${index}` })))
const orders = ({ items }) => items.map(({ createdOrder }) => createdOrder)
const more = async (sessionId, text) => {
  const [{ runId }] = await home.enqueue(sessionId, text)
  await home.idle(sessionId)
  return runId
}

/** Every page of a listing, with something appended after each. */
const pagesOf = async (args, append) => {
  const pages = [await home.ok("sessions", ...args)]
  while (pages.at(-1).nextCursor) {
    await append()
    pages.push(await home.ok("sessions", ...args, "--cursor", pages.at(-1).nextCursor))
  }
  return pages
}

test("items can be taken after an item, around one, or from one run", async () => {
  const id = await home.finished(puppet, messages(9))
  const runId = await more(id, "again")
  const items = (...flags) => home.ok("sessions", "items", id, ...flags)
  expect(await items("--after", 10)).toMatchObject({
    highWaterMark: 12,
    items: [
      {
        nodeId: expect.any(String),
        runId,
        createdOrder: 11,
        role: "user",
        kind: "user_message",
        timestampMs: expect.any(Number),
        text: "again",
      },
      { createdOrder: 12, role: "assistant", text: "echo: again" },
    ],
  })
  expect(orders(await items("--around", 6, "--limit", 3))).toEqual([5, 6, 7])
  expect(orders(await items("--around", 1, "--limit", 1))).toEqual([1])
  expect(orders(await items("--run", runId))).toEqual([11, 12])
  expect(orders(await items("--run", id, "--after", 8))).toEqual([9, 10])
  expect(orders(await items("--after", 99))).toEqual([])
})

test("a transcript's cursor pins a snapshot, even of an item that is still growing", async () => {
  const id = await home.begin("shell", "echo before; read line; echo after", { authorization: "yolo" })
  await home.event(id, "output.text")
  const pages = await pagesOf(["items", id, "--limit", 1], async () => {
    await home.call("steer", { sessionId: id, message: { text: "go" } })
    await home.idle(id)
  })
  expect(pages.map(({ items, highWaterMark }) => [items.length, highWaterMark])).toEqual([
    [1, 2],
    [1, 2],
  ])
  expect(pages[1].items[0].text).toBe("before\n")
})

test("the cursor of a transcript's last page joins it to a watch without a gap", async () => {
  const id = await home.finished(puppet, "first")
  const { cursor } = (await pagesOf(["items", id, "--limit", 1], () => more(id, "second"))).at(-1)
  const { events } = await home.json(
    "watch",
    id,
    "--after-host",
    cursor.hostInstanceId,
    "--after-sequence",
    cursor.sequence,
    "--no-follow",
    "--type",
    "output.text",
  )
  expect(events.map(({ data }) => data.text)).toEqual(["echo: second"])
})

test("later appends never make a page of sessions or turns repeat a record", async () => {
  const directory = home.folder("paged")
  const create = async () => (await home.call("create", { directory, agent: puppet })).sessionId
  const ids = [await create(), await create(), await create()]
  const lists = await pagesOf(["list", "--project", directory, "--limit", 2], create)
  expect(lists.flatMap(({ sessions }) => sessions.map(({ sessionId }) => sessionId))).toEqual(ids.toReversed())

  const runIds = [await more(ids[0], "a"), await more(ids[0], "b"), await more(ids[0], "c")]
  const turns = await pagesOf(["turns", ids[0], "--limit", 2], () => more(ids[0], "later"))
  expect(turns.flatMap((page) => page.turns.map(({ runId }) => runId))).toEqual(runIds.toReversed())
  expect(await home.refusal("sessions", "turns", ids[1], "--cursor", turns[0].nextCursor)).toEqual([
    2,
    "invalid_cursor",
  ])
})

test("a page ends at its byte budget, and a record over --max-bytes is refused", async () => {
  const id = await home.finished(puppet, messages(5, 1_500_000))
  expect(orders(await home.ok("sessions", "items", id))).toEqual([1, 2, 3])
  const [item] = (await home.call("items", { sessionId: id, after: 1, limit: 1 })).items
  const within = (bytes) => ["sessions", "items", id, "--after", 1, "--max-bytes", bytes]
  const bytes = JSON.stringify(item).length
  expect(orders(await home.ok(...within(bytes)))).toEqual([2])
  expect((await home.json(...within(bytes - 1))).error.code).toBe("record_too_large")
})

test("a page holds 500 records, read shows the latest, and read --full streams them all", async () => {
  const id = await home.finished(puppet, messages(1100))
  const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1)
  expect(orders(await home.ok("sessions", "items", id, "--limit", 500))).toEqual(upTo(500))
  expect((await home.json("sessions", "items", id, "--limit", 501)).code).toBe(2)

  const read = await home.ok("sessions", "read", id)
  expect(read).toMatchObject({ session: { sessionId: id }, workspace: { path: home.work }, status: { state: "idle" } })
  expect(orders(read).at(-1)).toBe(1101)

  const { lines, records } = await home.cli("sessions", "read", id, "--full", "--jsonl")
  expect(lines[0]).toMatchObject({
    schemaVersion: 1,
    type: "record",
    record: { record: "session", session: { sessionId: id } },
  })
  expect(records.slice(1, -1).map(({ item }) => item.createdOrder)).toEqual(upTo(1101))
  expect(records.at(-1)).toMatchObject({ record: "end", highWaterMark: 1101 })
})
