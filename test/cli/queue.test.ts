import { expect, test } from "vitest"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared()
const queue = (verb, ...args) => home.ok("sessions", "queue", verb, ...args)

test("each queued input is a run of its own, in order, under the run id that it was given", async () => {
  const id = await home.held("echo 0")
  const first = await home.ok("sessions", "message", id, "--text", "echo 1")
  const second = await home.ok("sessions", "follow-up", id, "--stdin", { input: "echo 2" })
  const third = await home.ok("send", id, "echo 3", "--queue")
  const fourth = await home.ok("resume", id, "echo 4", "--detach")
  expect([first.effect, second.effect]).toEqual(["queued-follow-up", "queued-follow-up"])
  expect(second.queueRevision).toBeGreaterThan(first.queueRevision)

  const runIds = [first.runId, second.runId, third.run_id, fourth.run_id]
  const { items } = await queue("list", id)
  expect(items.map(({ runId }) => runId)).toEqual(runIds)
  expect(items[0]).toEqual({
    followUpId: first.followUpId,
    runId: first.runId,
    position: items[1].position - 1,
    createdAt: expect.any(Number),
  })

  await home.release(id)
  await home.idle(id)
  expect(await home.texts(id)).toEqual(["0\n", "1\n", "2\n", "3\n", "4\n"])
  expect((await home.call("turns", { sessionId: id })).turns.map(({ runId }) => runId)).toEqual(
    [id, ...runIds].reverse(),
  )
  expect(await home.ok("sessions", "follow-up", id, "--text", "true")).toMatchObject({ effect: "started-run" })
})

test("reorder, edit and withdraw change what runs, and a stale revision changes nothing", async () => {
  const id = await home.held()
  const entries = await home.enqueue(id, "echo a", "echo b", "echo c")
  const [a, b, c] = entries.map(({ followUpId }) => followUpId)
  const at = (revision) => ["--queue-revision", revision]
  const { queueRevision } = entries[2]

  for (const args of [
    ["pause", id],
    ["resume", id],
    ["reorder", id, c, b, a],
    ["edit", id, a, "--text", "x"],
  ]) {
    expect(await home.refusal("sessions", "queue", ...args, ...at(queueRevision - 1))).toEqual([
      6,
      "queue_revision_changed",
    ])
  }
  for (const order of [
    [a, b],
    [a, b, b],
    [a, b, "in_stranger"],
  ]) {
    expect(await home.refusal("sessions", "queue", "reorder", id, ...order, ...at(queueRevision))).toEqual([
      6,
      "queue_order_mismatch",
    ])
  }
  expect(await home.refusal("sessions", "queue", "withdraw", id, a, "in_stranger")).toEqual([5, "follow_up_not_found"])

  const reordered = await queue("reorder", id, c, a.slice(0, -2), b, ...at(queueRevision))
  expect(reordered).toMatchObject({ effect: "queue-updated", followUpIds: [c, a, b] })
  await queue("edit", id, a, "--text", "echo edited", ...at(reordered.queueRevision))
  expect((await queue("withdraw", id, b)).followUpIds).toEqual([c, a])
  expect((await queue("list", id, "--include-bodies")).items.map(({ text }) => text)).toEqual(["echo c", "echo edited"])
  expect(await home.json("wait", entries[1].runId)).toMatchObject({ code: 130, json: { state: "cancelled" } })

  await home.release(id)
  await home.idle(id)
  expect(await home.texts(id)).toEqual(["c\n", "edited\n"])
})

test.each([
  ["run_failed", (id) => home.release(id)],
  ["run_cancelled", (id) => home.ok("kill", id)],
  ["host_lost", () => home.crashWithKeepers()],
  ["host_stopped", () => home.ok("host", "stop", "--force")],
])("a queue pauses with %s and keeps its entries, and an empty one does not pause", async (reason, end) => {
  const [id, empty] = [await home.held("false"), await home.held("false")]
  const [, last] = await home.enqueue(id, "echo one", "echo two")
  await end(id)
  if (reason.startsWith("run_")) await end(empty)
  await home.ok("sessions", "wait", id, "--condition", "idle")
  expect(await home.ok("sessions", "status", id)).toMatchObject({
    queueState: "paused",
    queuePauseReason: reason,
    pendingFollowUpCount: 2,
  })
  expect((await home.idle(empty)).states).toMatchObject([{ queueState: "running" }])
  expect(await home.json("wait", last.runId)).toMatchObject({
    code: 2,
    json: { state: "needs_input", pending_requests: [], queue: { state: "paused", pending: 2, reason } },
  })

  await home.release(id)
  await queue("resume", id)
  await home.idle(id)
  expect(await home.texts(id)).toEqual(["one\n", "two\n"])
})

test("while a queue is paused and idle, a follow-up waits and every other message starts a run", async () => {
  const id = await home.finished("shell", "true")
  await home.release(id)
  await queue("pause", id)
  expect((await home.ok("sessions", "follow-up", id, "--text", "echo last")).effect).toBe("queued-follow-up")
  for (const args of [
    ["sessions", "message", id, "--text", "echo message"],
    ["sessions", "start", id, "--text", "echo start"],
    ["resume", id, "echo resume", "--detach"],
    ["send", id, "echo send"],
  ]) {
    await home.ok(...args)
    await home.idle(id)
  }
  expect(await home.queued(id)).toEqual(["echo last"])
  await queue("resume", id)
  await home.idle(id)
  expect((await home.texts(id)).join("")).toBe("message\nstart\nresume\nsend\nlast\n")
})

test("whatever shows a paused queue also shows the line that resumes it", async () => {
  const id = await home.held()
  await home.enqueue(id, "true")
  await home.call("interrupt", { sessionId: id })
  await home.idle(id)
  for (const args of [
    ["ps"],
    ["wait", id],
    ["attach", id],
    ["sessions", "status", id],
    ["sessions", "read", id],
    ["sessions", "queue", "list", id],
    ["send", id, "true", "--queue"],
  ]) {
    const { stdout, stderr } = await home.cli(...args)
    expect(stdout + stderr, args.join(" ")).toContain(`drover sessions queue resume ${id}`)
  }
})

test("resume follows its own queued run, and Ctrl-C withdraws it without touching the active one", async () => {
  const id = await home.begin(home.puppet(), JSON.stringify([{ gate: "queue" }, { say: "first" }]))
  const abandoned = home.start("resume", id, "never")
  await home.event(id, "input.queued")
  expect((await abandoned.kill("SIGINT")).code).toBe(130)
  expect(await home.queued(id)).toEqual([])

  const follower = home.start("resume", id, "second")
  await home.event(id, "input.queued", ({ data }) => data.text === "second")
  home.open("queue")
  expect(await follower.done).toMatchObject({ code: 0, stdout: "echo: second\n" })
  expect(await home.texts(id)).toEqual(["first", "echo: second"])
})
