import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import type { Scope } from "effect/Scope"
import type { Event } from "../domain/events/index.ts"
import type { Difference, ProjectionStatus } from "../domain/operations/administration.ts"
import type { Refusal } from "../domain/refusal.ts"
import { LogDatabase } from "../eventlog/database.ts"
import { EventLog } from "../eventlog/event-log.ts"
import { Writer } from "../eventlog/writer.ts"
import { comparison } from "./compare.ts"
import { letOthersIn, Pace } from "./pace.ts"
import type { Projection } from "./projection.ts"
import { sessionStateAudit } from "./session-state-audit.ts"
import { abandonedTables, createTable, erodeTable, openCurrentTables, publishTable, type Table } from "./tables.ts"

const DIFFERENCES_KEPT = 100

export interface Verification {
  readonly differenceCount: number
  readonly differences: ReadonlyArray<Difference>
}

export interface ProjectionsService {
  /** Call it inside the transaction that appends the events. */
  readonly apply: (events: ReadonlyArray<Event>) => void
  /** Waits until these projections can be read. Only a first build, after a change of version, makes it wait. */
  readonly ready: (projections: ReadonlyArray<Projection>) => Effect.Effect<void, Refusal>
  readonly status: () => ReadonlyArray<ProjectionStatus>
  readonly isBusy: () => boolean
  /** Runs work while no table is being built or dropped. */
  readonly alone: <A>(work: Effect.Effect<A, Refusal>) => Effect.Effect<A, Refusal>
  /** Builds new tables beside the live ones and switches to them. It goes on if the caller is interrupted. */
  readonly rebuild: (projections: ReadonlyArray<Projection>) => Effect.Effect<void, Refusal>
  /** Builds new tables aside and compares them with the live ones, and the stored session states with the log. */
  readonly verify: Effect.Effect<Verification, Refusal>
}

interface State {
  readonly live: ReadonlyArray<Table>
  readonly building: ReadonlyArray<Table>
  /** How far `building` has come. Once it has caught up, it follows the log like the live tables. */
  readonly builtThrough: number | "caught-up"
}

type Needs = LogDatabase | Writer | EventLog

const make = Effect.fnUntraced(function* (
  catalog: ReadonlyArray<Projection>,
): Effect.fn.Return<ProjectionsService, Refusal, Needs | Scope> {
  const db = yield* LogDatabase
  const writer = yield* Writer
  const log = yield* EventLog
  const pace = yield* Pace
  const scope = yield* Effect.scope
  const { sliceMs, eventsPerPage } = pace
  const rest = Effect.provideService(letOthersIn, Pace, pace)
  const oneAtATime = (yield* Effect.makeSemaphore(1)).withPermits(1)
  const {
    get: state,
    set,
    reset,
  } = writer.cell<State>({ live: openCurrentTables(db, catalog), building: [], builtThrough: 0 })
  const change = (changes: Partial<State>): void => set({ ...state(), ...changes })
  let jobs = 0
  const liveTable = (projection: Projection): Table | undefined => state().live.find((t) => t.projection === projection)

  /** Repeats a step, which returns true when all is done, in transactions short enough to let commands between. */
  const inSlices = (step: () => boolean, between = rest, budgetMs = sliceMs): Effect.Effect<void, Refusal> =>
    writer
      .transact(() => {
        const deadline = performance.now() + budgetMs
        while (!step()) if (performance.now() >= deadline) return false
        return true
      })
      .pipe(Effect.zipLeft(between), Effect.repeat({ until: (done) => done }))

  const buildAside = (projections: ReadonlyArray<Projection>): Effect.Effect<void, Refusal> => {
    const isEssential = projections.every(({ essentialTypes }) => essentialTypes !== undefined)
    const readPage = log.scan({
      types: isEssential ? projections.flatMap(({ essentialTypes }) => essentialTypes ?? []) : undefined,
      withTextOf: projections.flatMap(({ withTextOf }) => withTextOf ?? []),
    })
    return inSlices(() => {
      if (state().building.length === 0) {
        change({ building: projections.map((projection) => createTable(db, projection)), builtThrough: 0 })
      }
      const events = readPage(Number(state().builtThrough), eventsPerPage)
      for (const table of state().building) table.apply(events)
      const last = events[eventsPerPage - 1]
      change({ builtThrough: last?.sequence ?? "caught-up" })
      return last === undefined
    })
  }

  const switchOver = writer.transact(() => {
    for (const table of state().building) publishTable(db, table)
    const kept = state().live.filter((old) => !state().building.some(({ projection }) => projection === old.projection))
    change({ live: [...kept, ...state().building], building: [], builtThrough: 0 })
  })

  // Each deleted row changes a page of its own in an index of ids. Left to gather, those would make one long checkpoint.
  const checkpoint = Effect.ignore(Effect.try(() => db.pragma("wal_checkpoint(PASSIVE)")))
  const erode = (name: string): Effect.Effect<void> =>
    Effect.ignoreLogged(inSlices(() => erodeTable(db, name), Effect.all([rest, checkpoint, rest]), sliceMs / 2))

  /** Runs in the service's own scope, so that a caller who leaves does not cut it short, nor one who stays wait for the sweep. */
  const maintain = Effect.fnUntraced(function* <A>(work: Effect.Effect<A, Refusal>): Effect.fn.Return<A, Refusal> {
    const result = yield* Deferred.make<A, Refusal>()
    const workAndSweep = Effect.gen(function* () {
      const exit = yield* Effect.exit(work)
      // After a failure the half-built tables are let go even if the disk is too full to commit anything.
      reset({ ...state(), building: [], builtThrough: 0 })
      yield* Deferred.done(result, exit)
      yield* Effect.forEach(abandonedTables(db), erode)
    })
    yield* Effect.acquireUseRelease(
      Effect.sync(() => (jobs += 1)),
      () => oneAtATime(workAndSweep),
      () =>
        Effect.zipRight(
          Effect.sync(() => (jobs -= 1)),
          Deferred.interrupt(result),
        ),
    ).pipe(Effect.interruptible, Effect.forkIn(scope))
    return yield* result
  })

  const build = (projections: ReadonlyArray<Projection>): Effect.Effect<void, Refusal> =>
    projections.length === 0 ? Effect.void : Effect.zipRight(buildAside(projections), switchOver)

  const verify = Effect.gen(function* () {
    const differences: Array<Difference> = []
    let differenceCount = 0
    const found = (difference: Difference): void => {
      differenceCount += 1
      if (differences.length < DIFFERENCES_KEPT) differences.push(difference)
    }
    yield* buildAside(catalog)
    for (const rebuilt of state().building) {
      const live = liveTable(rebuilt.projection)
      if (live !== undefined) yield* Effect.forEach(comparison(db, live, rebuilt, found), (step) => inSlices(step))
    }
    yield* inSlices(sessionStateAudit(db, found))
    return { differenceCount, differences }
  })

  const missing = (): ReadonlyArray<Projection> => catalog.filter((projection) => liveTable(projection) === undefined)
  yield* build(missing().filter(({ essentialTypes }) => essentialTypes !== undefined || log.head() < eventsPerPage))

  // Readers that wait hear of a failure at once, and the build is tried again for those who come later.
  let firstBuild = yield* Deferred.make<void, Refusal>()
  const attemptFirstBuild = Effect.gen(function* () {
    const result = yield* Effect.exit(build(missing()))
    const awaited = firstBuild
    firstBuild = yield* Deferred.make<void, Refusal>()
    yield* Deferred.done(awaited, result)
    yield* result
  })
  yield* maintain(attemptFirstBuild).pipe(
    Effect.retry(Schedule.spaced("1 second")),
    Effect.interruptible,
    Effect.forkIn(scope),
  )

  return Projections.of({
    apply: (events) => {
      for (const table of state().live) table.apply(events)
      if (state().builtThrough === "caught-up") for (const table of state().building) table.apply(events)
    },
    ready: (projections) =>
      Effect.suspend(() => (projections.every(liveTable) ? Effect.void : Deferred.await(firstBuild))),
    status: () =>
      catalog.map((projection) => {
        const { name, version } = projection
        const isBuilding = state().building.some((table) => table.projection === projection)
        const { builtThrough: reached } = state()
        const progress = reached === "caught-up" ? log.head() : reached
        const builtThrough = isBuilding ? progress : undefined
        const isLive = liveTable(projection) !== undefined
        const sequence = isLive ? log.head() : (builtThrough ?? 0)
        const condition = isLive ? (isBuilding ? "rebuilding" : "ready") : "building"
        return { name, version, sequence, lag: log.head() - sequence, state: condition, builtThrough }
      }),
    alone: maintain,
    isBusy: () => jobs > 0,
    rebuild: (projections) => maintain(build(projections)),
    verify: maintain(verify),
  })
})

/** Keeps every projection at the head of the log, inside the commit that moves it, and rebuilds them while serving. */
export class Projections extends Context.Tag("Projections")<Projections, ProjectionsService>() {
  static readonly layer = (catalog: ReadonlyArray<Projection>): Layer.Layer<Projections, Refusal, Needs> =>
    Layer.scoped(Projections, make(catalog))
}
