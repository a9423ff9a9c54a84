import * as Effect from "effect/Effect"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { EventLog } from "../../eventlog/event-log.ts"
import { Writer } from "../../eventlog/writer.ts"
import { allProjections } from "../../projections/catalog.ts"
import { Projections } from "../../projections/projections.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { type Handler, type Lines, withProgress } from "../api/handler.ts"
import { fromSnapshot } from "../queries/snapshot.ts"
import type { Services } from "../services.ts"

export const projectionsStatus: Handler<"projections-status"> = () =>
  Effect.flatMap(Projections, ({ status }) => fromSnapshot([], () => Effect.succeed({ projections: status() })))

const withBuildProgress = (work: Effect.Effect<object, Refusal, Services>): Effect.Effect<Lines, never, Services> =>
  Effect.flatMap(Effect.all([Projections, EventLog]), ([projections, log]) => {
    const positions = (): ReadonlyArray<number> =>
      projections.status().flatMap(({ builtThrough }) => builtThrough ?? [])
    return withProgress(() => ({ sequence: Math.min(log.head(), ...positions()), head: log.head() }), work)
  })

export const projectionsRebuild: Handler<"projections-rebuild"> = ({ names }) =>
  Effect.gen(function* () {
    const [projections, states, writer] = yield* Effect.all([Projections, SessionStates, Writer])
    const known = projections.status().map(({ name }) => name)
    const unknown = names?.find((name) => !known.includes(name))
    if (unknown !== undefined) {
      return yield* refusal(
        "projection_not_found",
        `There is no projection "${unknown}". There are: ${known.join(", ")}.`,
      )
    }
    const rebuilt = known.filter((name) => names?.includes(name) ?? true)
    return yield* withBuildProgress(
      Effect.gen(function* () {
        if (names === undefined) yield* writer.transact(() => states.forget())
        yield* projections.rebuild(allProjections.filter(({ name }) => rebuilt.includes(name)))
        return { rebuilt, projections: projections.status() }
      }),
    )
  })

export const projectionsVerify: Handler<"projections-verify"> = () =>
  Effect.flatMap(Projections, ({ verify }) =>
    withBuildProgress(Effect.map(verify, (verdict) => ({ ok: verdict.differenceCount === 0, ...verdict }))),
  )
