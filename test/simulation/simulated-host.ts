import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { LogDatabase, openLog } from "../../src/eventlog/database.ts"
import { Writer } from "../../src/eventlog/writer.ts"
import { KeeperProcesses } from "../../src/host/features/runs/keeper-processes.ts"
import { Keepers } from "../../src/host/features/runs/keepers.ts"
import { Search } from "../../src/host/features/search/search.ts"
import { runnerCatalog } from "../../src/host/keeper/runners/catalog.ts"
import { Runners } from "../../src/host/keeper/runners/runner.ts"
import { Runtimes } from "../../src/host/keeper/runtimes/runtime.ts"
import { services } from "../../src/host/layers.ts"
import { allProjections } from "../../src/projections/catalog.ts"
import { Pace } from "../../src/projections/pace.ts"

const diskFull = () => Object.assign(new Error("database or disk is full"), { code: "SQLITE_FULL" })

/** One life of the real host, without its socket, on a real log whose writes can fail. */
export class SimulatedHost {
  /** From the moment of a crash nothing is written, and nothing that the host does is heard. */
  isDead = false
  isServing = false
  /** It is handing over to the next host, and its clients have been cut off. */
  isLeaving = false
  #fibers = new Set()

  constructor(world) {
    this.world = world
    /** How long the log was before this host. */
    this.foundEvents = world.model?.events.length ?? 0
    const db = openLog(join(world.folder, "log.db"))
    // A crash here ends a process and not the machine, so syncing would only cost time.
    db.pragma("synchronous = OFF")
    this.#injectFaults(db)
    const { agents, keepers, newId } = world
    // A projection's version changes now and then, as in an upgrade.
    const projections = allProjections.map((projection) =>
      Object.assign(projection, { version: world.projectionVersion }),
    )
    const foundations = Layer.mergeAll(
      world.machine,
      Layer.scoped(
        LogDatabase,
        Effect.acquireRelease(Effect.succeed(db), () => Effect.sync(() => db.close())),
      ),
      Layer.succeed(Runners, runnerCatalog),
      Layer.succeed(Runtimes, { local: { reap: (isDead) => Effect.sync(() => this.isDead || agents.reap(isDead)) } }),
      Layer.succeed(KeeperProcesses, {
        start: (sessionId) => keepers.start(this, sessionId),
        find: () => keepers.find(this),
      }),
      Layer.succeed(Pace, { sliceMs: 0, eventsPerPage: 7, turnsBetween: 0 }),
    )
    // The index lives in another process, which a seed cannot replay.
    const noIndex = Layer.succeed(Search, {
      status: () => [],
      verify: Effect.succeed({ differenceCount: 0, differences: [] }),
      purge: Effect.void,
    })
    this.runtime = ManagedRuntime.make(Layer.provideMerge(services(projections, newId("host"), noIndex), foundations))
  }

  #injectFaults(db) {
    const prepare = db.prepare.bind(db)
    db.prepare = (sql) => {
      const statement = prepare(sql)
      if (!/^(BEGIN|COMMIT|INSERT)/.test(sql)) return statement
      const run = statement.run.bind(statement)
      statement.run = (...values) => {
        if (sql === "COMMIT") this.mayCrash()
        if (this.isDead || this.world.refusesWrite(sql === "COMMIT")) throw diskFull()
        const result = run(...values)
        if (sql === "COMMIT") this.mayCrash()
        return result
      }
      return statement
    }
  }

  /** Called before and after each commit and each effect. */
  mayCrash() {
    if (this.world.hasFaults && this.world.chance.happens(this.world.crashRate)) this.isDead = true
  }

  /** A start waits for the keepers, so the world goes on `meanwhile`. */
  async start(meanwhile) {
    let exit
    this.runtime.runPromiseExit(Effect.void).then((ended) => {
      exit = ended
    })
    while (exit === undefined) await meanwhile()
    this.isServing = exit._tag === "Success"
    if (!this.isServing && !this.isDead && !this.world.isDiskFull)
      throw new Error(`The host did not start: ${exit.cause}`)
    this.isDead ||= !this.isServing
  }

  /** Ends as `host restart` ends it, unless it crashes on the way. */
  async handOver() {
    this.isLeaving = true
    const leave = Effect.gen(function* () {
      yield* (yield* Keepers).leaveAll
      yield* Effect.ignore((yield* Writer).transact(() => undefined))
    })
    await this.runtime.runPromise(leave)
    await this.runtime.dispose()
    this.hasHandedOver = !this.isDead
    this.isDead = true
  }

  /** Runs an effect, and tells `heard` how it ended unless the host has died by then. */
  run(effect, heard) {
    const fiber = this.runtime.runFork(Effect.scoped(effect))
    this.#fibers.add(fiber)
    fiber.addObserver((exit) => {
      this.#fibers.delete(fiber)
      if (!this.isDead && !this.isLeaving) this.world.guard(() => heard(exit))
    })
  }

  async dispose() {
    this.isDead = true
    await this.runtime.dispose()
    // Effect keeps every fiber that has not ended, and with it this whole world.
    for (const fiber of this.#fibers) fiber.unsafeInterruptAsFork(fiber.id())
  }
}
