import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { itemsOf } from "../../src/domain/view/index.ts"
import { editions, withExamples } from "../client/examples.ts"
import { script } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { SessionHome } from "../support/session-home.ts"

const planOf = (home, jobs) =>
  home.write("plan.json", JSON.stringify({ name: "nightly", agent: "shell", allow: "echo .*", jobs }))

test.each(editions)("the %s supervisor does each step once, however often it is killed", async (edition) => {
  const home = withExamples(await SessionHome.own({ config: { maxActiveRuns: 2 } }), edition)
  const steps = (job) => [1, 2, 3].map((step) => `echo ${step} | tee -a ${job}`)
  const plan = planOf(home, { a: steps("a"), b: steps("b") })
  const watcher = home.start("watch", "--from-start", "--jsonl")
  for (const [type, count] of [
    ["input.accepted", 1],
    ["request.closed", 2],
    ["input.accepted", 4],
  ]) {
    const supervisor = home.example("supervisor", plan)
    await watcher.until(({ events }) => events.filter((event) => event.type === type).length >= count)
    expect((await supervisor.kill()).code).toBe("SIGKILL")
  }
  const { code, lines } = await home.example("supervisor", plan).done
  expect(code).toBe(0)
  for (const job of ["a", "b"]) {
    expect(readFileSync(join(home.work, job), "utf8")).toBe("1\n2\n3\n")
    expect(lines.filter((line) => line.job === job).map(({ final }) => final)).toEqual(["1\n", "2\n", "3\n"])
  }
  expect((await home.call("list")).sessions).toHaveLength(2)
})

test("the supervisor stops a job at a step that was declined or cut by a crash, and never sends it again", async () => {
  const home = await SessionHome.own()
  const plan = planOf(home, {
    cut: ["echo once | tee -a cut; read never", "echo next >> cut"],
    declined: ["touch declined"],
  })
  const first = home.example("supervisor", plan)
  await first.until(({ lines }) => lines.length > 0)
  await home.event((await home.call("list")).sessions.find(({ title }) => title === "cut").sessionId, "output.text")
  await home.crashWithKeepers()
  await first.done
  for (const { code, lines } of [first, await home.example("supervisor", plan).done]) {
    expect([code, Object.fromEntries(lines.map(({ job, error }) => [job, error]))]).toEqual([
      1,
      { cut: "host_lost", declined: "permission_denied" },
    ])
  }
  expect([readFileSync(join(home.work, "cut"), "utf8"), existsSync(join(home.work, "declined"))]).toEqual([
    "once\n",
    false,
  ])
})

const pick = (record, names) => Object.fromEntries(names.split(" ").map((name) => [name, record[name]]))

const shapeOf = (listing, items, queue) => ({
  listing: pick(listing, "sessionId title projectPath agent state archived createdAt updatedAt"),
  items: items.map((item) => pick(item, "nodeId runId createdOrder role kind timestampMs text")),
  queue: {
    ...pick(queue, "queueState queueRevision"),
    items: queue.items.map((item) => pick(item, "followUpId runId createdAt text returnedSteer heldReason")),
  },
})

/** What `list`, `items` and `queue list` say. */
const truthOf = async (home) => {
  const sessions = {}
  for (const flags of [[], ["--archived"]]) {
    for (const listing of (await home.ok("sessions", "list", "--all", ...flags)).sessions) {
      const { sessionId } = listing
      const queue = await home.call("queue-list", { sessionId, includeBodies: true })
      sessions[sessionId] = shapeOf(listing, (await home.call("items", { sessionId })).items, queue)
    }
  }
  return sessions
}

/** Today's mirror keeps views, and that of 0.1.0 had a shape of its own. */
const comparable = ({ listing, items, queue, session, status, transcript }) =>
  transcript === undefined
    ? { listing, items, queue }
    : shapeOf(session, itemsOf(transcript), { ...status, items: queue })

test.each(editions)("the %s mirror equals the queries, through kills, a crash and a stale cursor", async (edition) => {
  const home = withExamples(await SessionHome.own(), edition)
  const file = join(home.work, "copy.json")
  const read = () => (existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {})
  const expectEqualCopy = async (of) => {
    expect((await of.example("mirror", file, "--no-follow").done).code).toBe(0)
    const sessions = Object.entries(read().sessions).map(([id, session]) => [id, comparable(session)])
    expect(Object.fromEntries(sessions)).toEqual(await truthOf(of))
  }
  const reaches = async ({ cursor }) => eventually(() => read().cursor?.sequence >= cursor.sequence)

  let mirror = home.example("mirror", file)
  const talker = await home.begin(
    home.puppet(),
    script(
      { think: "hm" },
      { say: "é\u2028", times: 30_000 },
      { gate: "rest" },
      { say: "rest" },
      { tool: "ls", output: "a" },
      { cost: 1 },
    ),
  )
  await reaches(await home.event(talker, "output.text", ({ data }) => data.kind === "assistant_message"))
  await mirror.kill()
  home.open("rest")
  await home.idle(talker)

  mirror = home.example("mirror", file)
  const sessionId = await home.held()
  const [a, b, c, d] = (await home.enqueue(sessionId, "a", "b", "c", "d")).map(({ followUpId }) => followUpId)
  await home.call("queue-reorder", { sessionId, followUpIds: [d, c, b, a], queueRevision: 4 })
  await home.call("queue-edit", { sessionId, followUpId: b, message: { text: "edited" }, queueRevision: 5 })
  await home.call("queue-withdraw", { sessionId, followUpIds: [c] })
  await home.call("promote", { sessionId, followUpId: b, expectedRunId: sessionId })
  await home.call("steer", { sessionId, message: { text: "returned" } })
  await home.call("interrupt", { sessionId })
  await reaches(await home.idle(sessionId))
  await home.crashWithKeepers()
  await home.ok("sessions", "rename", talker, "Renamed")
  await home.call("archive", { sessionId: talker })
  await home.call("queue-resume", { sessionId })
  await home.boundary(sessionId)
  const steered = await home.begin("shell", "read line; echo $line; read never", { authorization: "yolo" })
  await home.call("steer", { sessionId: steered, message: { text: "steered" } })
  await reaches(await home.event(steered, "output.text"))
  await mirror.kill()
  await expectEqualCopy(home)

  const other = withExamples(await SessionHome.own(), edition)
  await other.finished("shell", "echo another home")
  await expectEqualCopy(other)
})

test("the demo passes its own checks, and leaves nothing behind", async () => {
  const home = withExamples(new SessionHome(), "current")
  home.env.TMPDIR = home.folder("tmp")
  const { code, stdout, stderr } = await home.example("demo").done
  expect([code, stderr]).toEqual([0, ""])
  expect(stdout).toMatch(/Permission[\s\S]*kill -9[\s\S]*still active[\s\S]*has completed[\s\S]*no gap/)
  expect(isAlive(/kill -9 (\d+)/.exec(stdout)[1])).toBe(false)
  expect(readdirSync(home.env.TMPDIR).filter((name) => name.startsWith("drover"))).toEqual([])
  expect(existsSync(home.path)).toBe(false)
})
