import { existsSync, readFileSync, rmSync } from "node:fs"
import { getPriority } from "node:os"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { script } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { SessionHome } from "../support/session-home.ts"
import { RepositoryHome } from "../workers/repository.ts"
import { hostLogOf, killAndAwaitHost, lastingRun, runningHost, untilFile, whileHostIsDead } from "./kept-home.ts"

const restart = (home) => home.ok("host", "restart")
const countOf = async (home, id, wanted) => (await home.events(id)).filter(({ type }) => type === wanted).length

describe.each([
  ["a kill", killAndAwaitHost],
  ["host restart", restart],
])("through %s", (_, replaceHost) => {
  test("the same agent goes on, and a follower prints its text once", async () => {
    const home = new SessionHome()
    const steps = [{ tell: "pid" }, { say: " é before " }, { gate: "go" }, { say: "after " }, { tell: "pid" }]
    const follower = home.start("run", home.puppet(), script(...steps))
    await follower.until(({ stdout }) => stdout.includes("before"))
    const { pid, activeRuns } = await runningHost(home)
    const next = await replaceHost(home)
    expect([next.pid === pid, next.activeRuns]).toEqual([false, activeRuns])
    home.open("go")
    const { state, final } = await home.wait(activeRuns[0].sessionId)
    expect([state, final]).toEqual(["completed", expect.stringMatching(/^(\d+) é before after \1$/)])
    expect(await follower.done).toMatchObject({ code: 0, stdout: `${final}\n` })
    expect(home.received).toHaveLength(1)
  })

  test("a permission and a question keep their ids, and their answers reach the agent", async () => {
    const home = await SessionHome.own()
    const asks = [{ permission: { title: "Deploy" } }, { form: { colour: { type: "string" } } }]
    const id = await home.launch(home.puppet(), script(...asks))
    for (const answer of ["allow", "teal"]) {
      const pending = (await home.wait(id)).pending_requests
      await replaceHost(home)
      expect((await home.wait(id)).pending_requests).toEqual(pending)
      await home.ok("answer", id, pending[0].id, answer)
    }
    expect((await home.wait(id)).state).toBe("completed")
    expect((await home.texts(id)).join("")).toMatch(/^allow;.*"colour":"teal"/)
    expect(await countOf(home, id, "request.opened")).toBe(2)
  })

  test("steers that were waiting, read or sent later each arrive once, in order", async () => {
    const home = await SessionHome.own()
    const id = await home.held('read a; read b; echo "$a,$b"; read c; echo "$c"')
    const steer = (text) => home.call("steer", { sessionId: id, message: { text } })
    await steer("one")
    await replaceHost(home)
    await steer("two")
    await home.release(id)
    await home.event(id, "output.text")
    await replaceHost(home)
    await steer("three")
    expect((await home.wait(id)).state).toBe("completed")
    expect(await home.texts(id)).toEqual(["one,two\n", "three\n"])
  })

  test("the queue goes on, each entry with the environment that it was sent with", async () => {
    const home = new SessionHome()
    home.define("free", { runner: "shell", authorization: "yolo" })
    const id = await home.launch("free", untilFile("go"))
    for (const word of ["first", "second"])
      await home.ok("send", id, `echo $WORD >>words; ${untilFile(word)}`, "--queue", { env: { WORD: word } })
    for (const gate of ["go", "first", "second"]) {
      await replaceHost(home)
      home.write(gate, "")
    }
    await home.idle(id)
    expect(readFileSync(join(home.work, "words"), "utf8")).toBe("first\nsecond\n")
    expect([await countOf(home, id, "run.completed"), await countOf(home, id, "queue.paused")]).toEqual([3, 0])
  })

  test("a merge that waits for its approval is asked for once, and is carried out", async () => {
    const home = new RepositoryHome()
    const root = await home.launch(home.puppet(), script({ leakOpening: true }, { tool: "end" }, { gate: "never" }))
    const opening = atob((await home.event(root, "output.text")).data.text)
    const [credential] = /drover\.[\w:-]+\.[\w-]{43}/.exec(opening)
    const worker = { sessionId: root, agent: "shell", message: { text: "echo new > b.txt" } }
    const environment = { inherited: home.env }
    const spawned = await home.call("spawn", {
      ...worker,
      workspace: "new-worktree",
      environment,
    })
    await home.ok("answer", spawned.sessionId, (await home.wait(spawned.sessionId)).pending_requests[0].id, "allow")
    await home.wait(spawned.sessionId)
    const asParent = { env: { DROVER_CREDENTIAL: credential } }
    const merging = home.start("merge", spawned.sessionId, asParent)
    const pending = (await home.wait(root)).pending_requests
    expect(pending).toMatchObject([{ details: { tool: "merge" } }])

    await replaceHost(home)
    expect((await home.wait(root)).pending_requests).toEqual(pending)
    await home.ok("answer", root, pending[0].id, "allow")
    expect([(await merging.done).code, home.read("b.txt")]).toEqual([0, "new\n"])
    expect(await countOf(home, root, "request.opened")).toBe(1)
  })

  test("runs go on after run/ was deleted", async () => {
    const home = new SessionHome()
    const { id, final } = await lastingRun(home)
    rmSync(join(home.path, "run"), { recursive: true })
    await eventually(() => runningHost(home))
    await replaceHost(home)
    home.write("go", "")
    expect(await home.wait(id)).toMatchObject({ state: "completed", final })
  })
})

test("runs go on after the host was killed and run/ was deleted as stale", async () => {
  const home = new SessionHome()
  const { id, final } = await lastingRun(home)
  await whileHostIsDead(home, () => rmSync(join(home.path, "run"), { recursive: true }))
  await eventually(() => runningHost(home))
  home.write("go", "")
  expect(await home.wait(id)).toMatchObject({ state: "completed", final })
})

test("what an agent says and asks while there is no host is stored by the next", async () => {
  const home = new SessionHome()
  const steps = [{ touch: "began" }, { gate: "go" }, { chunks: "é-", times: 20_000 }, { permission: { title: "t" } }]
  const id = await home.launch(home.puppet(), script(...steps), "--yolo")
  await eventually(() => existsSync(join(home.puppetFolder, "began")))
  await whileHostIsDead(home, () => home.open("go"))
  await eventually(() => runningHost(home))
  expect((await home.wait(id)).state).toBe("completed")
  expect((await home.texts(id)).join("")).toBe(`${"é-".repeat(20_000)}allow;`)
})

test("--max-time counts from the run's start, and not from the next host's", async () => {
  const home = new SessionHome()
  const { id, pids } = await lastingRun(home, "--max-time", "6s")
  const { timestamp } = await home.event(id, "run.started")
  await whileHostIsDead(home, () => eventually(() => Date.now() > timestamp + 6000))
  await eventually(() => runningHost(home))
  expect(await home.wait(id, "--timeout", "5")).toMatchObject({
    state: "failed",
    error: { code: "time_limit_reached" },
  })
  await eventually(() => !pids.some(isAlive))
})

test("a cancel that was stored just before the host died still ends the run", async () => {
  const home = new SessionHome()
  const { id, keeper, pids } = await lastingRun(home)
  process.kill(keeper.pid, "SIGSTOP")
  const interrupting = home.api("interrupt", { sessionId: id }).catch(() => undefined)
  await home.event(id, "run.stopping")
  await whileHostIsDead(home, () => interrupting)
  await eventually(() => runningHost(home))
  expect((await home.wait(id)).state).toBe("cancelled")
  await eventually(() => !pids.some(isAlive))
})

test("of several keepers one starts the next host, and host.log says so", async () => {
  const home = await SessionHome.own()
  for (let count = 0; count < 3; count += 1) await home.held()
  expect((await killAndAwaitHost(home)).activeRuns).toHaveLength(3)
  expect(hostLogOf(home).match(/starts another \(try 1 of/g)).toHaveLength(1)
  expect(hostLogOf(home).match(/is serving/g)).toHaveLength(2)
})

test("a warm agent serves the next run after a restart", async () => {
  const home = new SessionHome()
  const id = await home.launch(home.puppet(), script({ tell: "pid" }))
  const { final } = await home.wait(id)
  await restart(home)
  expect((await home.cli("resume", id, script({ tell: "pid" }))).stdout.trim()).toBe(final)
})

test("a service exits 75 at a restart, and its next host takes the runs up", async () => {
  const home = new SessionHome()
  const serve = async () => {
    const service = home.start("host", "start", "--foreground")
    await service.until(({ stderr }) => stderr.includes("is serving"))
    return service
  }
  const first = await serve()
  const { id, final } = await lastingRun(home)
  const restarting = home.json("host", "restart")
  expect((await first.done).code).toBe(75)
  const second = await serve()
  expect(second.stderr).toContain(`as pid ${(await restarting).outcome.pid}.`)
  home.write("go", "")
  expect(await home.wait(id)).toMatchObject({ state: "completed", final })
  await second.kill("SIGTERM")
})

test("a warm keeper does not hold a later sender's run to the first one's nice level", async () => {
  const home = new SessionHome()
  const first = await home.shell("nice -n 7 drover run shell nice --yolo --detach").done
  const id = first.stdout.trim()
  expect((await home.wait(id)).final).toBe(`${getPriority() + 7}\n`)
  expect((await home.cli("resume", id, "nice", "--yolo")).stdout).toBe(`${getPriority()}\n`)
})
