import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Runtime from "effect/Runtime"
import type { Scope } from "effect/Scope"
import type { ProjectionStatus } from "../../../domain/operations/administration.ts"
import { messageOf, type Refusal, refusal } from "../../../domain/refusal.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import { Lineage } from "../../../eventlog/lineage.ts"
import type { Verification } from "../../../projections/projections.ts"
import { INDEX_VERSION, peekState } from "../../../projections/search/index-file.ts"
import { Config } from "../../os/config.ts"
import { Home } from "../../os/home.ts"
import type { Findings } from "./answer.ts"
import { ChildService } from "./child-service.ts"
import type { IndexerApi, SearchRequest } from "./indexer.ts"
import { type ModelSettings, modelSettings, searchFiles } from "./settings.ts"

/** The index is fed once the log has been quiet for a while, and now and then if it never is. */
const QUIET_MS = 5000
const LONGEST_UNFED_MS = 60_000

export interface SearchService {
  readonly find: (request: Omit<SearchRequest, "model" | "through">) => Effect.Effect<Findings, Refusal>
  /** Feeds the index after the log moves, until the scope closes. Without it, only a search does. */
  readonly followLog: Effect.Effect<void, never, Scope>
  readonly status: () => ReadonlyArray<ProjectionStatus>
  /** Builds a new index beside the live one and switches to it. It goes on if the caller is interrupted. */
  readonly rebuild: Effect.Effect<void, Refusal>
  /** Builds a new index aside and compares it with the live one, vectors apart. */
  readonly verify: Effect.Effect<Verification, Refusal>
  /** Returns once no file of the index holds anything of an erased session, and the space is returned. */
  readonly purge: Effect.Effect<void, Refusal>
}

const make = Effect.gen(function* () {
  const home = yield* Home
  const log = yield* EventLog
  const lineage = yield* Lineage
  const config = yield* Config
  const scope = yield* Effect.scope
  const runFork = Runtime.runFork(yield* Effect.runtime())
  const oneAtATime = (yield* Effect.makeSemaphore(1)).withPermits(1)
  const files = searchFiles(home)
  const indexer = new ChildService<IndexerApi>(() => join(__dirname, "drover-indexer.cjs"), files)
  let isClosed = false
  yield* Effect.addFinalizer(() => {
    isClosed = true
    return Effect.promise(() => indexer.stop())
  })

  const failure = (cause: unknown): Refusal =>
    isClosed
      ? refusal("host_closing", "The host is exiting.")
      : refusal("search_failed", `The search index in ${files.folder} failed: ${messageOf(cause)}. See: drover doctor`)
  const asking = <A>(call: (signal: AbortSignal) => Promise<A>): Effect.Effect<A, Refusal> =>
    Effect.tryPromise({ try: (signal) => (isClosed ? Promise.reject() : call(signal)), catch: failure })
  const model = (): ModelSettings | undefined => modelSettings(home, config.current())

  /** The indexer stays for as long as a call is open, so whatever may leave it work ends with this one. */
  const settle = (): void =>
    void runFork(
      asking(() => indexer.call("settle", model())).pipe(
        Effect.catchAll(({ message }) => (isClosed ? Effect.void : Effect.logWarning(message))),
      ),
    )

  let timer: NodeJS.Timeout | undefined
  let unfedSince = 0
  let isFollowing = false
  const feedSoon = (): void => {
    if (!isFollowing) return
    if (timer === undefined) {
      unfedSince = performance.now()
      timer = setTimeout(() => {
        timer = undefined
        if (isFollowing) settle()
      }, QUIET_MS).unref()
    } else if (performance.now() - unfedSince < LONGEST_UNFED_MS) timer.refresh()
  }
  log.onCommit(feedSoon)

  const sequenceIn = (file: string): number | undefined => {
    const state = Either.getOrUndefined(Either.try(() => peekState(file)))
    return state?.cursor && lineage.staleness(state.cursor) === undefined ? state.sequence : undefined
  }

  let jobs = 0
  const maintain = <A>(call: () => Promise<A>): Effect.Effect<A, Refusal> =>
    Effect.acquireUseRelease(
      Effect.sync(() => (jobs += 1)),
      () => oneAtATime(asking(call)),
      () => Effect.sync(() => (jobs -= 1)),
    ).pipe(Effect.interruptible, Effect.forkIn(scope), Effect.flatMap(Fiber.join))

  /** Needs no free space and no working indexer. The index is then built again from the log. */
  const discard = asking(async () => {
    await indexer.stop()
    rmSync(files.folder, { recursive: true, force: true })
  })

  return Search.of({
    find: Effect.fnUntraced(function* (request) {
      // A broken config.json must not be taken to allow a download that it may forbid.
      if (request.mode !== "lexical") yield* config.refresh
      const through = log.head()
      const findings = asking((signal) => indexer.call("search", { ...request, through, model: model() }, signal))
      return yield* Effect.ensuring(findings, Effect.sync(settle))
    }),
    followLog: Effect.acquireRelease(
      Effect.sync(() => {
        isFollowing = true
      }),
      () =>
        Effect.sync(() => {
          isFollowing = false
        }),
    ),
    status: () => {
      const sequence = sequenceIn(files.index) ?? 0
      const lag = log.head() - sequence
      if (lag > 0 && timer === undefined) feedSoon()
      const builtThrough = jobs > 0 ? (sequenceIn(files.aside) ?? 0) : undefined
      return [
        {
          name: "search",
          version: INDEX_VERSION,
          sequence,
          lag,
          state: jobs > 0 ? "rebuilding" : "ready",
          builtThrough,
        },
      ]
    },
    rebuild: maintain(() => indexer.call("rebuild", undefined)),
    verify: maintain(() => indexer.call("verify", undefined)),
    purge: asking(async () => (existsSync(files.folder) ? indexer.call("purge", undefined) : undefined)).pipe(
      Effect.orElse(() => discard),
    ),
  })
})

/** The host's end of search. The index and the model are in other processes, which start only when they are needed. */
export class Search extends Context.Tag("Search")<Search, SearchService>() {
  static readonly layer: Layer.Layer<Search, never, Home | EventLog | Lineage | Config> = Layer.scoped(Search, make)
}
