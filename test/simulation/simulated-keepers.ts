import assert from "node:assert/strict"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import { makeKeeper } from "../../src/host/keeper/keeper.ts"
import { runnerCatalog } from "../../src/host/keeper/runners/catalog.ts"
import { Runners } from "../../src/host/keeper/runners/runner.ts"
import { Runtimes } from "../../src/host/keeper/runtimes/runtime.ts"
import { SimulatedWire } from "./simulated-wire.ts"

const place = { stderr: () => "", mark: Effect.succeed(Effect.void) }

/** One life of the real keeper, without its process and its socket. */
class SimulatedKeeper {
  isGone = false
  /** The simulation killed it. */
  hasDied = false
  /** What it has been told of, as seen on its wires. */
  told = { runs: new Set(), inputs: new Set(), environments: new Set(), credential: undefined }
  /** How long the log was when a host saw that it had gone. */
  missedAt = undefined
  greetedHost = undefined
  wires = []
  isAlone = false

  constructor(world, sessionId, id) {
    Object.assign(this, { world, sessionId, id })
    const watcher = {
      onAttached: () => Object.assign(this, { isAlone: false }),
      onProgress: () => {},
      onDetached: () => Object.assign(this, { isAlone: true }),
    }
    const life = Effect.gen(this, function* () {
      this.real = yield* makeKeeper(id, watcher)
      yield* Effect.raceFirst(
        this.real.released,
        Effect.async((resume) => void Object.assign(this, { resume })),
      )
    })
    const shell = { ...runnerCatalog.shell, open: (launch) => world.agents.open(this, launch) }
    const foundations = Layer.mergeAll(
      world.machine,
      Layer.succeed(Runners, { ...runnerCatalog, shell }),
      Layer.succeed(Runtimes, { local: { open: () => Effect.succeed(place) } }),
    )
    this.fiber = Effect.runFork(Effect.provide(Effect.scoped(life), foundations))
    this.fiber.addObserver((exit) => {
      if (this.isGone) return
      world.guard(() => assert(exit._tag === "Success", `A keeper failed: ${exit.cause && Cause.pretty(exit.cause)}`))
      for (const { keeperEnd } of this.wires) keeperEnd.close()
      this.#end()
    })
  }

  #end() {
    this.isGone = true
    for (const wire of this.wires) wire.loseKeeper()
    this.world.guard(() => this.world.duties.noteLostEnvironments())
  }

  /** Its agent is left behind, for a host to reap. */
  die() {
    if (this.isGone) return
    this.hasDied = true
    this.#end()
    this.fiber.unsafeInterruptAsFork(this.fiber.id())
  }

  /** Called before and after its agent reads an input. */
  mayDie() {
    const { chance, hasFaults, deathRate } = this.world
    if (hasFaults && chance.happens(deathRate)) this.die()
  }

  #note(order) {
    const { told } = this
    if (order.type === "attach") told.credential ??= order.credential
    if (order.type === "run") told.runs.add(order.assignment.runId)
    if (order.type !== "hold") return
    told.runs.add(order.activeRunId)
    for (const [inputId, at] of order.more.inputs) {
      told.inputs.add(inputId)
      if (at !== null) told.environments.add(inputId)
    }
  }

  #accept(wire) {
    const listen = (onOrder, onClose) =>
      wire.keeperEnd.listen((order) => {
        this.#note(order)
        onOrder(order)
      }, onClose)
    this.real.accept({ ...wire.keeperEnd, listen })
  }

  carry() {
    if (this.resume === undefined && !this.isGone) return
    for (const wire of this.wires) {
      if (!this.isGone && wire.toKeeper.reader === undefined) this.#accept(wire)
      wire.carry()
    }
    this.wires = this.wires.filter((wire) => !wire.isOver)
    if (this.isAlone && !this.isGone && this.real.isSpent() && this.world.chance.happens(0.3)) this.resume(Effect.void)
  }

  /** The keeper as a host sees it. */
  connect(host, isFound) {
    const wire = new SimulatedWire(this.world)
    const { hostEnd } = wire
    this.wires.push(wire)
    const send = (order) => {
      host.mayCrash()
      if (!host.isDead) hostEnd.send(order)
      host.mayCrash()
    }
    const listen = (onAccount, onClose) =>
      hostEnd.listen(
        (account) => {
          if (host.isDead) return
          if (account.type === "greeting") this.greetedHost = host
          onAccount(account)
        },
        () => {
          if (host.isDead) return
          this.world.model.catchUp()
          this.missedAt = this.world.model.events.length
          onClose()
        },
      )
    const kill = Effect.sync(() =>
      this.world.guard(() => assert(host.isDead || this.isGone, "a host killed a keeper that was sound")),
    )
    const close = () => host.isDead || hostEnd.close()
    return { keeperId: this.id, sessionId: this.sessionId, isFound, wire: { send, listen, close }, kill }
  }
}

/** The keepers of a home, which outlive its hosts. */
export class SimulatedKeepers {
  all = []

  constructor(world) {
    this.world = world
  }

  get living() {
    return this.all.filter(({ isGone }) => !isGone)
  }

  start(host, sessionId) {
    host.mayCrash()
    if (host.isDead) throw new Error("A dead host starts nothing.")
    if (this.world.refusesWrite(false)) throw Object.assign(new Error("no space left on device"), { code: "ENOSPC" })
    const keeper = new SimulatedKeeper(this.world, sessionId, `${sessionId}-${this.all.length}`)
    this.all.push(keeper)
    return keeper.connect(host, false)
  }

  find(host) {
    return this.living.map((keeper) => keeper.connect(host, true))
  }

  carry() {
    for (const keeper of this.all) keeper.carry()
  }

  loseHost() {
    for (const { wires } of this.all) for (const wire of wires) wire.loseHost()
  }

  /** A host takes far longer to start than a keeper takes to read what the last one wrote. */
  readLastWords() {
    for (const { wires } of this.living) for (const { toKeeper } of wires) toKeeper.deliver(toKeeper.lines.length)
  }

  async dispose() {
    for (const keeper of this.living) keeper.die()
    // An agent that was slow to end is still waiting for the clock.
    this.world.clock.advance(60_000)
    for (const { fiber } of this.all) await Effect.runPromise(Fiber.await(fiber))
  }
}
