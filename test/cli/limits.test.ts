import { truncateSync } from "node:fs"
import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { SessionHome } from "../support/session-home.ts"

const MiB = 1024 * 1024
const home = SessionHome.shared()
const puppet = home.puppet()
const head = async () => (await home.call("list", { limit: 1 })).cursor.sequence

/** The refusal has its code, names the limit and stores nothing. */
const expectRefusal = async (args, code, limit) => {
  const before = await head()
  expect((await home.json(...args)).error).toMatchObject({ code, message: expect.stringContaining(limit) })
  expect(await head()).toBe(before)
}

const sparse = (name, bytes) => {
  const file = home.write(name, "")
  truncateSync(file, bytes)
  return file
}

test("an input has at most 4 MiB of text, and a queue 32 MiB", async () => {
  const id = await home.held()
  const full = "é".repeat(2 * MiB)
  await expectRefusal(["send", id, "--queue", "--stdin", { input: `${full}x` }], "input_too_large", "4 MiB")
  expect((await home.api("follow-up", { sessionId: id, message: { text: `${full}x` } })).error.code).toBe(
    "input_too_large",
  )
  await home.ok("send", id, "--queue", "--stdin", { input: full })
  await home.enqueue(id, ...Array(6).fill(full), full.slice(1))
  const { followUpId, queueRevision } = await home.ok("sessions", "follow-up", id, "--text", "xx")
  for (const args of [
    ["send", id, "x", "--queue"],
    ["send", id, "x", "--steer"],
    ["sessions", "queue", "edit", id, followUpId, "--text", "xxx", "--queue-revision", queueRevision],
  ]) {
    await expectRefusal(args, "queue_byte_capacity_reached", "32 MiB")
  }
})

test("a shell command of 4 MiB runs", async () => {
  const end = "\necho whole"
  const { stdout } = await home.cli("run", "shell", "--stdin", "--yolo", {
    input: "#".repeat(4 * MiB - end.length) + end,
  })
  expect(stdout).toBe("whole\n")
})

test("an input has at most 32 attachments of 20 MiB", async () => {
  const send = ["send", await home.held(), "x", "--queue"]
  const files = (count) =>
    Array.from({ length: count }, (_, index) => ["--attach", home.write(`file${index}`, `${index}`)]).flat()
  await home.ok(...send, ...files(31), "--attach", sparse("full", 20 * MiB))
  await expectRefusal([...send, ...files(33)], "attachment_too_large", "32")
  await expectRefusal([...send, "--attach", sparse("over", 20 * MiB + 1)], "attachment_too_large", "20 MiB")
  await expectRefusal([...send, "--attach", sparse("vast", 100_000 * MiB)], "attachment_too_large", "20 MiB")
})

test("a run has at most 64 unread steers and a queue 256 entries, with room for the steers to return", async () => {
  const id = await home.held()
  const repeat = (count, operation) =>
    Promise.all(Array.from({ length: count }, () => home.call(operation, { sessionId: id, message: { text: "x" } })))
  await repeat(63, "steer")
  await home.ok("send", id, "x", "--steer")
  await expectRefusal(["send", id, "x", "--steer"], "steering_capacity_reached", "64")
  await repeat(191, "follow-up")
  await home.ok("send", id, "x", "--queue")
  await expectRefusal(["send", id, "x", "--queue"], "queue_capacity_reached", "256")
  await home.ok("kill", id)
  expect(await home.queued(id)).toHaveLength(256)
})

test("a host has at most 64 active runs, or maxActiveRuns, and the same key works once there is room", async () => {
  const own = await SessionHome.own()
  const [first] = await Promise.all(Array.from({ length: 63 }, () => own.held()))
  await own.launch("shell", "true")
  const run = (key) => own.json("run", "shell", "true", "--detach", "--idempotency-key", key)
  expect((await run("a")).error).toMatchObject({
    code: "capacity_reached",
    retryable: true,
    message: expect.stringContaining("64"),
  })
  await own.ok("kill", first)
  expect((await run("a")).json).toMatchObject({ replayed: false })
  own.configure({ maxActiveRuns: 65 })
  expect([(await run("b")).code, (await run("c")).error.code]).toEqual([0, "capacity_reached"])
})

test("a reply continues in the next item past 4 MiB, and a tool's output is cut there and marked", async () => {
  const id = await home.finished(
    puppet,
    script(
      { say: "a", times: 4 * MiB },
      { tool: "full", output: "b", times: 4 * MiB },
      { tool: "over", output: "c", times: 4 * MiB + 1 },
      { say: "d", times: 4 * MiB + 1 },
    ),
  )
  const items = (await home.cli("sessions", "read", id, "--full", "--jsonl")).records.flatMap(({ item }) => item ?? [])
  const [full, over] = items.filter(({ kind }) => kind === "tool_result")
  expect(items.filter(({ kind }) => kind === "assistant_message").map(({ text }) => text.length)).toEqual([
    4 * MiB,
    4 * MiB,
    1,
  ])
  expect([full.text.length, full.originalBytes]).toEqual([4 * MiB, undefined])
  expect([over.text.search(/[^c]|$/), over.originalBytes]).toEqual([4 * MiB, 4 * MiB + 1])
  expect((await home.wait(id)).final.length).toBe(4 * MiB + 1)
})

test("a line from an agent has at most 128 MiB, and a longer one fails the run and not the session", async () => {
  const line = (bytes) => script({ raw: "x", times: bytes }, { raw: "\n" }, { say: "survived" })
  const id = await home.finished(puppet, line(128 * MiB))
  expect(await home.boundary(id)).toMatchObject({ state: "completed", final: "survived" })
  await home.enqueue(id, line(128 * MiB + 1))
  expect((await home.wait(id)).error).toMatchObject({
    code: "line_too_long",
    message: expect.stringContaining("128 MiB"),
  })
  expect((await home.cli("resume", id, "more")).stdout).toBe("echo: more\n")
})

test("JSON is nested at most 64 levels deep, and a title has at most 200 characters", async () => {
  const id = await home.held()
  const nested = async (depth) =>
    (await home.json("sessions", "follow-up", id, "--request-json", "[".repeat(depth) + "]".repeat(depth))).error
  expect((await nested(64)).message).not.toContain("64 levels")
  expect(await nested(65)).toMatchObject({ kind: "usage", message: expect.stringContaining("64 levels") })
  expect((await nested(50_000)).kind).toBe("usage")
  await home.ok("sessions", "rename", id, "x".repeat(200))
  await expectRefusal(["sessions", "rename", id, "x".repeat(201)], "invalid_request", "200")
})

test("a key has at most 256 characters, and a wait at most 500 ids", async () => {
  const id = await home.finished("shell", "true")
  await home.ok("sessions", "archive", id, "--idempotency-key", "k".repeat(256))
  expect((await home.json("sessions", "unarchive", id, "--idempotency-key", "k".repeat(257))).error).toMatchObject({
    kind: "usage",
    message: expect.stringContaining("256"),
  })
  expect((await home.wait(...Array(500).fill(id))).state).toBe("completed")
  const { error } = await home.json("wait", ...Array(501).fill(id))
  expect([error.kind, error.message.slice(0, 200)]).toEqual(["usage", expect.stringContaining("500")])
})

test("a wait's final holds about 32 MiB, and says when it is cut", async () => {
  const final = async (bytes) => {
    const id = await home.begin("shell", `head -c ${bytes} /dev/zero | tr '\\0' x`, { authorization: "yolo" })
    const snapshot = await home.boundary(id)
    return [snapshot.final.length, snapshot.final_truncated]
  }
  expect(await final(31 * MiB)).toEqual([31 * MiB, undefined])
  expect(await final(32 * MiB + 1)).toEqual([28 * MiB, true])
})
