import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { expect, test } from "vitest"
import { Chance } from "../simulation/chance.ts"
import { script } from "../support/home.ts"
import { eventually } from "../support/processes.ts"
import { SessionHome } from "../support/session-home.ts"
import { hostLogOf, killAndAwaitHost, runningHost } from "./kept-home.ts"

// HOST_KILLS=200 makes it long. KILLS_SEED picks the scripts and the waits, though not how the machine interleaves them.
const KILLS = Number(process.env.HOST_KILLS ?? 6)
const SEED = Number(process.env.KILLS_SEED ?? 1)

const ENOUGH_FOR_EVERY_PHASE = 50
const SESSIONS = 3
const RUNS_IN_A_ROUND = 3
const KILLS_IN_A_ROUND = 3
const LONGEST_WAIT_MS = 400
const ANSWER_EVERY_MS = 150

/** A run's steps, each with the text that it adds to the reply, and the names of the commands among them. */
const planRun = (chance, name) => {
  const steps = []
  const commands = []
  let text = ""
  for (let at = 0; at < 6; at += 1) {
    const word = `${name}.${at}é;`
    const kind = chance.pick(["stream", "command", "request"])
    if (kind === "stream") {
      for (let burst = 0; burst < 4; burst += 1)
        steps.push({ chunks: word, times: 200 }, { spawn: "sleep 0.02; printf -- -" })
      text += `${word.repeat(200)}-`.repeat(4)
    } else if (kind === "command") {
      const call = { toolCallId: word, title: "sh" }
      steps.push(
        { update: { ...call, sessionUpdate: "tool_call", status: "in_progress" } },
        { spawn: `echo '${word}' >>ran; sleep 0.15; printf '${word}'` },
        { update: { ...call, sessionUpdate: "tool_call_update", status: "completed" } },
      )
      commands.push(word)
      text += word
    } else {
      steps.push({ permission: { title: word } })
      text += "allow;"
    }
  }
  return { prompt: script(...steps), text, commands }
}

/** Allows whatever is pending, again and again. It starts no host, so only the keepers do. */
const keepAnswering = async (home, sessionIds, isDone) => {
  while (!isDone()) {
    for (const sessionId of sessionIds) {
      const { outcome } = await home.api("requests-list", { sessionId }).catch(() => ({}))
      for (const { requestId } of outcome?.requests ?? []) {
        const response = { kind: "confirm", accepted: true }
        await home.api("requests-respond", { sessionId, requestId, response }).catch(() => undefined)
      }
    }
    await setTimeout(ANSWER_EVERY_MS)
  }
}

const playRound = async (home, chance, round, kills) => {
  const plansOf = new Map()
  const gate = `killed-${round}`
  for (let session = 0; session < SESSIONS; session += 1) {
    const plans = Array.from({ length: RUNS_IN_A_ROUND }, (_, run) => planRun(chance, `${round}.${session}.${run}`))
    // The last run lasts until the kills are over, so that a keeper always has a reason to start a host.
    plans.push({ prompt: script({ gate }, { say: "end" }), text: "end", commands: [] })
    const [first, ...queued] = plans.map(({ prompt }) => prompt)
    const id = await home.begin("puppet", first)
    await home.enqueue(id, ...queued)
    plansOf.set(id, plans)
  }
  await eventually(() =>
    plansOf
      .values()
      .next()
      .value.some(({ prompt }) => home.received.includes(prompt)),
  )

  let isDone = false
  const answering = keepAnswering(home, [...plansOf.keys()], () => isDone)
  try {
    for (let kill = 0; kill < kills; kill += 1) {
      await setTimeout(chance.below(LONGEST_WAIT_MS))
      await killAndAwaitHost(home)
    }
    home.open(gate)
    await eventually(async () => (await runningHost(home)).activeRuns.length === 0)
  } finally {
    isDone = true
    await answering
  }
  return plansOf
}

const expectExactRuns = async (home, id, plans) => {
  const events = await home.events(id)
  const ofType = (wanted) => events.filter(({ type }) => type === wanted)
  const textOf = (run) =>
    ofType("output.text")
      .filter(({ runId }) => runId === run.runId)
      .map(({ data }) => data.text)
      .join("")
  expect(ofType("run.completed").map(textOf)).toEqual(plans.map(({ text }) => text))
  const commands = plans.flatMap((plan) => plan.commands).length
  const requests = plans.flatMap(({ text }) => text.match(/allow;/g) ?? []).length
  const counts = ["tool.started", "tool.completed", "request.opened", "request.closed"].map(
    (type) => ofType(type).length,
  )
  // A permission has a tool call of its own, which the puppet never completes.
  expect(counts).toEqual([commands + requests, commands, requests, requests])
}

/** How many of the hosts' starts found a run in each phase, judged by what it stored last before the start and first after it. */
const phasesMet = (events) => {
  const met = { streaming: new Set(), command: new Set(), request: new Set() }
  const lastOf = new Map()
  let host
  for (const event of events) {
    if (event.type === "host.started") host = event
    if (event.runId === undefined) continue
    const last = lastOf.get(event.runId)
    lastOf.set(event.runId, { type: event.type, host })
    if (last === undefined || last.host === host) continue
    if (last.type === "request.opened") met.request.add(host)
    else if (last.type === "tool.started") met.command.add(host)
    else if (event.type === "output.text" && event.data.text.length > 100) met.streaming.add(host)
  }
  return Object.fromEntries(Object.entries(met).map(([phase, hosts]) => [phase, hosts.size]))
}

test(
  `through ${KILLS} kills of the host with seed ${SEED}, every run completes with exact text and each command runs once`,
  async () => {
    const home = await SessionHome.own({ config: { warmAgentSeconds: 1 } })
    home.puppet()
    const chance = new Chance(SEED)
    const planned = []
    for (let killed = 0; killed < KILLS; killed += KILLS_IN_A_ROUND) {
      const plansOf = await playRound(home, chance, killed, Math.min(KILLS_IN_A_ROUND, KILLS - killed))
      for (const [id, plans] of plansOf) await expectExactRuns(home, id, plans)
      planned.push(...[...plansOf.values()].flat())
    }
    const ran = join(home.work, "ran")
    const commands = existsSync(ran) ? readFileSync(ran, "utf8").trim().split("\n") : []
    expect(commands.sort()).toEqual(planned.flatMap((plan) => plan.commands).sort())
    expect(home.received.sort()).toEqual(planned.map(({ prompt }) => prompt).sort())
    expect(hostLogOf(home).match(/follows a crash/g)).toHaveLength(KILLS)
    if (KILLS < ENOUGH_FOR_EVERY_PHASE) return
    const met = phasesMet(await home.events())
    console.log(`${planned.length} runs and ${commands.length} commands. Kills by phase:`, met)
    expect(Object.values(met)).not.toContain(0)
  },
  60_000 + KILLS * 20_000,
)
