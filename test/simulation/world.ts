import assert from "node:assert/strict"
import { existsSync, mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setImmediate as tick } from "node:timers/promises"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import { idsFrom } from "../../src/domain/ids.ts"
import { Home, homeAt } from "../../src/host/os/home.ts"
import { Ids } from "../../src/host/os/ids.ts"
import { Chance } from "./chance.ts"
import { Duties } from "./duties.ts"
import { Model } from "./model.ts"
import { SimulatedAgents } from "./simulated-agents.ts"
import { SimulatedClients, SimulatedWatcher } from "./simulated-clients.ts"
import { SimulatedClock } from "./simulated-clock.ts"
import { SimulatedHost } from "./simulated-host.ts"
import { SimulatedKeepers } from "./simulated-keepers.ts"

const STEP_COUNTS = [60, 120, 250]
const SETTLING_ROUNDS = 2000
const CATCHING_UP_ROUNDS = 60

/** A home with its host, keepers, agents, clients and watchers, which takes one step at a time as a seed dictates. */
class World {
  folder = realpathSync(mkdtempSync(join(existsSync("/dev/shm") ? "/dev/shm" : tmpdir(), "drover-simulation-")))
  clock = new SimulatedClock()
  agents = new SimulatedAgents(this)
  keepers = new SimulatedKeepers(this)
  duties = new Duties(this)
  clients = new SimulatedClients(this)
  watchers = [new SimulatedWatcher(this)]
  projectionVersion = 1
  hasFaults = true
  isDiskFull = false
  newId = idsFrom(() => Array.from({ length: 14 }, () => this.chance.below(32).toString(32)).join(""))
  /** What hosts and keepers share. */
  machine = Layer.mergeAll(
    Layer.succeed(Home, homeAt(this.folder)),
    Layer.succeed(Ids, this.newId),
    Layer.setClock(this.clock.service),
    Logger.remove(Logger.defaultLogger),
  )

  constructor(seed) {
    this.chance = new Chance(seed)
    this.crashRate = this.chance.pick([0, 0.002, 0.01])
    this.deathRate = this.chance.pick([0, 0, 0.02])
    this.fullDiskRefusalRate = this.chance.pick([0.5, 1])
    this.delayRate = this.chance.pick([0, 0.2, 0.7])
  }

  /** A check that fails inside the host's fibers would be taken for the host's own failure, so it is kept for the next step. */
  guard(check) {
    try {
      check()
    } catch (error) {
      this.failure ??= error
    }
  }

  /** A full disk may still have room for a write now and then. */
  refusesWrite(isCommit) {
    return this.isDiskFull && this.chance.happens(isCommit ? this.fullDiskRefusalRate : 0.05)
  }

  async tick() {
    await tick()
    this.keepers.carry()
    if (this.failure !== undefined) throw this.failure
  }

  /** What goes on whether or not there is a host, with its weights. */
  get happenings() {
    const { chance, agents, keepers } = this
    const { working } = agents
    const { living } = keepers
    return [
      [working.length && 10, () => agents.act(chance.pick(working))],
      [2, () => this.clock.advance(chance.pick([100, 300, 1000, 4000]))],
      [living.length && this.deathRate && 0.3, () => chance.pick(living).die()],
    ]
  }

  async passWithoutHost() {
    if (this.hasFaults && this.chance.happens(0.5)) this.chance.weighted(this.happenings)()
    await this.tick()
  }

  async buryHost() {
    const { host, chance, duties } = this
    await host.dispose()
    this.keepers.loseHost()
    this.model.catchUp()
    if (!host.hasHandedOver) duties.noteCrash()
    for (let left = chance.pick([1, 1, 4, 16]); left > 0; left -= 1) await this.passWithoutHost()
    this.keepers.readLastWords()
    duties.noteLostEnvironments()
    duties.checkHostIsWanted()
  }

  async reviveHost() {
    while (this.host === undefined || this.host.isDead) {
      if (this.host !== undefined) await this.buryHost()
      if (this.hasFaults && this.chance.happens(0.2)) this.projectionVersion += 1
      this.host = new SimulatedHost(this)
      this.model ??= new Model(this.folder)
      await this.host.start(() => this.passWithoutHost())
      if (!this.host.isServing) this.isDiskFull = false
      if (this.host.isDead) continue
      this.model.catchUp()
      for (const watcher of this.watchers) watcher.connect()
    }
  }

  async pass(ticks) {
    for (let count = 0; count < ticks; count += 1) await this.tick()
    if (this.failure !== undefined) throw this.failure
    this.model.catchUp()
    this.duties.checkLosses()
    this.duties.checkPauses()
    await this.reviveHost()
  }

  async withoutFaults(work) {
    const { hasFaults } = this
    this.hasFaults = false
    await work()
    this.hasFaults = hasFaults
  }

  /** Lets warm agents grow cold. It goes in stages, so that a sound keeper is never late by more than one of them. */
  async passMinutes() {
    for (let stage = 0; stage < 13; stage += 1) {
      await this.pass(3)
      this.clock.advance(10_000)
    }
  }

  /** Whatever was under way at a crash must arrive by itself, with no further command and no help from an agent. */
  async catchUp() {
    this.isDiskFull = false
    for (let round = 0; round < CATCHING_UP_ROUNDS; round += 1) {
      await this.pass(4)
      if (this.duties.owed.length === 0) return this.duties.checkCredentials()
      this.clock.advance(300)
    }
    assert.fail(this.duties.owed.join("; "))
  }

  cutPower() {
    this.host.isDead = true
    for (const keeper of this.keepers.living) keeper.die()
    // A container or a sandbox may outlast it.
    if (this.chance.happens(0.5)) this.agents.alive.clear()
  }

  addWatcher() {
    const watcher = new SimulatedWatcher(this, this.chance.pick([...this.model.sessions.keys()]))
    this.watchers.push(watcher)
    watcher.connect()
  }

  async step() {
    const { chance, clients, watchers } = this
    const { abandoned } = clients
    await chance.weighted([
      ...this.happenings,
      [10, () => clients.invent()],
      [abandoned.length && 3, () => clients.send(chance.pick(abandoned))],
      [clients.unsettled.size && 0.5, () => clients.send(chance.pick([...clients.unsettled]))],
      [clients.answered.length && 1, () => clients.send(chance.pick(clients.answered))],
      [2, () => clients.look()],
      [0.2, () => this.withoutFaults(() => this.passMinutes())],
      [0.7, () => this.withoutFaults(() => this.catchUp())],
      [0.2, () => clients.maintain(chance.pick(["projections-rebuild", "projections-verify"]))],
      [watchers.length < 3 ? 0.3 : 0, () => this.addWatcher()],
      [0.7, () => chance.pick(watchers).stall(chance.happens(0.5))],
      [0.3, () => chance.pick(watchers).connect()],
      [this.isDiskFull ? 2 : 0.2, () => Object.assign(this, { isDiskFull: !this.isDiskFull })],
      [this.crashRate && 0.3, () => Object.assign(this.host, { isDead: true })],
      [this.crashRate && this.deathRate && 0.15, () => this.cutPower()],
      [0.2, () => this.host.isDead || this.host.handOver()],
    ])()
    await this.pass(chance.pick([0, 0, 1, 1, 2, 3]))
  }

  /** With the faults gone, everything that was accepted must come to an end. */
  async settle() {
    this.hasFaults = false
    await this.catchUp()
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
      if (verification === "passed") return await this.checkRest()
      if (verification === undefined) {
        verification = "running"
        clients.maintain("projections-verify", () => {
          verification = "passed"
        })
      }
    }
    assert.fail("the world did not come to rest")
  }

  async checkRest() {
    await this.passMinutes()
    await this.pass(4)
    this.model.checkEnds(this.agents)
    assert.equal(this.agents.alive.size, 0, "an agent was left at rest")
    assert.equal(this.keepers.living.length, 0, "a keeper was left at rest")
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
    await world.host?.dispose()
    await world.keepers.dispose()
    world.model?.db.close()
    rmSync(world.folder, { recursive: true })
  }
}
