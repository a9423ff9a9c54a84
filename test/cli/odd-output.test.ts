import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared()
const puppet = home.puppet()

test("lines that are not JSON, unknown messages and a very long line do not end the run", async () => {
  const lines = [
    "Loading…",
    "{torn",
    "null",
    "[1]",
    "{}",
    "",
    "\r",
    '{"jsonrpc":"2.0","method":"future/notice"}',
    '{"jsonrpc":"2.0","id":"x","method":"future/ask"}',
    '{"jsonrpc":"2.0","id":999,"result":{}}',
    '{"jsonrpc":"2.0","method":"session/update","params":7}',
  ]
  const id = await home.finished(
    puppet,
    script(
      { say: "before " },
      { raw: `${lines.join("\n")}\n` },
      { raw: "fffe000a", hex: true },
      { raw: "[", times: 2_000_000 },
      { raw: "\n" },
      { update: { sessionUpdate: "from_the_future" } },
      {
        update: {
          sessionUpdate: "agent_message_chunk",
          content: { type: "text", text: "after", newField: 1 },
          newField: 1,
        },
      },
    ),
  )
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "before after" })
})

test("separators, split pairs and lone surrogates come out as well-formed Unicode everywhere", async () => {
  const steps = [
    { say: "a\u2028b\0" },
    { say: "\ud83d" },
    { say: "\ude00" },
    { say: "\udc00c\ud800" },
    { tool: "t\ud800", output: "o\ud800", input: { key: "\ud800" } },
    { permission: { title: "p\ud800" } },
    { fail: "f\ud800" },
  ]
  const id = await home.finished(puppet, script(...steps), { title: "t\ud800" })
  await home.call("queue-pause", { sessionId: id })
  await home.ok("sessions", "follow-up", id, "--request-json", '{"text":"q\\ud800"}')
  expect((await home.texts(id))[0]).toBe("a\u2028b\0😀\ufffdc\ufffd")
  for (const args of [
    ["sessions", "read", id],
    ["wait", id],
    ["watch", id, "--from-start", "--no-follow"],
    ["sessions", "queue", "list", id, "--include-bodies"],
  ]) {
    const malformed = []
    for (const line of (await home.json(...args)).stdout.trim().split("\n")) {
      JSON.parse(line, (_, value) =>
        typeof value === "string" && !value.isWellFormed() ? malformed.push(value) : value,
      )
    }
    expect(malformed, args.join(" ")).toEqual([])
  }
})

test("a character that is split between two writes is put together, and a stray byte is replaced", async () => {
  const run = home.start("run", "shell", String.raw`printf 'a\342\202'; read line; printf '\254 \377'`, "--yolo")
  await run.until(({ stdout }) => stdout === "a")
  await home.call("steer", { sessionId: (await home.call("locate")).sessionId, message: { text: "go" } })
  expect((await run.done).stdout.replaceAll("\n", "")).toBe("a€ \ufffd")
})

test("a shell command that no program could be given fails its run with the cause", async () => {
  const id = await home.finished("shell", "echo a\0b")
  expect(await home.wait(id)).toMatchObject({
    state: "failed",
    error: { message: expect.stringContaining("NUL") },
  })
})

test("output that arrives between runs is kept, and belongs to neither", async () => {
  const id = await home.finished(
    puppet,
    script({ say: "now" }, { later: [{ gate: "between" }, { say: "afterwards" }, { tool: "background" }] }),
  )
  home.open("between")
  await home.event(id, "tool.completed")
  const { items } = await home.ok("sessions", "items", id)
  expect(items.find(({ text }) => text === "afterwards")).toEqual(expect.not.objectContaining({ runId: id }))
  expect(await home.texts(id)).toEqual(["now", "afterwards"])
  expect((await home.wait(id)).final).toBe("now")
})
