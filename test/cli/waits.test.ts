import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { eventually } from "../support/processes.ts"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared()
const puppet = home.puppet()
const busy = () => home.begin("shell", "read line; exit $line", { authorization: "yolo" })
const finish = (sessionId, status = 0) => home.call("steer", { sessionId, message: { text: String(status) } })
const states = async (...args) => {
  const { code, lines } = await home.json("wait", ...args)
  return [code, ...lines.map(({ state }) => state)]
}

/** Starts a wait, and gives it the time of another whole command to reach the host. */
const waiting = async (...args) => {
  const running = home.start("wait", ...args, "--json")
  await home.json("wait", args[0], "--timeout", 0.2)
  return running
}

test("each state has its exit code, and --all gives a line each and the worst of them", async () => {
  const { sessionId: idle } = await home.call("create", { directory: home.work, agent: "shell" })
  const [completed, failed] = [await home.finished("shell", "true"), await home.finished("shell", "exit 3")]
  const [asking, cancelled, running] = [await home.held(), await home.held(), await busy()]
  await home.call("interrupt", { sessionId: cancelled })
  await home.idle(cancelled)
  expect(await states(idle)).toEqual([0, "idle"])
  expect(await states(completed)).toEqual([0, "completed"])
  expect(await states(failed)).toEqual([1, "failed"])
  expect(await states(asking)).toEqual([2, "needs_input"])
  expect(await states(cancelled)).toEqual([130, "cancelled"])
  expect(await states(running, "--timeout", 0.05)).toEqual([124, "timeout"])
  expect(await states(completed, "--timeout", 0)).toEqual([0, "completed"])
  expect(await states(completed, failed, idle, "--all")).toEqual([1, "completed", "failed", "idle"])
  expect(await states(running, completed, "--all", "--timeout", 0)).toEqual([124, "timeout", "completed"])
  expect((await home.call("status", { sessionId: running })).state).toBe("running")
})

test("a loop that feeds sequence back sees each run's end once, with its own usage, and then idle", async () => {
  const turn = (name, tokens, cost) =>
    script(
      { say: "Thinking." },
      { tool: "ls" },
      { say: name },
      { cost },
      { tokens: { inputTokens: tokens, outputTokens: 1, totalTokens: tokens + 1 } },
    )
  const id = await home.begin(puppet, script({ gate: "loop" }, ...JSON.parse(turn("one", 10, 0.5))))
  await home.enqueue(id, turn("two", 20, 0.75), turn("three", 40, 1.75))
  home.open("loop")
  await home.idle(id)

  const seen = [await home.wait(id, "--run")]
  while (seen.at(-1).state !== "idle") seen.push(await home.wait(id, "--after", seen.at(-1).sequence))
  expect(seen.slice(0, 3).map(({ state, final }) => [state, final])).toEqual([
    ["turn_completed", "one"],
    ["turn_completed", "two"],
    ["completed", "three"],
  ])
  expect(seen.map(({ usage }) => [usage.kind, usage.input_tokens, usage.cost_usd])).toEqual([
    ["delta", 10, 0.5],
    ["delta", 20, 0.25],
    ["delta", 40, 1],
    ["delta", 0, null],
  ])
  expect(await home.wait(id)).toEqual(seen[2])
  expect(await home.wait(seen[1].run_id)).toEqual(seen[1])
})

test("a pending request counts whatever the cursor, a closed one does not, and usage is split at the cursor", async () => {
  const id = await home.begin(puppet, script({ cost: 1 }, { permission: { title: "go on" } }, { cost: 3 }))
  const asked = await home.wait(id)
  expect(asked).toMatchObject({ state: "needs_input", usage: { cost_usd: 1 } })
  expect(await home.wait(id, "--after", asked.sequence)).toMatchObject({
    state: "needs_input",
    usage: { cost_usd: null },
  })
  await home.release(id)
  expect(await home.wait(id, "--after", asked.sequence)).toMatchObject({
    state: "completed",
    usage: { cost_usd: 2 },
    usage_total: { kind: "total", cost_usd: 3 },
  })
  expect((await home.wait(id, "--after", 0)).state).toBe("completed")
})

test("several ids give the earliest boundary, and idle only when all are idle", async () => {
  const [a, b] = [await busy(), await busy()]
  await finish(b, 1)
  const first = await home.wait(a, b)
  expect(first).toMatchObject({ session_id: b, state: "failed" })
  expect(await states(b, a, "--after", first.sequence, "--timeout", 0)).toEqual([124, "timeout"])
  await finish(a)
  const second = await home.wait(b, a, "--after", first.sequence)
  expect(second).toMatchObject({ session_id: a, state: "completed" })
  expect((await home.wait(a, b)).session_id).toBe(b)
  expect(await states(a, b, "--after", second.sequence)).toEqual([0, "idle"])
})

test("an interrupted wait prints where the run stands, exits 130 and leaves it alone", async () => {
  const id = await busy()
  // A signal that comes before the command is ready for it prints nothing, so that try is made again.
  const stopped = await eventually(async () => {
    const ended = await (await waiting(id)).kill("SIGINT")
    return ended.code !== "SIGINT" && ended
  })
  expect([stopped.code, stopped.json]).toMatchObject([130, { state: "running", interrupted: true }])
  await finish(id)
  expect((await home.boundary(id)).state).toBe("completed")
})

test("wait and attach restart a host that crashed with its keepers, and report the run as lost", async () => {
  const id = await home.begin("shell", "echo so far; read never", { authorization: "yolo" })
  await home.event(id, "output.text")
  const [wait, attach] = [await waiting(id), home.start("attach", id)]
  await attach.until(({ stdout }) => stdout !== "")
  await home.crashWithKeepers()
  expect(await wait.done).toMatchObject({
    code: 1,
    json: { state: "failed", final: "so far\n", error: { code: "host_lost" } },
  })
  expect(await attach.done).toMatchObject({ stdout: "so far\n", stderr: expect.stringContaining("host_lost") })
})

test("sessions wait has four conditions, and a timeout prints its response and exits 7", async () => {
  const [id, other] = [await home.held(), await busy()]
  await home.event(other, "input.delivered")
  await home.enqueue(id, "true")
  const until = (condition, ...flags) =>
    home.start("sessions", "wait", other, id, "--json", "--condition", condition, ...flags).done
  expect(await until("idle", "--timeout-ms", 20)).toMatchObject({
    code: 7,
    outcome: { timedOut: true, matchedSessionIds: [], states: [{ sessionId: other }, { sessionId: id }] },
  })
  expect((await until("needs-input")).outcome).toMatchObject({ timedOut: false, matchedSessionIds: [id] })
  expect((await until("queue-empty")).outcome.matchedSessionIds).toEqual([other])
  expect((await until("state-revision-after")).code).toBe(2)

  const { stateRevision } = await home.call("status", { sessionId: id })
  const [changed, idle] = [until("state-revision-after", "--after-state-revision", stateRevision), until("idle")]
  await home.release(id)
  expect((await changed).outcome.matchedSessionIds).toEqual([id])
  expect((await idle).outcome).toMatchObject({ matchedSessionIds: [id], states: [{}, { pendingFollowUpCount: 0 }] })
})

test("a cursor past the end of the log means now, so a loop cannot skip what comes next", async () => {
  const id = await home.finished("shell", "true")
  const { state, sequence } = await home.wait(id, "--after", 999_999)
  await home.call("start", { sessionId: id, message: { text: "echo next" }, authorization: "yolo" })
  expect([state, (await home.wait(id, "--after", sequence)).final]).toEqual(["idle", "next\n"])
})

test("status --at answers as of a past event", async () => {
  const id = await home.held()
  await home.enqueue(id, "true")
  const { cursor, ...then } = await home.ok("sessions", "status", id)
  expect(then).toMatchObject({ state: "needs_input", activeRunId: id, pendingFollowUpCount: 1 })
  await home.release(id)
  await home.idle(id)
  expect(await home.ok("sessions", "status", id, "--at", cursor.sequence)).toMatchObject(then)
  expect((await home.json("sessions", "status", id, "--at", 1)).code).toBe(2)
})
