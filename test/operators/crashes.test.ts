import { execFileSync } from "node:child_process"
import { randomInt } from "node:crypto"
import { readFileSync } from "node:fs"
import { setTimeout as delay } from "node:timers/promises"
import { expect, test } from "vitest"
import { TestHome } from "../support/home.ts"
import { eventually } from "../support/processes.ts"

const ROUNDS = Number(process.env.CRASH_ROUNDS ?? 8)
const ROUND_TIMEOUT_MS = 20_000
const LONGEST_ROUND_MS = 250
const RETRY_MS = 25
const MESSAGES_PER_SESSION = 12

const countBy = (values) => values.reduce((counts, value) => counts.set(value, (counts.get(value) ?? 0) + 1), new Map())
const repeated = (values) => [...countBy(values)].filter(([, count]) => count > 1)

const living = (marker) =>
  execFileSync("ps", ["-A", "-o", "stat=,args="], { encoding: "utf8" })
    .split("\n")
    .filter((line) => line.includes(marker) && !line.startsWith("Z"))

/** Clients that send numbered commands, and note which of them were acknowledged. Each command writes its number when it runs. */
class Clients {
  acknowledged = new Map()
  isOver = false
  #count = 0

  constructor(home) {
    this.home = home
  }

  #next(rest = "") {
    const key = `command-${this.#count++}`
    return { key, text: `echo ${key} >> ran; echo ${key}${rest}` }
  }

  /** Repeats a request under its key until a host answers. Only the CLI starts hosts. */
  async untilAnswered(operation, input, key = "none") {
    while (true) {
      const reply = await this.home.api(operation, input, { "idempotency-key": key }).catch(() => undefined)
      if (reply !== undefined) return reply
      await delay(RETRY_MS)
    }
  }

  async send(operation, input, rest = "") {
    const { key, text } = this.#next(rest)
    const { outcome, error } = await this.untilAnswered(operation, { ...input, message: { text } }, key)
    expect(error).toBeUndefined()
    this.acknowledged.set(text, outcome.inputId)
    return outcome
  }

  launch(rest = "") {
    return this.send("launch", { directory: this.home.work, agent: "free" }, rest)
  }

  async throughApi() {
    while (!this.isOver) {
      const { sessionId } = await this.launch()
      for (let sent = 0; sent < MESSAGES_PER_SESSION && !this.isOver; sent += 1)
        await this.send("message", { sessionId })
      await this.untilAnswered("queue-resume", { sessionId }, `resume-${sessionId}`)
      await this.untilAnswered("wait", { sessionIds: [sessionId], condition: "idle" })
    }
  }

  async throughCli() {
    while (!this.isOver) {
      const { key, text } = this.#next()
      const receipt = await this.home.ok("run", "free", text, "--detach", "--idempotency-key", key)
      this.acknowledged.set(text, receipt.input_id)
    }
  }
}

test("SIGKILL of host and keepers under concurrent clients loses nothing, doubles nothing and orphans no agent", {
  timeout: (ROUNDS + 3) * ROUND_TIMEOUT_MS,
}, async () => {
  const home = new TestHome()
  home.define("free", { runner: "shell", authorization: "yolo" })
  const marker = `9999.${randomInt(1e9)}`
  const watchers = [[], ["--type", "run.started", "--type", "run.failed"]].map((filter) => ({
    filter,
    running: home.start("watch", "--from-start", "--jsonl", ...filter),
  }))
  await watchers[0].running.until(({ lines }) => lines.length > 0)

  const clients = new Clients(home)
  const killing = async () => {
    for (let round = 0; round < ROUNDS; round += 1) {
      await clients.launch(`; sleep ${marker} & sleep ${marker}`)
      // Later kills may also come while an agent is starting.
      if (round === 0) await eventually(() => living(marker).length > 0)
      const { pid } = (await clients.untilAnswered("host-status", {})).outcome
      await delay(randomInt(LONGEST_ROUND_MS))
      await home.crashWithKeepers(pid)
    }
    clients.isOver = true
  }
  await Promise.all([killing(), clients.throughApi(), clients.throughApi(), clients.throughCli()])
  await home.ok("host", "start")
  await eventually(async () => (await home.api("host-status")).outcome.activeRuns.length === 0)
  expect(living(marker)).toEqual([])

  const events = await home.events()
  const ofType = (...types) => events.filter(({ type }) => types.includes(type))
  expect(events.map(({ cursor }) => cursor.sequence)).toEqual(events.map((_, index) => index + 1))
  expect(ofType("host.started")).toHaveLength(ROUNDS + 1)
  expect(ofType("run.failed").length).toBeGreaterThanOrEqual(ROUNDS)
  expect([...new Set(ofType("run.failed").map(({ data }) => data.code))]).toEqual(["host_lost"])

  const accepted = ofType("input.accepted").map(({ data }) => [data.text, data.inputId])
  expect(accepted.sort()).toEqual([...clients.acknowledged].sort())
  const runIds = (...types) =>
    ofType(...types)
      .map(({ runId }) => runId)
      .sort()
  expect(repeated(runIds("run.started"))).toEqual([])
  expect(runIds("run.completed", "run.failed")).toEqual(runIds("run.started"))

  const ran = readFileSync(`${home.work}/ran`, "utf8").trim().split("\n")
  expect(repeated(ran)).toEqual([])
  const [completed, hasRun] = [new Set(runIds("run.completed")), new Set(ran)]
  const completedInputs = ofType("run.started").filter(({ runId }) => completed.has(runId))
  expect(completedInputs.filter(({ data }) => !hasRun.has(data.text.split(" ")[1]))).toEqual([])

  for (const { filter, running } of watchers) {
    await running.until(({ stdout }) => stdout.includes(`"sequence":${events.length}}`) && stdout.endsWith("\n"))
    expect(running.events).toEqual(events.filter(({ type }) => filter.length === 0 || filter.includes(type)))
  }
  expect(await home.ok("projections", "verify")).toMatchObject({ ok: true })
  if (process.env.CRASH_ROUNDS) console.log(`${ROUNDS} kills, ${accepted.length} commands, ${events.length} events`)
})
