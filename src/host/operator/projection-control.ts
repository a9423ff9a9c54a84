import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { OutcomeOf } from "../../domain/operations/index.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { EventLog } from "../../eventlog/event-log.ts"
import { Writer } from "../../eventlog/writer.ts"
import { allProjections } from "../../projections/catalog.ts"
import { Projections } from "../../projections/projections.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { type Handler, type Lines, lineOf } from "../api/handler.ts"
import { fromSnapshot } from "../queries/snapshot.ts"
import type { Services } from "../services.ts"

const PROGRESS_EVERY_MS = 250

export const projectionsStatus: Handler<"projections-status"> = () =>
  Effect.flatMap(Projections, ({ status }) => fromSnapshot([], () => Effect.succeed({ projections: status() })))

type Result = Extract<OutcomeOf<"projections-rebuild" | "projections-verify">, { readonly kind: "result" }>

/** Lines of progress for as long as the work takes, and then its result. */
const withProgress = (work: Effect.Effect<Result, Refusal>): Effect.Effect<Lines, never, Services> =>
  Effect.map(Effect.all([Projections, EventLog]), ([projections, log]) => {
    const progress = (): object => {
      const positions = projections.status().flatMap(({ builtThrough }) => builtThrough ?? [])
      return { kind: "progress", sequence: Math.min(log.head(), ...positions), head: log.head() }
    }
    const ticks = Stream.repeatEffect(Effect.map(Effect.sleep(PROGRESS_EVERY_MS), progress))
    return Stream.map(Stream.merge(ticks, Stream.fromEffect(work), { haltStrategy: "right" }), lineOf)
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
    return yield* withProgress(
      Effect.gen(function* () {
        if (names === undefined) yield* writer.transact(states.forget)
        yield* projections.rebuild(allProjections.filter(({ name }) => rebuilt.includes(name)))
        return { kind: "result", rebuilt, projections: projections.status() }
      }),
    )
  })

export const projectionsVerify: Handler<"projections-verify"> = () =>
  Effect.flatMap(Projections, ({ verify }) =>
    withProgress(Effect.map(verify, (verdict) => ({ kind: "result", ok: verdict.differenceCount === 0, ...verdict }))),
  )
