import { join } from "node:path"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { idsFrom } from "../../src/domain/ids.ts"
import { LogDatabase, openLog } from "../../src/eventlog/database.ts"
import { Search } from "../../src/host/features/search/search.ts"
import { runnerCatalog } from "../../src/host/keeper/runners/catalog.ts"
import { Runners } from "../../src/host/keeper/runners/runner.ts"
import { Runtimes } from "../../src/host/keeper/runtimes/runtime.ts"
import { services } from "../../src/host/layers.ts"
import { Home, homeAt } from "../../src/host/os/home.ts"
import { Ids } from "../../src/host/os/ids.ts"
import { allProjections } from "../../src/projections/catalog.ts"
import { Pace } from "../../src/projections/pace.ts"

/** Time that passes only when the simulation says so. */
export class SimulatedClock {
  nowMs = 1_700_000_000_000
  #sleepers = new Set()

  service = {
    [Clock.ClockTypeId]: Clock.ClockTypeId,
    unsafeCurrentTimeMillis: () => this.nowMs,
    unsafeCurrentTimeNanos: () => BigInt(this.nowMs) * 1_000_000n,
    currentTimeMillis: Effect.sync(() => this.nowMs),
    currentTimeNanos: Effect.sync(() => BigInt(this.nowMs) * 1_000_000n),
    sleep: (duration) =>
      Effect.async((resume) => {
        const sleeper = { dueMs: this.nowMs + Duration.toMillis(duration), resume }
        this.#sleepers.add(sleeper)
        return Effect.sync(() => this.#sleepers.delete(sleeper))
      }),
  }

  advance(ms) {
    this.nowMs += ms
    for (const sleeper of [...this.#sleepers].filter(({ dueMs }) => dueMs <= this.nowMs)) {
      this.#sleepers.delete(sleeper)
      sleeper.resume(Effect.void)
    }
  }
}

const diskFull = () => Object.assign(new Error("database or disk is full"), { code: "SQLITE_FULL" })

/** One life of the real host, without its socket, on a real log whose writes can fail. */
export class SimulatedHost {
  /** From the moment of a crash nothing is written, and nothing that the host does is heard. */
  isDead = false
  isServing = false
  #fibers = new Set()

  constructor(world) {
    this.world = world
    const db = openLog(join(world.folder, "log.db"))
    // A crash here ends a process and not the machine, so syncing would only cost time.
    db.pragma("synchronous = OFF")
    this.#injectFaults(db)
    const { agents, clock } = world
    const newId = idsFrom(() => Array.from({ length: 14 }, () => world.chance.below(32).toString(32)).join(""))
    // A projection's version changes now and then, as in an upgrade.
    const projections = allProjections.map((projection) =>
      Object.assign(projection, { version: world.projectionVersion }),
    )
    const foundations = Layer.mergeAll(
      Layer.succeed(Home, homeAt(world.folder)),
      Layer.scoped(
        LogDatabase,
        Effect.acquireRelease(Effect.succeed(db), () => Effect.sync(() => db.close())),
      ),
      Layer.succeed(Runners, {
        ...runnerCatalog,
        shell: { ...runnerCatalog.shell, open: (launch) => agents.open(this, launch) },
      }),
      Layer.succeed(Runtimes, { local: agents.runtime }),
      Layer.succeed(Ids, newId),
      Layer.succeed(Pace, { sliceMs: 0, eventsPerPage: 7, turnsBetween: 0 }),
      Layer.setClock(clock.service),
      Logger.remove(Logger.defaultLogger),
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
        if (this.isDead || (this.world.isDiskFull && this.world.chance.happens(sql === "COMMIT" ? 0.5 : 0.05)))
          throw diskFull()
        const result = run(...values)
        if (sql === "COMMIT") this.mayCrash()
        return result
      }
      return statement
    }
  }

  /** Called before and after each commit and each effect. */
  mayCrash() {
    if (this.world.chance.happens(this.world.crashRate)) this.isDead = true
  }

  async start() {
    const exit = await this.runtime.runPromiseExit(Effect.void)
    this.isServing = exit._tag === "Success"
    if (!this.isServing && !this.isDead && !this.world.isDiskFull)
      throw new Error(`The host did not start: ${exit.cause}`)
    this.isDead ||= !this.isServing
  }

  /** Runs an effect, and tells `heard` how it ended unless the host has died by then. */
  run(effect, heard) {
    const fiber = this.runtime.runFork(Effect.scoped(effect))
    this.#fibers.add(fiber)
    fiber.addObserver((exit) => {
      this.#fibers.delete(fiber)
      if (!this.isDead) this.world.guard(() => heard(exit))
    })
  }

  async dispose() {
    this.isDead = true
    await this.runtime.dispose()
    // Effect keeps every fiber that has not ended, and with it this whole world.
    for (const fiber of this.#fibers) fiber.unsafeInterruptAsFork(fiber.id())
  }
}
