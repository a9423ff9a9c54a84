import { execFile } from "node:child_process"
import { join } from "node:path"
import { promisify } from "node:util"
import { beforeAll, expect, test } from "vitest"
import { repository } from "../support/build-programs.ts"
import { TestHome } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { finished } from "./log-file.ts"

const build = async (version, ...flags) => {
  const out = join(repository, "node_modules/.cache", `drover-${version}`)
  const args = ["--import", "tsx", "build.ts", "--out", out, "--version", version, ...flags]
  await promisify(execFile)(process.execPath, args, { cwd: repository })
  return { cli: join(out, "drover.cjs") }
}

let newer
let otherProtocol
beforeAll(async () => {
  ;[newer, otherProtocol] = await Promise.all([build("90.0.0"), build("91.0.0", "--protocol", "9000")])
})

test("a newer CLI replaces an idle host once, and that host's watchers carry on", async () => {
  const home = new TestHome()
  const id = await finished(home, "echo old")
  const watchers = Array.from({ length: 4 }, () => home.start("watch", "--from-start", "--jsonl"))
  await Promise.all(watchers.map((watcher) => watcher.until(({ events }) => events.length > 0)))
  const old = await home.ok("status", newer)
  expect(old.version).not.toBe("90.0.0")

  for (const drover of [newer, otherProtocol])
    expect(await home.cli("resume", id, "echo new", "--yolo", drover)).toMatchObject({ code: 0, stdout: "new\n" })
  const events = await home.events()
  const hosts = events.filter(({ type }) => type === "host.started").map(({ data }) => data.version)
  expect(hosts).toEqual([old.version, "90.0.0", "91.0.0"])
  for (const watcher of watchers) {
    await watcher.until((printed) => printed.events.length >= events.length)
    expect(watcher.events).toEqual(events)
  }

  const { code, error } = await home.json("sessions", "list")
  expect([code, error.message]).toEqual([8, expect.stringContaining("91.0.0")])
})

test("a newer client for programs leaves an older host in place", async () => {
  const home = new TestHome()
  await home.ok("host", "start")
  const clientOf = async ({ cli }) => (await import(join(cli, "../client.mjs"))).connect({ env: home.env })
  const { pid } = await home.ok("status")
  const drover = await clientOf(newer)
  await drover.list()
  expect(await drover.hostStatus()).toMatchObject({ pid, draining: false })
  await expect(clientOf(otherProtocol)).rejects.toMatchObject({ code: "version_mismatch" })
})

test("a newer CLI replaces a busy host, and its runs go on in the same processes", async () => {
  const home = new TestHome()
  const asking = await home.launch("shell", "echo allowed")
  const reading = await home.launch("shell", "echo $$; read line; echo $$ $line", "--yolo")
  const agent = Number((await home.event(reading, "output.text")).data.text)
  const [request] = (await home.wait(asking)).pending_requests

  expect((await home.ok("sessions", "list", otherProtocol)).sessions).toHaveLength(2)
  expect(await home.ok("status", otherProtocol)).toMatchObject({ version: "91.0.0", activeRuns: [{}, {}] })
  await home.ok("answer", asking, request.id, "allow", otherProtocol)
  await home.ok("send", reading, "on", "--steer", otherProtocol)
  expect(await home.wait(asking)).toMatchObject({ state: "completed", final: "allowed\n" })
  expect(await home.wait(reading)).toMatchObject({ state: "completed", final: `${agent} on\n` })
})

test("a newer CLI's restart leaves a service's host to its manager", async () => {
  const home = new TestHome()
  const old = home.start("host", "start", "--foreground")
  await old.until(({ stderr }) => stderr.includes("is serving"))
  const restarting = home.json("host", "restart", newer)
  expect((await old.done).code).toBe(75)
  const next = home.start("host", "start", "--foreground", newer)
  const { pid, version } = (await restarting).outcome
  await next.until(({ stderr }) => stderr.includes(`as pid ${pid}.`))
  expect(version).toBe("90.0.0")
  await next.kill("SIGTERM")
})

test("a host that is stopping is left alone, and its runs can be finished from any revision", async () => {
  const home = new TestHome()
  const [asking, sleeping] = [
    await home.launch("shell", "echo allowed"),
    await home.launch("shell", "sleep 100", "--yolo"),
  ]
  const pid = await home.hostPid()
  expect((await home.json("host", "stop", "--timeout-ms", 1)).code).toBe(7)
  expect((await home.ok("sessions", "list", newer)).sessions).toHaveLength(2)
  for (const command of [
    ["projections", "rebuild", newer],
    ["sessions", "list", otherProtocol],
    ["run", "shell", "true", otherProtocol],
  ]) {
    const { code, error } = await home.json(...command)
    expect(code).toBe(8)
    for (const part of [asking, sleeping, "drover host stop"]) expect(error.message).toContain(part)
  }

  const across = (...args) => home.json(...args, otherProtocol)
  const attached = home.start("attach", asking, "--final", otherProtocol)
  expect((await across("ps")).lines).toHaveLength(2)
  expect((await across("watch", "--from-start", "--no-follow")).code).toBe(0)
  expect((await across("host", "backup", "copy")).code).toBe(0)
  const [request] = (await across("wait", asking)).json.pending_requests
  expect((await across("answer", asking, request.id, "allow")).code).toBe(0)
  expect(await attached.done).toMatchObject({ code: 0, stdout: "allowed\n" })
  expect((await across("status")).outcome.pid).toBe(pid)
  expect((await across("kill", sleeping)).code).toBe(0)
  await eventually(() => !isAlive(pid))
  expect((await across("host", "start")).code).toBe(0)
  expect((await across("wait", sleeping)).json.state).toBe("cancelled")
  expect((await across("status")).outcome).toMatchObject({ version: "91.0.0", protocolRevision: 9000 })
})
