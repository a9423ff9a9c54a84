import assert from "node:assert/strict"
import { existsSync, mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setImmediate as tick } from "node:timers/promises"
import { Chance } from "./chance.ts"
import { Model } from "./model.ts"
import { SimulatedAgents } from "./simulated-agents.ts"
import { SimulatedClients, SimulatedWatcher } from "./simulated-clients.ts"
import { SimulatedClock, SimulatedHost } from "./simulated-host.ts"

const STEP_COUNTS = [60, 120, 250]
const SETTLING_ROUNDS = 2000

/** A home with its host, agents, clients and watchers, which takes one step at a time as a seed dictates. */
class World {
  folder = realpathSync(mkdtempSync(join(existsSync("/dev/shm") ? "/dev/shm" : tmpdir(), "drover-simulation-")))
  clock = new SimulatedClock()
  agents = new SimulatedAgents(this)
  clients = new SimulatedClients(this)
  watchers = [new SimulatedWatcher(this)]
  projectionVersion = 1
  hasFaults = true
  isDiskFull = false

  constructor(seed) {
    this.chance = new Chance(seed)
    this.crashRate = this.chance.pick([0, 0.003, 0.02])
  }

  /** A check that fails inside the host's fibers would be taken for the host's own failure, so it is kept for the next step. */
  guard(check) {
    try {
      check()
    } catch (error) {
      this.failure ??= error
    }
  }

  async reviveHost() {
    while (this.host === undefined || this.host.isDead) {
      await this.host?.dispose()
      if (this.hasFaults && this.chance.happens(0.2)) this.projectionVersion += 1
      this.host = new SimulatedHost(this)
      this.model ??= new Model(this.folder)
      await this.host.start()
      if (!this.host.isServing) this.isDiskFull = false
      if (this.host.isDead) continue
      this.model.catchUp()
      assert.equal(this.agents.alive.size, 0, "a new host served while the last one's agents lived")
      assert(![...this.model.sessions.values()].some(({ run }) => run), "a new host served with a cut run unsettled")
      for (const watcher of this.watchers) watcher.connect()
    }
  }

  async pass(ticks) {
    for (let count = 0; count < ticks; count += 1) await tick()
    if (this.failure !== undefined) throw this.failure
    this.model.catchUp()
    await this.reviveHost()
  }

  addWatcher() {
    const watcher = new SimulatedWatcher(this, this.chance.pick([...this.model.sessions.keys()]))
    this.watchers.push(watcher)
    watcher.connect()
  }

  async step() {
    const { chance, clients, agents, watchers } = this
    const [working, abandoned] = [agents.working, clients.abandoned]
    chance.weighted([
      [10, () => clients.invent()],
      [working.length && 10, () => agents.act(chance.pick(working))],
      [abandoned.length && 3, () => clients.send(chance.pick(abandoned))],
      [clients.unsettled.size && 0.5, () => clients.send(chance.pick([...clients.unsettled]))],
      [clients.answered.length && 1, () => clients.send(chance.pick(clients.answered))],
      [2, () => clients.look()],
      [2, () => this.clock.advance(chance.pick([100, 300, 1000, 4000, 130_000]))],
      [0.2, () => clients.maintain(chance.pick(["projections-rebuild", "projections-verify"]))],
      [watchers.length < 3 ? 0.3 : 0, () => this.addWatcher()],
      [0.7, () => chance.pick(watchers).stall(chance.happens(0.5))],
      [0.3, () => chance.pick(watchers).connect()],
      [this.isDiskFull ? 2 : 0.2, () => Object.assign(this, { isDiskFull: !this.isDiskFull })],
      [this.crashRate && 0.1, () => Object.assign(this.host, { isDead: true })],
    ])()
    await this.pass(chance.pick([0, 0, 1, 1, 2, 3]))
  }

  /** With the faults gone, everything that was accepted must come to an end. */
  async settle() {
    Object.assign(this, { hasFaults: false, isDiskFull: false, crashRate: 0 })
    const { clients, agents, model, watchers } = this
    let verification
    for (let round = 0; round < SETTLING_ROUNDS; round += 1) {
      this.clock.advance(300)
      await this.pass(4)
      for (const watcher of watchers) watcher.stall(false)
      for (const command of clients.abandoned) clients.send(command)
      for (const process of agents.working) agents.finish(process)
      if (clients.unsettled.size > 0) continue
      const busy = [...model.sessions.values()].filter(({ run, queue }) => run || queue.length > 0)
      for (const { id: sessionId, queue, isPaused, run } of busy) {
        const held = queue.filter((id) => model.inputs.get(id).isHeld)
        if (held.length > 0) clients.send({ name: "queue-adopt", input: { sessionId, followUpIds: held } })
        else if (isPaused && !run) clients.send({ name: "queue-resume", input: { sessionId } })
      }
      if (busy.length > 0 || watchers.some(({ seen, expected }) => seen.length < expected.length)) continue
      if (verification === "passed") return model.checkEnds(agents)
      if (verification === undefined) {
        verification = "running"
        clients.maintain("projections-verify", () => {
          verification = "passed"
        })
      }
    }
    assert.fail("the world did not come to rest")
  }
}

/** Runs one seed, and gives the events that it led to. A failure names the seed. */
export const simulate = async (seed, { afterStep = undefined, atRest = undefined } = {}) => {
  const world = new World(seed)
  try {
    await world.reviveHost()
    for (let left = world.chance.pick(STEP_COUNTS); left > 0; left -= 1) {
      await world.step()
      afterStep?.(world)
    }
    await world.settle()
    await atRest?.()
    return world.model.events
  } catch (cause) {
    throw new Error(`Seed ${seed}: ${cause.message}\nReplay it with: npm run simulate -- --first ${seed} --seeds 1`, {
      cause,
    })
  } finally {
    world.model?.db.close()
    await world.host?.dispose()
    rmSync(world.folder, { recursive: true })
  }
}
