import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { limits } from "../../src/domain/limits.ts"
import { TestHome } from "../support/home.ts"

test("bad input gets its exit class and its cause, and stores nothing", async () => {
  const home = new TestHome()
  const { sessionId } = await home.ok("sessions", "create", ".", "--agent", "shell")
  await home.ok("sessions", "create", ".", "--agent", "shell")
  home.write("huge", "x".repeat(4 * 1024 * 1024 + 1))
  home.write("latin1", Buffer.from("caf\xe9", "latin1"))
  home.write("small", "x")
  home.write("typo.env", "GOOD=1\nsecret without a name\n")
  home.define("odd", { runner: "acp", command: ["x"], modle: "big" })
  home.define("bare", { runner: "acp" })
  home.define("keyed", { runner: "shell", env: ["API_KEY"] })
  home.write(join(home.path, "agents/torn.md"), "---\nrunner: [acp\n---\n")
  home.write(".drover/agents/sly.md", "---\nrunner: shell\n---\n")
  const before = await home.events()

  const cases = [
    [["status", "--bogus"], 2, "Unknown flag --bogus"],
    [["ps", "--al"], 2, 'Did you mean "--all"'],
    [["export"], 2, 'Did you mean "sessions export"'],
    [["sesions"], 2, 'Did you mean "sessions"'],
    [["stop"], 2, 'Did you mean "kill" or "host stop"'],
    [["queue"], 2, 'Did you mean "sessions queue"'],
    [["clean", "--older-than", "30"], 2, "with its unit"],
    [["run", "shell", "true", "--max-time", "0s"], 64, "above zero"],
    [["run", "shell", "true", "--bind", "a"], 64, "NAME=PATH"],
    [["ps", "--profile", "nobody"], 3, 'No profile "nobody"'],
    [["sessions", "export", sessionId, "--format", "bundle"], 2, "sessions export create"],
    [["answer", sessionId, "allow"], 2, "REQUEST is missing"],
    [["sessions"], 2, "A command is missing"],
    [["sessions", "status"], 2, "ID is missing"],
    [["sessions", "list", "--limit", "ten"], 2, "--limit: expected a whole number"],
    [["sessions", "list", "--limit", "501"], 2, "--limit: expected a whole number from 1 to 500"],
    [["sessions", "list", "--cursor", "junk"], 2, "cursor"],
    [["sessions", "status", "dr_"], 2, sessionId],
    [["sessions", "status", "dr_nothing"], 5, "dr_nothing"],
    [["wait", "dr_00000000000000"], 5, "dr_00000000000000"],
    [["wait", sessionId, "--timeout"], 64, "--timeout needs a value"],
    [["run", "nobody", "task"], 5, '"nobody"'],
    [["run", "a task for nobody"], 5, "No coding agent", { env: { PATH: home.folder("empty") } }],
    [["run", "shell"], 64, "is an agent"],
    [["run", "shell", "a", "b"], 64, 'Unexpected operand "b"'],
    [["run", "shell", "true", "--dir", "nowhere"], 5, join(home.work, "nowhere")],
    [["run", "shell", "true", "--bind", "docs=nowhere"], 5, join(home.work, "nowhere")],
    [["run", "shell", "true", "--task-file", "small"], 64, "--task-file"],
    [["run", "shell", "true", "--thinking", "hgh"], 64, 'max, and got "hgh". Did you mean "high"'],
    [["run", "shell", "true", "--env-file", "typo.env"], 64, "line 2"],
    [["run", "shell", "true", "--connection", "work"], 5, '"work"'],
    [["run", "shell", " "], 64, "empty"],
    [["run", "odd", "task"], 64, "odd.md: modle"],
    [["run", "bare", "task"], 64, "bare.md: command"],
    [["run", "torn", "task"], 64, "line 3"],
    [["run", "sly", "task"], 64, "sly.md"],
    [["run", "keyed", "true", "--attach", "small"], 6, "API_KEY"],
    [["resume", sessionId], 64, "The task is missing"],
    [["send", sessionId, "--task-file", "huge"], 2, "4 MiB"],
    [["send", sessionId, "--task-file", "/dev/zero"], 2, "4 MiB"],
    [["send", sessionId, "--task-file", "latin1"], 2, "UTF-8"],
    [["send", sessionId, "--task-file", "absent"], 2, "absent: no such file or directory."],
    [["send", sessionId, "x", "--attach", "small", "--attach", "absent"], 2, "absent: it does not exist."],
    [["kill", sessionId], 6, "no active run"],
    [["agents", "validate"], 2, "odd.md"],
  ]
  for (const [args, code, cause, options = {}] of cases) {
    const result = await home.json(...args, options)
    expect([args, result.code, result.error.message]).toEqual([args, code, expect.stringContaining(cause)])
  }
  expect(await home.events()).toEqual(before)
  expect(existsSync(join(home.path, "attachments"))).toBe(false)
  await expect.poll(() => readdirSync(join(home.path, "run/staging")), { timeout: 10_000 }).toEqual([])
})

test("a broken config.json stops new work, names its fault, and is read again once mended", async () => {
  const home = new TestHome({ config: { maxActiveRuns: "many" } })
  expect(await home.cli("run", "shell", "true")).toMatchObject({
    code: 64,
    stderr: expect.stringContaining("config.json: maxActiveRuns"),
  })
  expect((await home.cli("ps")).code).toBe(0)
  home.configure({ defaultAgent: "shell" })
  expect((await home.cli("run", "echo mended", "--yolo")).stdout).toBe("mended\n")
})

test("the API names what is wrong with a request", async () => {
  const home = new TestHome()
  await home.ok("host", "start")
  expect((await home.api("list", "{")).error).toMatchObject({
    kind: "usage",
    message: expect.stringContaining("not JSON"),
  })
  expect((await home.api("interrupt", { sessionId: "dr_", expectedRun: "x" })).error.message).toContain("expectedRun")
  for (const route of ["nothing", "host-stop?force=true"])
    expect((await home.api(route)).error.code).toBe("operation_not_found")
  const oversized = " ".repeat(limits.requestBodyBytes + 1)
  expect((await home.api("list", oversized, { "transfer-encoding": "chunked" })).error.code).toBe("input_too_large")
})

test("files as people save them give the same result as clean ones", async () => {
  const home = new TestHome()
  const saved = {
    "UTF-8 with a mark and CRLF": (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`),
    "UTF-16": (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
    "UTF-16 big-endian": (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  }
  for (const save of Object.values(saved)) {
    home.write(join(home.path, "config.json"), save('{\n"defaultAgent": "mine"\n}\n'))
    home.write(join(home.path, "agents/mine.md"), save("---\nrunner: shell\nauthorization: yolo\n---\n"))
    home.write("task", save('echo "$WORD"\necho "$LINES2"\n'))
    home.write("vars", save('# comment\nexport WORD=café\nLINES2="a\nb"\n'))
    expect((await home.cli("run", "--task-file", "task", "--env-file", "vars")).stdout).toBe("café\na\nb\n")
  }
})

test("help works at every level, fits 80 columns and has no colour in a pipe", async () => {
  const home = new TestHome()
  for (const args of [
    ["--help"],
    ["help"],
    ["sessions", "help"],
    ["help", "sessions", "queue"],
    ["sessions", "queue", "edit", "-h"],
    ["ps", "help"],
  ]) {
    const { code, stdout } = await home.cli(...args)
    expect([code, stdout]).toEqual([0, expect.stringContaining("Usage")])
    expect(stdout.split("\n").filter((line) => line.length > 80 || line.includes("\x1b"))).toEqual([])
  }
  expect((await home.cli("--version")).stdout).toMatch(/^\d+\.\d+\.\d+\n$/)
})
