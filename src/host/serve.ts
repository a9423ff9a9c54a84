import { existsSync, rmSync } from "node:fs"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Runtime from "effect/Runtime"
import type { Scope } from "effect/Scope"
import { VERSION } from "../domain/protocol.ts"
import type { Refusal } from "../domain/refusal.ts"
import { LogDatabase } from "../eventlog/database.ts"
import { EventLog } from "../eventlog/event-log.ts"
import { Reserve, reserveBeside } from "../eventlog/reserve.ts"
import { isDiskFull } from "../eventlog/storage-faults.ts"
import { Writer } from "../eventlog/writer.ts"
import { allProjections } from "../projections/catalog.ts"
import { Projections } from "../projections/projections.ts"
import type { Serving } from "./api/handlers.ts"
import { type Listener, listen } from "./api/server.ts"
import { giveWayToSuccessor } from "./api/versions.ts"
import { Changes } from "./core/changes.ts"
import type { ExitReason } from "./core/lifetime.ts"
import { isHandover, Lifetime } from "./core/lifetime.ts"
import { Outbox } from "./core/outbox.ts"
import { Pipeline } from "./core/pipeline.ts"
import { type Stopping, stopHost } from "./features/operator/host-control.ts"
import { KeeperProcesses } from "./features/runs/keeper-processes.ts"
import { Keepers } from "./features/runs/keepers.ts"
import { Search } from "./features/search/search.ts"
import { livingKeepers } from "./keeper/registry.ts"
import { runnerCatalog } from "./keeper/runners/catalog.ts"
import { Runners } from "./keeper/runners/runner.ts"
import { runtimeCatalog } from "./keeper/runtimes/catalog.ts"
import { Runtimes, reapAll } from "./keeper/runtimes/runtime.ts"
import { services } from "./layers.ts"
import { Config } from "./os/config.ts"
import { Home, type HomeService } from "./os/home.ts"
import { lockHome } from "./os/home-lock.ts"
import { forgetStop, recordHost } from "./os/host-record.ts"
import { Ids } from "./os/ids.ts"

const IDLE_CHECKS = 20
const STUCK_POLL_MS = 250
const REFILL_EVERY = "10 seconds"

/** How long the replies that are under way get to reach their clients. */
const FAREWELL_MS = 1000
const FAREWELL_POLL_MS = 2

const exitWhenIdle = Effect.fnUntraced(function* (
  listener: Listener,
): Effect.fn.Return<void, never, Config | Keepers | Lifetime | Outbox | Pipeline | Projections> {
  const keepers = yield* Keepers
  const config = yield* Config
  const pipeline = yield* Pipeline
  const projections = yield* Projections
  const lifetime = yield* Lifetime
  const outbox = yield* Outbox
  for (let idleChecks = 0; idleChecks < IDLE_CHECKS; ) {
    const intervalMs = (config.current().idleExitSeconds * 1000) / IDLE_CHECKS
    yield* Effect.sleep(intervalMs)
    const isBusy =
      pipeline.activeRuns().length > 0 ||
      keepers.hasJobs() ||
      projections.isBusy() ||
      lifetime.isHeld() ||
      outbox.isBlocked() ||
      listener.quietMs() < intervalMs
    idleChecks = isBusy ? 0 : idleChecks + 1
  }
  yield* lifetime.drain("idle")
})

const stopOnSignals: Effect.Effect<void, never, Stopping> = Effect.map(Effect.runtime<Stopping>(), (runtime) => {
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => Runtime.runFork(runtime)(stopHost(true)))
  process.on("SIGHUP", () => {})
})

const runsEnded: Effect.Effect<void, Refusal, Changes | EventLog | Pipeline> = Effect.gen(function* () {
  const pipeline = yield* Pipeline
  const changes = yield* Changes
  const log = yield* EventLog
  while (pipeline.activeRuns().length > 0) yield* changes.after(log.head())
})

/** Once the reserve is gone, not even a cancel can be recorded. The agents are ended all the same, and the next host settles their runs. */
const stuckAfterForce: Effect.Effect<void, never, Lifetime | Outbox> = Effect.gen(function* () {
  const lifetime = yield* Lifetime
  const outbox = yield* Outbox
  yield* lifetime.forced
  while (!outbox.isStuck()) yield* Effect.sleep(STUCK_POLL_MS)
})

const serveUntilDrained = Effect.fnUntraced(function* (
  onReady: () => void,
): Effect.fn.Return<ExitReason, Refusal, Serving | Keepers | Scope> {
  const home = yield* Home
  const lifetime = yield* Lifetime
  const changes = yield* Changes
  const keepers = yield* Keepers
  const writer = yield* Writer
  rmSync(home.file("successor"), { recursive: true, force: true })
  yield* lifetime.purpose === "settling" ? stopHost(true) : forgetStop(home)
  const listener = yield* listen
  yield* stopOnSignals
  const reserve = yield* Reserve
  // The first command must not take the room that this start was lent.
  reserve.refill()
  yield* Effect.forkScoped(Effect.forever(Effect.delay(Effect.sync(reserve.refill), REFILL_EVERY)))
  onReady()
  yield* Effect.logInfo(`Drover ${VERSION} is serving ${home.path} as pid ${process.pid}.`)
  yield* (yield* Search).followLog
  if (lifetime.purpose === "on-demand") yield* Effect.forkScoped(exitWhenIdle(listener))

  const reason = yield* lifetime.drained(
    Effect.raceFirst(Effect.zipRight(runsEnded, lifetime.released), stuckAfterForce),
  )
  yield* listener.close
  yield* isHandover(reason) ? keepers.leaveAll : keepers.dismissAll
  // What the agents said as they ended is committed before the watchers are let go.
  yield* Effect.ignore(writer.transact(() => undefined))
  yield* changes.close
  for (let waitedMs = 0; listener.repliesUnderWay() > 0 && waitedMs < FAREWELL_MS; waitedMs += FAREWELL_POLL_MS) {
    yield* Effect.sleep(FAREWELL_POLL_MS)
  }
  yield* Effect.logInfo(`The host is exiting: ${reason}.`)
  return reason
})

/** A host's whole life. What it does with it depends on its `Purpose`. */
export const serve = (home: HomeService, onReady: () => void, isRevival = false): Effect.Effect<ExitReason, Refusal> =>
  Effect.gen(function* () {
    // A keeper's host may be so slow to start that another has come and been stopped meanwhile, or the home has gone.
    if (isRevival && !existsSync(home.file("lock"))) return "moved"
    yield* lockHome(home)
    if (isRevival && existsSync(home.file("stopped"))) return "stopped"
    yield* giveWayToSuccessor(home)
    yield* recordHost(home)
    const reserve = reserveBeside(home.file("log"))
    const runtimes = runtimeCatalog(home)
    const foundations = Layer.mergeAll(
      Layer.provideMerge(KeeperProcesses.layer, Layer.succeed(Home, home)),
      LogDatabase.layer(home.file("log")),
      Layer.succeed(Runners, runnerCatalog),
      Layer.succeed(Runtimes, runtimes),
      Layer.succeed(Reserve, reserve),
    )
    const newId = yield* Ids
    let hasServed = false
    const live = Effect.suspend(() => {
      const serving = serveUntilDrained(() => {
        hasServed = true
        onReady()
      })
      const host = Layer.provideMerge(services(allProjections, newId("host")), foundations)
      return Effect.provide(Effect.scoped(serving), host)
    })
    // What a dead keeper left running may be what fills the disk, so it is ended before the reserve is let go.
    const liveOnReserve = Effect.suspend(() => {
      const living = livingKeepers(home)
      return reapAll(runtimes, (keeperId) => !living.some((note) => note.keeperId === keeperId))
    }).pipe(
      Effect.zipRight(Effect.sync(reserve.release)),
      Effect.zipRight(live),
      Effect.ensuring(Effect.sync(() => hasServed || reserve.refill())),
    )
    return yield* Effect.catchAllCause(live, (cause) =>
      !hasServed && isDiskFull(Cause.squash(cause)) ? liveOnReserve : Effect.failCause(cause),
    )
  }).pipe(Effect.scoped)
