import { existsSync, readdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { processTable } from "../../src/host/os/process-table.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { SessionHome } from "../support/session-home.ts"
import { hostLogOf, killAndAwaitHost, lastingRun, runningHost, whileHostIsDead } from "./kept-home.ts"

/** With no keeper alive, nothing is left that could start a host. */
const expectNothingLeft = async (home, pids) => {
  expect(pids.filter(isAlive)).toEqual([])
  expect([home.keepers, await runningHost(home)]).toEqual([[], undefined])
}

const byForce = (home) => home.ok("host", "stop", "--force")

const bySignal = async (home) => {
  const { pid } = await runningHost(home)
  process.kill(pid, "SIGTERM")
  await eventually(() => !isAlive(pid))
}

test.each([
  ["host stop --force", byForce],
  ["SIGTERM", bySignal],
])("%s cancels the runs of keepers that are new or taken up, and leaves no process", async (_, stop) => {
  const home = new SessionHome()
  const found = await lastingRun(home)
  const { pid } = await killAndAwaitHost(home)
  const fresh = await lastingRun(home)
  await stop(home)
  await expectNothingLeft(home, [pid, ...found.pids, ...fresh.pids])
  for (const { id } of [found, fresh]) expect((await home.wait(id)).state).toBe("cancelled")
})

test("host stop waits for a run that it took up, and then leaves no process", async () => {
  const home = new SessionHome()
  const { id, pids, final } = await lastingRun(home)
  await killAndAwaitHost(home)
  const stopping = home.start("host", "stop")
  await stopping.until(({ stderr }) => stderr.includes("Waiting for 1 run"))
  home.write("go", "")
  expect((await stopping.done).code).toBe(0)
  await expectNothingLeft(home, pids)
  expect(await home.wait(id)).toMatchObject({ state: "completed", final })
})

test("host stop ends the warm agents of a host that has died", async () => {
  const home = new SessionHome()
  home.write("go", "")
  const { id, pids } = await lastingRun(home)
  await home.wait(id)
  await home.crash()
  await home.ok("host", "stop")
  await expectNothingLeft(home, pids)
})

test("host stop --force right after a kill leaves no process, whoever starts the next host", async () => {
  const home = new SessionHome()
  const { pids } = await lastingRun(home)
  await home.crash()
  await byForce(home)
  await expectNothingLeft(home, pids)
})

test("a host that a keeper had begun to start does not undo a stop", async () => {
  const home = new SessionHome()
  const { keeper, pids } = await lastingRun(home)
  const childrenOfKeeper = () => processTable.all().filter(({ parent }) => parent === keeper.pid)
  await home.crash()
  const late = await eventually(() => childrenOfKeeper().find(({ pid }) => !pids.includes(pid)))
  process.kill(late.pid, "SIGSTOP")
  await byForce(home)
  if (isAlive(late.pid)) process.kill(late.pid, "SIGCONT")
  await eventually(() => !isAlive(late.pid))
  await expectNothingLeft(home, pids)
})

test("a host that dies during a stop is not started again, and the next command finds its run whole", async () => {
  const home = new SessionHome()
  const { id, final, pids } = await lastingRun(home)
  await home.start("host", "stop").until(({ stderr }) => stderr.includes("Waiting for 1 run"))
  await home.crash()
  home.write("go", "")
  await eventually(() => !isAlive(pids[1]))
  expect(await home.wait(id)).toMatchObject({ state: "completed", final })
  expect(hostLogOf(home)).not.toContain("starts another")
})

test.each(["SIGKILL", "SIGTERM"])("%s to a keeper fails its run alone, and ends its processes", async (signal) => {
  const home = new SessionHome()
  const lost = await lastingRun(home)
  const spared = await lastingRun(home)
  await home.enqueue(lost.id, "echo queued")
  const { pid } = await runningHost(home)
  process.kill(lost.keeper.pid, signal)
  expect(await home.wait(lost.id)).toMatchObject({
    state: "failed",
    error: { code: "host_lost" },
    queue: { state: "paused", pending: 1 },
  })
  expect([lost.pids.filter(isAlive), spared.pids.filter(isAlive)]).toEqual([[], spared.pids])
  home.write("go", "")
  expect(await home.wait(spared.id)).toMatchObject({ state: "completed", final: spared.final })
  await home.release(lost.id)
  await home.call("queue-resume", { sessionId: lost.id })
  expect((await home.wait(lost.id)).final).toBe("queued\n")
  expect((await runningHost(home)).pid).toBe(pid)
})

test("a keeper that dies with the host fails its run alone", async () => {
  const home = new SessionHome()
  const lost = await lastingRun(home)
  const spared = await lastingRun(home)
  await whileHostIsDead(home, () => process.kill(lost.keeper.pid, "SIGKILL"))
  await eventually(() => runningHost(home))
  expect((await home.wait(lost.id)).error.code).toBe("host_lost")
  expect([lost.pids.filter(isAlive), spared.pids.filter(isAlive)]).toEqual([[], spared.pids])
  home.write("go", "")
  expect(await home.wait(spared.id)).toMatchObject({ state: "completed", final: spared.final })
})

test("a dead keeper's processes are ended also after run/ was deleted", async () => {
  const home = new SessionHome()
  const { id, keeper, pids } = await lastingRun(home)
  const notes = join(home.path, "run/processes")
  rmSync(join(home.path, "run"), { recursive: true })
  await eventually(() => existsSync(notes) && readdirSync(notes).length > 0)
  process.kill(keeper.pid, "SIGKILL")
  expect((await home.wait(id)).error.code).toBe("host_lost")
  expect(pids.filter(isAlive)).toEqual([])
})

test("a keeper whose host and home are gone ends its agent, and makes no new home", async () => {
  const home = new SessionHome()
  const { pids } = await lastingRun(home)
  await whileHostIsDead(home, () => rmSync(home.path, { recursive: true }))
  await eventually(() => !pids.some(isAlive))
  expect(existsSync(home.path)).toBe(false)
})
