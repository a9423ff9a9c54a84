import { createHash } from "node:crypto"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared()
const sha256 = (text) => createHash("sha256").update(text).digest("hex")
const steer = (id, text, ...flags) => ["sessions", "steer", id, "--expected-run", id, "--text", text, ...flags]
const reading = (command) => home.begin("shell", command, { authorization: "yolo" })

test("a steer enters the active run once, and its receipt identifies its item", async () => {
  const id = await reading('read a; read b; echo "$a,$b"')
  const first = await home.json(...steer(id, "é 'one'", "--idempotency-key", "once"))
  const { receipt } = first.outcome
  expect(first.outcome).toMatchObject({
    effect: "steered-run",
    runId: id,
    receipt: { delivery: "queued", durableTextSha256: sha256("é 'one'") },
  })
  const again = await home.json(...steer(id, "é 'one'", "--idempotency-key", "once"))
  expect(again.response).toMatchObject({ replayed: true, outcome: first.outcome })
  expect(await home.ok("send", id, "two", "--steer")).toMatchObject({ run_id: id })

  expect(await home.boundary(id)).toMatchObject({ state: "completed", final: "é 'one',two\n" })
  const { items } = await home.call("items", { sessionId: id })
  const item = items.find(({ text }) => sha256(text) === receipt.durableTextSha256)
  expect(item).toMatchObject({ kind: "user_message", runId: id })
  expect(item.createdOrder).toBeGreaterThanOrEqual(receipt.minimumCreatedOrder)
})

test("a promoted follow-up leaves the queue, and its run id follows the run that took it", async () => {
  const id = await reading('read line; echo "got $line"')
  const [{ followUpId, runId }] = await home.enqueue(id, "promoted")
  const waiting = home.start("wait", runId, "--json")
  expect(await home.ok("sessions", "promote", id, followUpId, "--expected-run", id)).toMatchObject({
    effect: "promoted-follow-up",
    receipt: { delivery: "queued", durableTextSha256: sha256("promoted") },
  })
  expect((await waiting.done).json).toMatchObject({
    run_id: id,
    state: "completed",
    final: "got promoted\n",
    queue: { pending: 0 },
  })
})

test("a stale caller, an idle session and a runner that cannot steer are refused, and nothing is stored", async () => {
  const [id, idle] = [await home.held(), await home.finished("shell", "true")]
  const deaf = await home.begin(home.puppet(), script({ permission: { title: "stay" } }))
  await home.boundary(deaf)
  const [[entry], [deafEntry]] = [await home.enqueue(id, "a"), await home.enqueue(deaf, "a")]
  const before = (await home.call("list")).cursor
  for (const args of [
    ["steer", id, "--text", "x"],
    ["replace", id, "--text", "x"],
    ["promote", id, entry.followUpId],
    ["interrupt", id],
  ]) {
    expect(await home.refusal("sessions", ...args, "--expected-run", entry.runId)).toEqual([6, "run_changed"])
  }
  expect(await home.refusal(...steer(idle, "x"))).toEqual([6, "run_changed"])
  expect(await home.refusal("send", idle, "x", "--steer")).toEqual([6, "turn_idle"])
  expect(await home.refusal("send", deaf, "x", "--steer")).toEqual([6, "steering_unsupported"])
  expect(await home.refusal("sessions", "promote", deaf, deafEntry.followUpId, "--expected-run", deaf)).toEqual([
    6,
    "steering_unsupported",
  ])
  expect((await home.json("sessions", "steer", id, "--text", "x")).code).toBe(2)
  expect((await home.call("list")).cursor).toEqual(before)
})

test("unread steers return to the front of the queue in order, and a promoted one keeps its ids", async () => {
  const id = await home.held()
  const [stays, promoted] = await home.enqueue(id, "echo stays", "echo promoted")
  await home.ok(...steer(id, "echo direct", "--idempotency-key", "direct"))
  await home.ok("sessions", "promote", id, promoted.followUpId, "--expected-run", id)
  expect((await home.ok("sessions", "interrupt", id, "--expected-run", id)).effect).toBe("interruption-requested")
  await home.idle(id)

  const { items, queueState } = await home.ok("sessions", "queue", "list", id, "--include-bodies")
  expect(queueState).toBe("paused")
  expect(items).toMatchObject([
    { text: "echo direct", returnedSteer: { runId: id, idempotencyKey: "direct" } },
    { followUpId: promoted.followUpId, runId: promoted.runId },
    { followUpId: stays.followUpId },
  ])
  expect(items[1]).not.toHaveProperty("returnedSteer")
  expect((await home.boundary(promoted.runId)).state).toBe("needs_input")

  await home.release(id)
  await home.call("queue-resume", { sessionId: id })
  await home.idle(id)
  expect(await home.texts(id)).toEqual(["direct\n", "promoted\n", "stays\n"])
  expect(await home.boundary(promoted.runId)).toMatchObject({ run_id: promoted.runId, final: "promoted\n" })
})

test("replace cancels the run, goes ahead of the queue and does not pause it", async () => {
  const id = await reading("read never")
  await home.release(id)
  await home.enqueue(id, "echo queued")
  const replaced = await home.ok("sessions", "replace", id, "--expected-run", id, "--text", "echo instead")
  expect(replaced).toMatchObject({ effect: "replaced-run", interruptedRunId: id })
  expect(await home.wait(replaced.runId)).toMatchObject({ state: "turn_completed", final: "instead\n" })
  expect((await home.wait(id, "--run")).state).toBe("cancelled")
  await home.idle(id)
  expect(await home.texts(id)).toEqual(["instead\n", "queued\n"])
  expect((await home.events(id)).map(({ type }) => type)).not.toContain("queue.paused")
})

test("after a crash, a steer that may have been read is never sent again, and a replacement is kept", async () => {
  const id = await home.held("cat")
  const command = steer(id, "echo maybe", "--idempotency-key", "maybe")
  const { inputId } = await home.ok(...command)
  const slow = await home.begin(
    home.puppet({ name: "slow", quirks: ["--stubborn"] }),
    script({ say: "up" }, { tool: "x" }, { gate: "never" }),
  )
  await home.event(slow, "tool.completed")
  await home.call("replace", { sessionId: slow, expectedRunId: slow, message: { text: "instead" } })
  await home.crashWithKeepers()

  expect((await home.json(...command)).response.replayed).toBe(true)
  const history = (await home.events(id)).filter(({ data }) => data.inputId === inputId)
  expect(history.at(-1).type).toBe("input.unconfirmed")
  expect(await home.queued(id)).toEqual([])
  expect(await home.queued(slow)).toEqual(["instead"])
})

const endings = {
  completion: (sessionId) => home.api("steer", { sessionId, message: { text: "end" } }),
  cancel: (sessionId) => home.api("interrupt", { sessionId }),
  crash: (_, pid) => home.crashWithKeepers(pid),
}

test.each(Object.keys(endings))("inputs raced against a %s each end in one visible way, in order", async (ending) => {
  const pid = await home.hostPid()
  // Every input appends its own number to a file, whether it is read as a steer or run as a command.
  const id = await reading('echo up; while read -r line && [ "$line" != end ]; do eval "$line"; done')
  await home.release(id)
  await home.event(id, "output.text")
  const acknowledged = []
  for (let number = 0; number < 16; number++) {
    const operation = number % 2 === 0 ? "steer" : "follow-up"
    const sending = home
      .api(operation, {
        sessionId: id,
        expectedRunId: operation === "steer" ? id : undefined,
        message: { text: `echo ${number} >> ${ending}` },
      })
      .catch(() => ({}))
    if (number === 8) await endings[ending](id, pid)
    const { outcome } = await sending
    if (outcome) acknowledged.push(outcome.inputId)
  }
  await home.ok("sessions", "wait", id, "--condition", "idle")
  await home.call("queue-resume", { sessionId: id })
  await home.idle(id)

  const events = await home.events(id)
  const isEnd = ({ type }) => /^input\.(delivered|withdrawn|rejected|unconfirmed)$/.test(type)
  const accepted = events.filter(({ type }) => type === "input.accepted").map(({ data }) => data.inputId)
  expect(acknowledged.length).toBeGreaterThanOrEqual(8)
  expect(accepted).toEqual(expect.arrayContaining(acknowledged))
  expect(
    events
      .filter(isEnd)
      .map(({ data }) => data.inputId)
      .sort(),
  ).toEqual(accepted.sort())
  const ran = readFileSync(join(home.work, ending), "utf8").trim().split("\n").map(Number)
  for (const parity of [0, 1]) {
    const numbers = ran.filter((number) => number % 2 === parity)
    expect(numbers).toEqual([...new Set(numbers)].sort((a, b) => a - b))
  }
  expect(ran).toEqual(expect.arrayContaining([1, 3, 5, 7]))
})
