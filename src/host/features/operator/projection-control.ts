import * as Effect from "effect/Effect"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import type { Receipts } from "../../../eventlog/receipts.ts"
import { Writer } from "../../../eventlog/writer.ts"
import { allProjections } from "../../../projections/catalog.ts"
import { Projections } from "../../../projections/projections.ts"
import { SESSION_STATES, SessionStates } from "../../../projections/session-states.ts"
import { type Handler, type Lines, withProgress } from "../../core/handler.ts"
import { actOnceInSteps } from "../../core/idempotency.ts"
import type { Querying } from "../../core/snapshot.ts"
import { fromSnapshot } from "../../core/snapshot.ts"
import { Search } from "../search/search.ts"

/** The search index is a projection too, in a file and a process of its own. */
const statusOfAll = Effect.map(Effect.all([Projections, Search]), ([projections, search]) => () => [
  ...projections.status(),
  ...search.status(),
])

export const projectionsStatus: Handler<"projections-status", Querying | Search> = () =>
  Effect.flatMap(statusOfAll, (status) => fromSnapshot([], () => Effect.succeed({ projections: status() })))

const withBuildProgress = <Needs>(
  work: Effect.Effect<object, Refusal, Needs>,
): Effect.Effect<Lines<Needs>, never, Querying | Search> =>
  Effect.map(Effect.all([statusOfAll, EventLog]), ([status, log]) => {
    const positions = (): ReadonlyArray<number> => status().flatMap(({ builtThrough }) => builtThrough ?? [])
    return withProgress(() => ({ sequence: Math.min(log.head(), ...positions()), head: log.head() }), work)
  })

export const projectionsRebuild: Handler<"projections-rebuild", Querying | Receipts | Search | Writer> =
  Effect.fnUntraced(function* ({ names }, caller, key) {
    const projections = yield* Projections
    const states = yield* SessionStates
    const writer = yield* Writer
    const [search, status] = yield* Effect.all([Search, statusOfAll])
    const known = [...status().map(({ name }) => name), SESSION_STATES]
    const unknown = names?.find((name) => !known.includes(name))
    if (unknown !== undefined) {
      return yield* refusal(
        "projection_not_found",
        `There is no projection "${unknown}". There are: ${known.join(", ")}.`,
      )
    }
    const rebuilt = known.filter((name) => names?.includes(name) ?? true)
    const rebuilding = Effect.gen(function* () {
      if (rebuilt.includes(SESSION_STATES)) yield* writer.transact(() => states.forget())
      yield* projections.rebuild(allProjections.filter(({ name }) => rebuilt.includes(name)))
      if (rebuilt.includes("search")) yield* search.rebuild
      return { rebuilt, projections: status() }
    })
    const once = actOnceInSteps({ caller: caller.id, key }, ["projections-rebuild", names && rebuilt], () => rebuilding)
    return yield* withBuildProgress(Effect.map(once, ({ outcome, replayed }) => ({ ...outcome, replayed })))
  })

export const projectionsVerify: Handler<"projections-verify", Querying | Search> = () =>
  Effect.flatMap(Effect.all([Projections, Search]), ([projections, search]) =>
    withBuildProgress(
      Effect.zipWith(projections.verify, search.verify, (a, b) => {
        const differenceCount = a.differenceCount + b.differenceCount
        return { ok: differenceCount === 0, differenceCount, differences: [...a.differences, ...b.differences] }
      }),
    ),
  )
