import { mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { ThawedHome } from "../frozen/thawed-home.ts"
import { program } from "../support/build-programs.ts"
import { script } from "../support/home.ts"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared({ config: { semantic: { enabled: false }, connections: { work: "work.env" } } })
const puppet = home.puppet()

test("a failed resume costs nothing: the session is listed, kept by clean, and tried again", async () => {
  const own = await SessionHome.own()
  const id = await own.finished(own.puppet(), "first")
  await own.ok("host", "stop")
  const history = join(
    own.puppetFolder,
    readdirSync(own.puppetFolder).find((name) => name.endsWith(".history")),
  )
  renameSync(history, `${history}.away`)
  expect((await own.json("resume", id, "second", "--final")).json.error.code).toBe("not_resumable")
  expect((await own.json("ps")).lines).toMatchObject([{ session_id: id, resumable: true }])
  expect((await own.ok("clean", "--older-than", "0s", "--apply")).removed.sessionIds).toEqual([])
  renameSync(`${history}.away`, history)
  expect(JSON.parse((await own.cli("resume", id, script({ tell: "history" }))).stdout)[0]).toBe("first")
})

test("a session that 0.1.0 marked as lost is kept by clean, and resumes", async () => {
  // The copy's log is pointed at a new folder, whose name is as long as that of the one that is gone.
  const root = mkdtempSync("/tmp/drover-")
  onTestFinished(() => rmSync(root, { recursive: true }))
  const thawed = new ThawedHome("0.1.0")
  const log = join(thawed.path, "log.db")
  writeFileSync(log, readFileSync(log, "latin1").replace(/\/tmp\/drover-\w{6}/g, root), "latin1")
  const events = await thawed.events()
  const { sessionId } = events.find(({ type }) => type === "session.context_lost")
  const dataOf = (type) => events.find((event) => event.sessionId === sessionId && event.type === type).data
  const { protected: kept } = await thawed.ok("clean", "--older-than", "0s")
  expect(kept.find(({ id }) => id === sessionId)?.reason).toContain("can be resumed")

  const { workspace, definition } = dataOf("session.created")
  mkdirSync(workspace.path)
  thawed.write(definition.command[1], readFileSync(program("puppet")))
  thawed.write(join(definition.command[2], `${dataOf("session.context_saved").contextId}.history`), '["Remember this"]')
  const resumed = await thawed.cli("resume", sessionId, script({ tell: "history" }))
  expect([resumed.stderr, resumed.stdout]).toEqual(["", expect.stringContaining("Remember this")])
  expect((await thawed.json("ps")).lines.find((row) => row.session_id === sessionId).resumable).toBe(true)
})

test("--run gives that run's end again, wherever the cursor is", async () => {
  const id = await home.finished("shell", "echo broken; exit 3")
  const { sequence } = await home.wait(id)
  const again = async (after) => {
    const { code, json } = await home.json("wait", id, "--run", "--after", after)
    expect([code, json]).toMatchObject([1, { run_id: id, state: "failed", sequence, final: "broken\n" }])
  }
  await again(sequence)
  await home.cli("resume", id, "echo mended", "--yolo")
  for (const after of [sequence, sequence + 1, 999_999]) await again(after)
})

test("a search by meaning with no model fails, and a hybrid one goes by words", async () => {
  expect(await home.refusal("search", "cats", "--mode", "semantic")).toEqual([6, "semantic_unavailable"])
  expect((await home.ok("search", "cats")).degradation.to).toBe("lexical")
  const own = await SessionHome.own({ config: { semantic: { model: "./absent" } } })
  const { code, stdout, stderr } = await own.cli("search", "cats", "--mode", "semantic", "--require-fresh")
  expect([code, stdout, stderr]).toEqual([6, "", expect.stringMatching(/Nothing was searched.*absent/)])
})

test("a reply of 39 MB comes whole in every form", { timeout: 120_000 }, async () => {
  const reply = Array.from({ length: 39_000 }, (_, index) => `${`${index} "é😀`.padEnd(996, ".")}\n`).join("")
  home.write("reply", reply)
  const ran = await home.cli("run", "shell", "cat reply", "--yolo", "--final")
  const { sessionId: id } = await home.call("locate")
  const waited = await home.cli("wait", id)
  const { json } = await home.json("wait", id)
  const texts = [ran.stdout, waited.stdout.slice(waited.stdout.indexOf("\n") + 1), json.final]
  texts.push((await home.json("attach", id, "--final")).json.final)
  expect(texts.map((text) => text === reply)).toEqual([true, true, true, true])
  expect([ran.code, waited.code, json.state, json.final_truncated]).toEqual([0, 0, "completed", undefined])
})

test("an env file gives a shell's values, or its line is refused", async () => {
  const text = 'export V_DIR="$HOME/keys"\nV_JSON="{\\"k\\":1}"\nexport V_A=1 V_B=2\n'
  home.write("shell-style.env", text)
  home.write(join(home.path, "work.env"), text)
  const show = ["run", "shell", 'printf "%s|" "$V_DIR" "$V_JSON" "$V_A" "$V_B"', "--yolo"]
  const expected = `${home.env.HOME}/keys|{"k":1}|1|2|\n`
  expect((await home.cli(...show, "--env-file", "shell-style.env")).stdout).toBe(expected)
  expect((await home.cli(...show, "--connection", "work")).stdout).toBe(expected)
  home.write("more.env", 'V_A="$V_A$V_B"\n')
  expect((await home.cli(...show, "--env-file", "shell-style.env", "--env-file", "more.env")).stdout).toContain("|12|")
  home.write("command.env", "V_A=1\nV_B=$(date)\n")
  expect(await home.cli(...show, "--env-file", "command.env")).toMatchObject({
    code: 64,
    stderr: expect.stringContaining("command.env, line 2"),
  })
})

test("no JSON line holds a character at which some readers end a line", async () => {
  const text = "a\u2028b\u2029c\u0085d"
  const id = await home.finished(puppet, text)
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "wait", arguments: { ids: [id] } } }
  const mcp = home.start("mcp")
  mcp.child.stdin.write(`${JSON.stringify(call)}\n`)
  await mcp.until(({ stdout }) => stdout.endsWith("\n"))
  const file = join(home.work, "export.jsonl")
  const { exportOperationId } = await home.ok("sessions", "export", "create", id, file, "--format", "jsonl")
  await home.ok("sessions", "export", "wait", id, exportOperationId)
  const outputs = { mcp: mcp.stdout, file: readFileSync(file, "utf8") }
  for (const args of [
    ["ps"],
    ["wait", id],
    ["attach", id],
    ["attach", id, "--final"],
    ["watch", id, "--from-start", "--no-follow"],
    ["sessions", "items", id],
    ["sessions", "read", id, "--full"],
    ["sessions", "export", id, "--format", "jsonl"],
    ["wait", text],
  ]) {
    const { stdout, stderr } = await home.json(...args)
    outputs[args.join(" ")] = stdout + stderr
  }
  for (const [name, output] of Object.entries(outputs))
    expect([/[\u2028\u2029\u0085]/.test(output), output.includes("a\\u2028b\\u2029c")], name).toEqual([false, true])
})

test("usage --by day counts in the caller's days", async () => {
  const id = await home.finished(puppet, script({ cost: 0.5 }))
  const { timestamp } = await home.event(id, "usage.updated")
  const hoursAhead = { "Pacific/Kiritimati": 14, "Pacific/Pago_Pago": -11, "Asia/Kathmandu": 5.75, "JST-9": 9, UTC: 0 }
  for (const [TZ, hours] of Object.entries(hoursAhead)) {
    const key = new Date(timestamp + hours * 3_600_000).toISOString().slice(0, 10)
    const { rows } = await home.ok("usage", "--by", "day", { env: { TZ } })
    expect(rows, TZ).toMatchObject([{ key, usage: { cost_usd: 0.5 } }])
  }
  expect((await home.api("usage", { by: "day", timeZone: "Mars/Olympus" })).error.code).toBe("invalid_request")
})

test("--detach prints only the id on stdout", async () => {
  const { stdout, stderr } = await home.cli("run", "shell", "true", "--yolo", "--detach")
  expect(stdout).toMatch(/^dr_\w+\n$/)
  expect(stderr).toContain(`drover attach ${stdout.trim()}`)
  const next = await home.cli("resume", stdout.trim(), "echo next", "--detach")
  expect((await home.wait(next.stdout.trim())).session_id).toBe(stdout.trim())
})
