import { spawn } from "node:child_process"
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { script, TestHome } from "../support/home.ts"
import { isAlive } from "../support/processes.ts"

/** Prints the pids of a plain child, a daemon, an orphan with no environment, and itself. All ignore SIGTERM. */
const stubbornTree = `trap '' TERM
sleep 300 & a=$!
b=$(node -p 'const c = require("child_process").spawn("sleep", ["300"], { detached: true, stdio: "ignore" }); c.unref(); c.pid')
c=$(env -i /bin/sleep 300 >/dev/null 2>&1 & echo $!)
echo $a $b $c $$; wait`

const pidsOf = async (home, id) => {
  const pids = (await home.event(id, "output.text")).data.text.trim().split(" ").map(Number)
  expect(pids.map(isAlive)).toEqual([true, true, true, true])
  return pids
}

test("kill ends a process tree that ignores SIGTERM, and the session goes on", async () => {
  const home = new TestHome()
  const id = await home.launch("shell", stubbornTree, "--yolo")
  const pids = await pidsOf(home, id)
  await home.ok("kill", id)
  expect(pids.filter(isAlive)).toEqual([])
  expect(await home.json("wait", id)).toMatchObject({ code: 130, json: { state: "cancelled" } })
  expect((await home.cli("resume", id, "echo back", "--yolo")).stdout).toBe("back\n")
})

test("kill ends an agent that ignores both the cancel and SIGTERM", async () => {
  const home = new TestHome()
  const id = await home.launch(home.puppet({ quirks: ["--stubborn"] }), script({ tell: "pid" }, { gate: "never" }))
  const pid = Number((await home.event(id, "output.text")).data.text)
  await home.ok("kill", id)
  expect(isAlive(pid)).toBe(false)
  expect(await home.wait(id)).toMatchObject({ state: "cancelled", final: String(pid) })
})

test("an agent that cannot resume outlives a cancel that it obeys, and its commands do not", async () => {
  const home = new TestHome()
  const id = await home.launch(
    home.puppet({ quirks: ["--no-resume"] }),
    script({ spawn: stubbornTree }, { gate: "never" }),
  )
  const pids = await pidsOf(home, id)
  await home.ok("kill", id)
  expect(pids.filter(isAlive)).toEqual([])
  expect(JSON.parse((await home.cli("resume", id, script({ tell: "history" }))).stdout)).toHaveLength(2)

  await home.ok("host", "stop")
  await home.ok("send", id, "more")
  expect(await home.wait(id)).toMatchObject({ state: "failed", error: { code: "not_resumable" } })
})

test("after a crash of its keeper too, the cut run fails once with its text so far, and its process tree is reaped", async () => {
  const home = new TestHome()
  const id = await home.launch("shell", stubbornTree, "--yolo")
  const pids = await pidsOf(home, id)
  await home.crashWithKeepers()
  expect(await home.json("wait", id)).toMatchObject({
    code: 1,
    json: { state: "failed", error: { code: "host_lost" }, final: `${pids.join(" ")}\n` },
  })
  expect(pids.filter(isAlive)).toEqual([])
  await home.crash()
  expect((await home.events(id)).filter(({ type }) => type === "run.failed")).toHaveLength(1)
})

test("a recycled pid is never signalled", async () => {
  const home = new TestHome()
  const stranger = spawn("sleep", ["300"], { detached: true })
  onTestFinished(() => stranger.kill())
  await home.event(await home.launch("shell", "echo started; sleep 300", "--yolo"), "output.text")
  await home.crashWithKeepers()
  const folder = join(home.path, "run/processes")
  const note = join(folder, readdirSync(folder)[0])
  const [leader] = JSON.parse(readFileSync(note, "utf8"))
  writeFileSync(note, JSON.stringify([{ ...leader, pid: stranger.pid }]))
  await home.ok("host", "start")
  expect([isAlive(stranger.pid), isAlive(leader.pid)]).toEqual([true, false])
})

test("host stop ends what a finished command left in the background", async () => {
  const home = new TestHome()
  const pid = Number((await home.cli("run", "shell", "sleep 300 & echo $!", "--yolo")).stdout)
  expect(isAlive(pid)).toBe(true)
  await home.ok("host", "stop")
  expect(isAlive(pid)).toBe(false)
})

test.each([
  ["dies", "--die-at-start", "agent_exited", /status 3[\s\S]*usage: puppet[\s\S]*no licence found/],
  ["hangs", "--hang-at-start", "agent_start_timeout", /waiting for a licence server/],
])("an agent that %s at start fails its run with its stderr", async (_, quirk, code, message) => {
  const home = new TestHome({ config: { agentStartSeconds: 2 } })
  const id = await home.launch(home.puppet({ quirks: [quirk] }), "hello")
  expect((await home.cli("run", "shell", "echo others go on", "--yolo")).code).toBe(0)
  expect(await home.wait(id)).toMatchObject({
    state: "failed",
    error: { code, message: expect.stringMatching(message) },
  })
  expect((await home.events(id)).map(({ type }) => type)).toContain("input.rejected")
})

test("an agent that dies in mid-turn fails its run with its text and its stderr, and the session lives", async () => {
  const home = new TestHome()
  const id = await home.launch(home.puppet(), script({ say: "half" }, { stderr: "out of memory" }, { exit: 9 }))
  expect(await home.wait(id)).toMatchObject({
    state: "failed",
    final: "half",
    error: { code: "agent_exited", message: expect.stringMatching(/status 9[\s\S]*out of memory/) },
  })
  expect((await home.cli("resume", id, "more")).stdout).toBe("echo: more\n")
})

test("a missing program and a lost context are errors, never a fresh conversation", async () => {
  const home = new TestHome()
  home.define("absent", { runner: "acp", command: ["no-such-agent"] })
  expect(await home.cli("run", "absent", "hello")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('"no-such-agent" was not found'),
  })

  const id = await home.launch(home.puppet(), "hello")
  await home.wait(id)
  await home.ok("host", "stop")
  for (const name of readdirSync(home.puppetFolder)) rmSync(join(home.puppetFolder, name))
  await home.ok("send", id, "more")
  expect(await home.wait(id)).toMatchObject({ state: "failed", error: { code: "not_resumable" } })
  expect(home.received).toEqual([])
})
