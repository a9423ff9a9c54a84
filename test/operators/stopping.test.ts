import { spawn } from "node:child_process"
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { describe, expect, onTestFinished, test } from "vitest"
import { builtCli, script, TestHome } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { RepositoryHome } from "../workers/repository.ts"

const hostLog = (home) => readFileSync(join(home.path, "host.log"), "utf8")
const hostsServed = (home) => hostLog(home).match(/is serving/g).length

/** Starts a shell agent that goes on until it is ended, and gives its session and its pid. */
const sleeper = async (home) => {
  const id = await home.launch("shell", "echo $$; exec sleep 300", "--yolo")
  return { id, agent: Number((await home.event(id, "output.text")).data.text) }
}

describe("host start", () => {
  test("calls off a drain, and the stop that was waiting says so", async () => {
    const home = new TestHome()
    const id = await home.launch(home.puppet(), script({ gate: "go" }, { say: "done" }))
    const pid = await home.hostPid()
    const stop = ["host", "stop", "--idempotency-key", "once"]
    const stopping = home.start(...stop)
    await stopping.until(({ stderr }) => stderr.includes("Waiting for 1 run"))

    expect(await home.ok("host", "start")).toMatchObject({ pid, draining: false })
    expect(await stopping.done).toMatchObject({ code: 6, stderr: expect.stringContaining("called off") })
    expect((await home.json(...stop)).error.code).toBe("host_stop_called_off")
    expect(existsSync(join(home.path, "run/stopped"))).toBe(false)
    home.open("go")
    expect(await home.wait(id)).toMatchObject({ state: "completed" })
    expect((await home.cli("run", "shell", "echo more", "--yolo")).stdout).toBe("more\n")
    expect(await home.ok("host", "stop")).toMatchObject({ pid })
  })

  test("waits out a forced stop, and starts the next host", async () => {
    const home = new TestHome()
    const id = await home.launch("shell", "trap '' TERM INT; echo ready; sleep 300", "--yolo")
    await home.event(id, "output.text")
    const pid = await home.hostPid()
    const stopping = home.start("host", "stop", "--force")
    await eventually(() => existsSync(join(home.path, "run/stopped")))
    const started = await home.ok("host", "start")
    expect([started.draining, started.pid === pid, (await stopping.done).code]).toEqual([false, false, 0])
  })
})

describe("a host that was stopped on purpose", () => {
  test("is not started again by ps --watch", async () => {
    const home = new TestHome()
    await sleeper(home)
    // This job delays the exit a little, so the redraw for the cancelled run finds no socket while the watch is still open.
    await home.wait(
      await home.launch("shell", "(trap 'sleep 0.1; exit' TERM; sleep 300 & wait) >/dev/null 2>&1 &", "--yolo"),
    )
    const watchers = Array.from({ length: 3 }, () => home.start("ps", "--watch", "--json"))
    await Promise.all(watchers.map((watcher) => watcher.until(({ lines }) => lines.length > 0)))
    await home.ok("host", "stop", "--force")
    await eventually(() => watchers.every(({ code }) => code !== undefined) || hostsServed(home) > 1)
    // A host that one of them had spawned would be there before this one, which would then exit 6.
    const next = home.start("host", "start", "--foreground")
    await next.until(({ stderr }) => stderr.includes("is serving"))
    await next.kill("SIGTERM")
    expect([watchers.map(({ code }) => code), hostsServed(home)]).toEqual([[8, 8, 8], 2])
  })

  test("is not started again by a merge that was waiting, whose key settles it later", async () => {
    const home = new RepositoryHome()
    const id = await home.inWorktree("echo wasp > b.txt")
    const signal = join(home.root, "filtering")
    home.write(".git/info/attributes", "b.txt filter=slow")
    home.git("config", "filter.slow.smudge", `if [ ! -e ${signal} ]; then touch ${signal}; sleep 300; fi; cat`)
    const merge = ["merge", id, "--idempotency-key", "mine"]
    const merging = home.json(...merge)
    await eventually(() => existsSync(signal))
    await home.ok("host", "stop", "--force")
    expect((await merging).error).toMatchObject({
      code: "outcome_unknown",
      message: expect.stringMatching(/was stopped.*--idempotency-key mine/s),
    })
    expect(hostsServed(home)).toBe(1)
    expect(await home.ok(...merge)).toMatchObject({ merged_files: 1 })
  })

  test("is not started again by an MCP server, which works again after host start", async () => {
    const home = new TestHome()
    await home.ok(
      "access",
      "profiles",
      "create",
      "editor",
      "--capability",
      "sessions:discover",
      "--project",
      ".",
      "--credential-store",
    )
    const client = new Client({ name: "test", version: "1" })
    const args = [builtCli, "mcp", "--profile", "editor"]
    await client.connect(new StdioClientTransport({ command: process.execPath, args, env: home.env, cwd: home.work }))
    onTestFinished(() => client.close())
    const list = async () =>
      JSON.parse((await client.callTool({ name: "read", arguments: { action: "list" } })).content[0].text)
    await home.crash()
    expect(await list()).toMatchObject({ sessions: [] })
    await home.ok("host", "stop")
    expect(await list()).toMatchObject({ error: { code: "host_stopped" } })
    await home.ok("host", "start")
    expect(await list()).toMatchObject({ sessions: [] })
  })

  test("is started again by a program only if it asks for that", async () => {
    const home = new TestHome()
    const drover = await (await import(join(builtCli, "../client.mjs"))).connect({ env: home.env })
    await home.ok("host", "stop")
    await expect(drover.list()).rejects.toMatchObject({ code: "host_stopped" })
    await drover.hostStart()
    expect(await drover.list()).toMatchObject({ sessions: [] })
  })
})

describe("a frozen host", () => {
  const freeze = async (home) => {
    const pid = await home.hostPid()
    process.kill(pid, "SIGSTOP")
    onTestFinished(() => void (isAlive(pid) && process.kill(pid, "SIGCONT")))
    return pid
  }

  test("fails the commands that have a time limit, and a wait without one goes on when it thaws", async () => {
    const home = new TestHome()
    const id = await home.launch(home.puppet(), script({ gate: "go" }))
    const pid = await freeze(home)
    const patient = home.json("wait", id)
    const results = await Promise.all([
      home.json("status"),
      home.json("wait", id, "--timeout", 1),
      home.json("sessions", "wait", id, "--condition", "idle", "--timeout-ms", 100),
    ])
    for (const { code, error } of results) expect([code, error.code]).toEqual([8, "host_unresponsive"])
    process.kill(pid, "SIGCONT")
    home.open("go")
    expect((await patient).json.state).toBe("completed")
  })

  test("is ended by host stop --force with its agents, and its watcher starts no other", async () => {
    const home = new TestHome()
    const { id, agent } = await sleeper(home)
    const watcher = home.start("watch", "--jsonl")
    await watcher.until(({ lines }) => lines.length > 0)
    const pid = await freeze(home)
    expect(await home.ok("host", "stop", "--force")).toMatchObject({ effect: "host-stopped", pid })
    expect([isAlive(pid), isAlive(agent), (await watcher.done).code]).toEqual([false, false, 8])
    expect(await home.ok("status")).toMatchObject({ state: "not-running" })
    expect(existsSync(join(home.path, "run/stopped"))).toBe(true)
    expect(["failed", "cancelled"]).toContain((await home.wait(id)).state)
  })
})

test("host stop --force ends what a crashed host left, and spares a process that has its pid since", async () => {
  const home = new TestHome()
  const { agent } = await sleeper(home)
  await home.crashWithKeepers()
  const stranger = spawn("sleep", ["300"])
  onTestFinished(() => void stranger.kill())
  const record = join(home.path, "host.pid")
  writeFileSync(record, JSON.stringify({ ...JSON.parse(readFileSync(record, "utf8")), pid: stranger.pid }))
  expect(await home.ok("host", "stop", "--force")).toMatchObject({ effect: "not-running" })
  expect([isAlive(agent), isAlive(stranger.pid)]).toEqual([false, true])
})

test("deleting run/ leaves one host, which is reached again", async () => {
  const home = new TestHome()
  const id = await home.launch(home.puppet(), script({ gate: "go" }, { say: "done" }))
  const pid = await home.hostPid()
  for (const command of [["host", "start"], ["status"]]) {
    rmSync(join(home.path, "run"), { recursive: true })
    expect(await home.ok(...command)).toMatchObject({ pid })
  }
  home.open("go")
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "done" })
  expect(hostsServed(home)).toBe(1)
})

test("a run outlives a crash that follows the deletion of run/", async () => {
  const home = new TestHome()
  const id = await home.launch(home.puppet(), script({ gate: "go" }, { say: "done" }))
  await home.event(id, "input.delivered")
  const pid = await home.hostPid()
  // Frozen, it cannot put the folder back.
  process.kill(pid, "SIGSTOP")
  rmSync(join(home.path, "run"), { recursive: true })
  process.kill(pid, "SIGKILL")
  await eventually(() => !isAlive(pid))
  home.open("go")
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "done" })
})

test("host stop starts no host for keepers that died with the last one", async () => {
  const home = new TestHome()
  await sleeper(home)
  await home.crashWithKeepers()
  expect(await home.ok("host", "stop")).toMatchObject({ effect: "not-running" })
  expect(hostsServed(home)).toBe(1)
})

test("host.log says when a start follows a crash, and only then", async () => {
  const home = new TestHome()
  await home.ok("host", "start")
  await home.ok("host", "stop")
  const { pid } = await home.ok("host", "start")
  expect(hostLog(home)).not.toContain("crash")
  await home.crash()
  await home.ok("host", "start")
  expect(hostLog(home)).toContain(`follows a crash: the host with pid ${pid} `)
})
