import { execFileSync } from "node:child_process"
import { existsSync, readdirSync, readFileSync, renameSync, statSync } from "node:fs"
import { connect } from "node:net"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { setTimeout } from "node:timers/promises"
import { expect, test } from "vitest"
import { socketOf } from "../../src/host/keeper/registry.ts"
import { script } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { SessionHome } from "../support/session-home.ts"
import { hostLogOf, killAndAwaitHost, lastingRun, runningHost, untilFile, whileHostIsDead } from "./kept-home.ts"

/** Several of a keeper's looks for a host to start. Nothing announces that it has started none. */
const SEVERAL_LOOKS_MS = 1000

test("a connection without the owner's secret is told nothing, and disturbs nothing", async () => {
  const home = new SessionHome()
  const { id, keeper, final } = await lastingRun(home)
  const path = join(home.path, socketOf(keeper.keeperId))
  const orders = [{ type: "attach", hostInstanceId: "host_x", position: 0, credential: "x" }, { type: "exit" }]
  const introductions = [undefined, "", "x".repeat(43), null, {}].map((secret) => ({ type: "introduction", secret }))
  for (const first of [...introductions.map((line) => JSON.stringify(line)), "null", "{", ""]) {
    const socket = connect(path)
    socket.write(`${[first, ...orders.map((order) => JSON.stringify(order))].join("\n")}\n`)
    expect(await text(socket), first).toBe("")
  }
  expect(statSync(join(path, "..")).mode & 0o077).toBe(0)
  home.write("go", "")
  expect(await home.wait(id)).toMatchObject({ state: "completed", final })
})

test("no variable or credential that a keeper holds is in a file of the home, or on a command line", async () => {
  const home = new SessionHome()
  const steps = script({ env: "API_TOKEN" }, { leakOpening: true }, { tool: "end" }, { gate: "go" })
  const id = await home.launch(home.puppet(), steps, { env: { API_TOKEN: "secret-of-the-run" } })
  await home.ok("send", id, "more", "--queue", "--env", "API_TOKEN=secret-of-the-queue")
  await home.event(id, "tool.started")
  const opening = atob(/eyJ[\w+/=]+/.exec((await home.texts(id)).join(""))[0])
  const [credential] = /drover\.[\w:-]+\.[\w-]{43}/.exec(opening)
  const { pid } = await killAndAwaitHost(home)
  const files = readdirSync(home.path, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
  expect(files).toContain(join(home.path, "keepers", `${home.keepers[0].keeperId}.json`))
  const commandLines = [pid, home.keepers[0].pid].map((one) => `/proc/${one}/cmdline`)
  const hasSecret = (file) => ["secret-of-the", credential].some((secret) => readFileSync(file).includes(secret))
  expect([...files, ...commandLines].filter(hasSecret)).toEqual([])
})

test.each([
  ["has said nothing since", () => {}],
  ["has gone further", (home, id) => home.release(id).then(() => home.event(id, "output.text"))],
])("a restore ends a run that was active in the backup and %s", async (_, goOn) => {
  const home = await SessionHome.own()
  const id = await home.held(`echo ran | tee -a ran; ${untilFile("go")}`)
  await home.ok("host", "backup", "backup")
  await goOn(home, id)
  const ran = existsSync(join(home.work, "ran"))
  const [keeper] = home.keepers
  // A host that dies during a stop is the one that no keeper brings back.
  await home.start("host", "stop").until(({ stderr }) => stderr.includes("Waiting"))
  await home.crash()
  await home.ok("host", "restore", "backup")
  expect(await home.wait(id)).toMatchObject({ state: "failed", error: { code: "host_lost" }, pending_requests: [] })
  expect([isAlive(keeper.pid), existsSync(join(home.work, "ran"))]).toEqual([false, ran])
})

test("a backup that is refused ends no run", async () => {
  const home = new SessionHome()
  const { id, final } = await lastingRun(home)
  const restoring = () => home.json("host", "restore", home.write("damaged", "not a backup"))
  expect((await whileHostIsDead(home, restoring)).error.code).toBe("invalid_backup")
  home.write("go", "")
  expect(await home.wait(id)).toMatchObject({ state: "completed", final })
})

test("a new log in the same home ends the old one's keepers, and takes nothing from them", async () => {
  const home = new SessionHome()
  const { pids } = await lastingRun(home)
  await whileHostIsDead(home, () => execFileSync("sh", ["-c", "mv log.db* ../work"], { cwd: home.path }))
  await eventually(() => !pids.some(isAlive))
  expect((await home.events()).map(({ type }) => type)).toEqual(["host.started"])
})

test("a copy of the home leaves the original's keepers alone", async () => {
  const home = new SessionHome()
  const copy = new SessionHome()
  const { id, pids, final } = await lastingRun(home)
  await whileHostIsDead(home, () => execFileSync("cp", ["-a", home.path, copy.path]))
  expect((await copy.wait(id)).error.code).toBe("host_lost")
  await copy.ok("host", "stop", "--force")
  expect(pids.filter(isAlive)).toEqual(pids)
  home.write("go", "")
  expect(await home.wait(id)).toMatchObject({ state: "completed", final })
})

test("a keeper whose home has moved starts no host where it was", async () => {
  const home = new SessionHome()
  const moved = new SessionHome()
  const { id, pids } = await lastingRun(home)
  await whileHostIsDead(home, () => renameSync(home.path, moved.path))
  await setTimeout(SEVERAL_LOOKS_MS)
  expect([hostLogOf(moved).includes("starts another"), await runningHost(moved)]).toEqual([false, undefined])
  expect((await moved.wait(id)).error.code).toBe("host_lost")
  expect([pids.filter(isAlive), existsSync(home.path)]).toEqual([[], false])
})
