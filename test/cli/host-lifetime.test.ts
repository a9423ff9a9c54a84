import { chmodSync, existsSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { builtCli, TestHome } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"

test("20 first commands at once start one host", async () => {
  const home = new TestHome()
  await Promise.all(Array.from({ length: 20 }, () => home.ok("sessions", "create", ".", "--agent", "shell")))
  const types = (await home.events()).map(({ type }) => type)
  expect(types.filter((type) => type === "host.started")).toHaveLength(1)
  expect(types.filter((type) => type === "session.created")).toHaveLength(20)
})

test("a home path of 200 characters works", async () => {
  const home = new TestHome({ name: `${"long name ".repeat(10)}/${"é".repeat(100)}` })
  expect(home.path.length).toBeGreaterThan(200)
  home.write("task", "echo relative paths still work")
  expect(await home.cli("run", "shell", "--task-file", "task", "--yolo")).toMatchObject({
    code: 0,
    stdout: "relative paths still work\n",
  })
  await home.crash()
  expect((await home.json("ps")).lines).toHaveLength(1)
})

test("status and --no-start never start the host", async () => {
  const home = new TestHome()
  expect(await home.ok("status")).toMatchObject({ state: "not-running", activeRuns: [] })
  const refused = await home.json("ps", "--no-start")
  expect([refused.code, refused.error.code]).toEqual([8, "host_not_running"])
  expect((await home.json("host", "stop")).code).toBe(0)
  expect(existsSync(home.path)).toBe(false)
})

test("any leftover file is harmless", async () => {
  const home = new TestHome()
  const id = await home.launch("shell", "true", "--yolo")
  await home.wait(id)
  await home.ok("host", "stop")
  for (const name of ["host.sock", "host.lock", "owner.secret", "stopped", "staging"])
    writeFileSync(join(home.path, "run", name), "junk ".repeat(999))
  home.write(join(home.path, "run/processes/junk"), "{")
  expect((await home.json("ps")).lines).toMatchObject([{ session_id: id }])
})

test("the host exits when idle, but not while a run is active or a client is connected", async () => {
  const home = new TestHome({ config: { idleExitSeconds: 0.3 } })
  const watcher = home.start("watch", "--jsonl")
  await watcher.until(({ lines }) => lines.length > 0)
  const pid = await home.hostPid()
  const id = await home.launch("shell", "sleep 1", "--yolo")
  await watcher.kill()
  await eventually(() => !isAlive(pid))
  expect(await home.ok("wait", id)).toMatchObject({ state: "completed" })
})

test("the socket alone grants nothing, and the client checks its folder", async () => {
  const home = new TestHome()
  chmodSync(home.folder("home"), 0o755)
  await home.ok("host", "start")
  expect(
    [home.path, join(home.path, "run"), join(home.path, "run/owner.secret")].map((path) => statSync(path).mode & 0o777),
  ).toEqual([0o700, 0o700, 0o600])
  for (const authorization of ["", "Bearer wrong"]) {
    expect(await home.api("list", {}, { authorization })).toMatchObject({ error: { kind: "authentication" } })
  }

  chmodSync(join(home.path, "run"), 0o777)
  const refused = await home.json("ps")
  expect([refused.code, refused.error.code]).toEqual([3, "unsafe_socket"])
  chmodSync(join(home.path, "run"), 0o700)
})

test("a hosted agent cannot act as the owner by accident", async () => {
  const home = new TestHome()
  const { stdout } = await home.cli("run", "shell", `node ${builtCli} ps; echo exit $?`, "--yolo")
  expect(stdout).toMatch(/cannot act as the owner.*\nexit 4\n$/)
})

test("a foreground host refuses a second, and SIGTERM cancels its runs", async () => {
  const home = new TestHome()
  const host = home.start("host", "start", "--foreground")
  await host.until(({ stderr }) => stderr.includes("is serving"))
  expect(await home.cli("host", "start", "--foreground")).toMatchObject({
    code: 6,
    stderr: expect.stringContaining("Another host"),
  })
  const id = await home.launch("shell", "sleep 100", "--yolo")
  expect((await host.kill("SIGTERM")).code).toBe(0)
  expect(await home.wait(id)).toMatchObject({ state: "cancelled" })
})
