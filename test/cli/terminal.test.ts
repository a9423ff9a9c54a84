import stringWidth from "string-width"
import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { eventually } from "../support/processes.ts"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared({ config: { semantic: { enabled: false } } })
const puppet = home.puppet()
const ask = (command) => ({ permission: { name: "bash", title: command, rawInput: { command } } })
const latest = async () => (await home.call("locate")).sessionId
const CTRL_C = "\x03"

test("a terminal is prompted for permissions and questions", async () => {
  const form = {
    colour: { type: "string", enum: ["red", "blue"] },
    extras: { type: "array", items: { type: "string", enum: ["a", "b", "c"] } },
  }
  const terminal = home.terminal("run", puppet, script(ask("one"), ask("two"), ask("three"), ask("three"), { form }))
  for (const keys of ["what?\n", "y\n", "n\n", "a\n"]) await terminal.after("Allow?", keys)
  await terminal.after("Answer:", "2\n")
  await terminal.after("Answers", "1, c\n")
  expect((await terminal.done).code).toBe(0)
  expect((await home.texts(await latest())).join("")).toBe(
    `allow;reject;allow;allow;${JSON.stringify({ action: "accept", content: { colour: "blue", extras: ["a", "c"] } })}`,
  )
})

test("what was typed before a prompt appeared does not answer it", async () => {
  const terminal = home.terminal("run", puppet, script({ say: "working\n" }, { gate: "typed" }, ask("rm -rf build")))
  await terminal.after("working", "y\n")
  await terminal.after("y\r\n")
  home.open("typed")
  await terminal.after("Allow?", "n\n")
  await terminal.done
  expect((await home.texts(await latest())).at(-1)).toBe("reject;")
})

test("a prompt gives way when someone else answers", async () => {
  const terminal = home.terminal("run", "shell", "echo $((6 * 7))")
  await terminal.after("Allow?")
  await home.release(await latest())
  expect(await terminal.done).toMatchObject({ code: 0, stdout: expect.stringContaining("42") })
})

test.each([
  ["while it works", ["--yolo"], "42"],
  ["at a prompt", [], "Allow?"],
])("Ctrl-C cancels a run %s", async (_, flags, shown) => {
  const terminal = home.terminal("run", "shell", "echo $((6 * 7)); read never", ...flags)
  await terminal.after(shown, CTRL_C)
  expect(await terminal.done).toMatchObject({ code: 130, stdout: expect.not.stringContaining("elsewhere") })
  expect((await home.boundary(await latest())).state).toBe("cancelled")
})

test("Ctrl-D at a prompt ends the line, and leaves the request open", async () => {
  const terminal = home.terminal("run", "shell", "true")
  await terminal.after("Allow?", "\x04")
  expect(await terminal.done).toMatchObject({ code: 2, stdout: expect.stringMatching(/\[a\]lways: \S*\r\n/) })
})

test("listings fit 80 columns, and keep what tells their rows apart", async () => {
  const text = `${"some words ".repeat(20)}quokka ${"宽字 ".repeat(60)}`
  const id = await home.finished(puppet, script({ say: text }), { title: "数据库迁移".repeat(12) })
  const line = `stty cols 80; drover search quokka --mode lexical --require-fresh; drover sessions turns ${id}; drover agents list`
  const { stdout } = await home.spawn("script", ["-qec", line, "/dev/null"], { env: { NO_COLOR: "1" } }).done
  expect(stdout).toMatch(/数据库.*… {2}completed.*\r\n.*quokka 宽字.*…\r\n/)
  expect(stdout).toMatch(/claude.* cost\r\n/)
  const listed = stdout.split("\r\n").filter((row) => !row.includes("drover search"))
  expect(listed.filter((row) => stringWidth(row) > 80)).toEqual([])
})

test("a hang-up at a prompt, and Ctrl-C in attach, leave the run going", async () => {
  const terminal = home.terminal("run", "shell", "echo $((6 * 7)); read line; echo $line", "--title", home.root)
  await terminal.after("Allow?")
  await terminal.kill()
  await eventually(async () => !(await home.spawn("ps", ["-eo", "args"]).done).stdout.includes(`--title ${home.root}`))
  const id = await latest()
  expect((await home.boundary(id)).state).toBe("needs_input")

  await home.release(id)
  const observer = home.terminal("attach", id)
  await observer.after("42", CTRL_C)
  await observer.done
  await home.ok("send", id, "alive", "--steer")
  expect(await home.boundary(id)).toMatchObject({ state: "completed", final: expect.stringContaining("alive") })
})

test("an agent's control characters are escaped on a terminal, and kept in a pipe", async () => {
  const odd = "\x1b]0;title\x07\x1b[2Jx\x9b2J\ry\x08z\u202e"
  const steps = [
    { say: odd },
    { tool: odd, output: odd },
    { permission: { name: odd, title: odd, rawInput: { command: odd } } },
  ]
  const id = await home.begin(puppet, script(...steps), { title: odd })
  await home.boundary(id)
  await home.enqueue(id, odd)
  const views = [
    ["ps"],
    ["wait", id],
    ["sessions", "read", id],
    ["sessions", "queue", "list", id, "--include-bodies"],
    ["watch", id, "--from-start", "--no-follow"],
  ]
  const live = home.terminal("run", puppet, script(...steps, { fail: odd }), "--yolo")
  for (const { stdout } of await Promise.all(
    [live, ...views.map((args) => home.terminal(...args))].map(({ done }) => done),
  )) {
    expect(stdout).toContain("]0;title")
    for (const raw of ["\x1b]", "\x07", "\x1b[2J", "\x9b", "\ry", "\x08", "\u202e"]) expect(stdout).not.toContain(raw)
  }
  expect((await home.cli("run", puppet, script({ say: odd }))).stdout).toBe(`${odd}\n`)
})

test("colour is for a terminal, unless NO_COLOR or --color says otherwise", async () => {
  await home.finished("shell", "true")
  const hasColour = async ({ done }) => (await done).stdout.includes("\x1b[")
  expect(await hasColour(home.terminal("ps"))).toBe(true)
  expect(
    await hasColour(
      home.spawn("script", ["-qec", "drover ps", "/dev/null"], { env: { TERM: "xterm", NO_COLOR: "1" } }),
    ),
  ).toBe(false)
  expect(await hasColour(home.start("ps"))).toBe(false)
  expect(await hasColour(home.start("ps", "--color"))).toBe(true)
})

test("ps --watch redraws its table as sessions change", async () => {
  const terminal = home.terminal("ps", "--watch")
  await terminal.after("\x1b[2J")
  const id = await home.held()
  await terminal.after(id)
  await home.call("rename", { sessionId: id, title: "A new name" })
  await terminal.after("A new name", CTRL_C)
  expect((await terminal.done).code).toBe(130)
})
