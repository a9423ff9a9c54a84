import "./install.ts"
import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import { cleanUp, onCleanUp } from "../../bench/clean-up.ts"
import { Drover } from "../../bench/drover.ts"
import { Sandbox } from "../../bench/sandbox.ts"
import { interleave, timed } from "../../bench/timing.ts"
import { directClients } from "./direct-clients.ts"
import { setUpProgram } from "./programs.ts"

// What a warm turn costs through Drover's API, and with the program driven directly.

const REPLY = "The tide is out, and the heron has gone."

/** An agent goes on working briefly after a turn. This keeps that out of the other side's sample. */
const SETTLE_MS = 100

// It is imported only now, because install.ts may just have installed what it needs.
const { ScriptedModel } = await import("./scripted-model.ts")

const throughDrover = async (agent, model) => {
  const drover = await Drover.open()
  const environment = { inherited: setUpProgram(agent, drover.root, model.url) }
  const { sessionId } = await drover.api("create", { directory: drover.work, agent })
  return async (text) => {
    const { afterSequence } = await drover.api("start", { sessionId, message: { text }, environment })
    return (await drover.api("wait-boundary", { ids: [sessionId], after: afterSequence })).snapshots[0].final
  }
}

const directly = (agent, model) => {
  const sandbox = new Sandbox()
  Object.assign(sandbox.env, setUpProgram(agent, sandbox.root, model.url))
  return directClients[agent](sandbox)
}

const measure = async (agent, turns) => {
  const model = await ScriptedModel.start()
  onCleanUp(() => model.stop())
  const trials = [await directly(agent, model), await throughDrover(agent, model)].map((takeTurn) => async () => {
    const prompt = model.script({ say: REPLY })
    await setTimeout(SETTLE_MS)
    return timed(
      () => takeTurn(prompt),
      (reply) => assert.equal(reply, REPLY),
    )
  })
  const [direct, drover] = await interleave(turns, trials)
  // The two turns of a round have equally long histories.
  const added = drover.map((milliseconds, round) => milliseconds - direct[round])
  return { agent, direct, drover, added }
}

export const measureOverheads = async (turns) => {
  const results = []
  for (const agent of Object.keys(directClients)) results.push(await measure(agent, turns).finally(cleanUp))
  return results
}
