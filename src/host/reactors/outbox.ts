import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import type { Report } from "../../domain/decisions/reports.ts"
import type { Delta } from "../../domain/operations/views.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { Writer } from "../../eventlog/writer.ts"
import { Changes } from "../changes.ts"
import { Pipeline } from "../commands/pipeline.ts"

const RETRY_MS = 250

export interface OutboxService {
  /** Commits a report after those sent before it. While storage fails, it waits here and nothing is lost. */
  readonly send: (sessionId: string, report: Report) => void
  /** Publishes a delta once the reports before it are committed, so that a watcher sees things in order. */
  readonly sendDelta: (delta: Delta) => void
  /** Returns once everything sent so far is committed. */
  readonly flushed: (sessionId: string) => Effect.Effect<void>
  /** What holds a session's reports up, if a storage fault or a vacuum does. */
  readonly blockage: (sessionId: string) => Refusal | undefined
  readonly isBlocked: () => boolean
}

interface Tray {
  readonly reports: Array<Report>
  readonly deltas: Array<Delta>
  readonly emptied: Deferred.Deferred<void>
  blockage?: Refusal | undefined
}

const isStorageFault = (refusal: Refusal): boolean => refusal.is("storage_full") || refusal.is("storage_unwritable")

const beingRewritten = refusal("storage_unwritable", "The agent said more than could wait while clean rewrote the log.")

const make = Effect.gen(function* () {
  const [writer, pipeline, changes, fiberId] = yield* Effect.all([Writer, Pipeline, Changes, Effect.fiberId])
  const fork = yield* FiberSet.makeRuntime()
  const trays = new Map<string, Tray>()

  const blockageOf = (tray: Tray | undefined): Refusal | undefined =>
    tray?.blockage ?? (writer.isHeld() ? beingRewritten : undefined)

  const commit = (sessionId: string, tray: Tray, reports: ReadonlyArray<Report>): Effect.Effect<void> =>
    pipeline.report(sessionId, reports).pipe(
      Effect.tapError((refusal) => {
        const isNew = tray.blockage === undefined
        tray.blockage = refusal
        return isNew ? Effect.logWarning(`${sessionId} cannot record its run: ${refusal.code}`) : Effect.void
      }),
      Effect.retry({ while: isStorageFault, schedule: Schedule.spaced(RETRY_MS) }),
      // One report that cannot be stored must not take the end of the run down with it.
      Effect.catchAll(() =>
        reports.length > 1 ? Effect.forEach(reports, (report) => commit(sessionId, tray, [report])) : Effect.void,
      ),
      Effect.andThen(() => {
        tray.blockage = undefined
      }),
    )

  const empty = Effect.fnUntraced(function* (sessionId: string, tray: Tray): Effect.fn.Return<void> {
    // What an agent says in one breath goes into one commit.
    yield* Effect.yieldNow()
    while (tray.reports.length > 0) {
      const reports = tray.reports.splice(0)
      let deltas = tray.deltas.splice(0)
      yield* commit(sessionId, tray, reports)
      if (tray.reports.length === 0) deltas = deltas.concat(tray.deltas.splice(0))
      deltas.forEach(changes.publishDelta)
    }
    trays.delete(sessionId)
    yield* Deferred.succeed(tray.emptied, undefined)
  })

  return Outbox.of({
    send: (sessionId, report) => {
      const waiting = trays.get(sessionId)
      if (waiting !== undefined) return void waiting.reports.push(report)
      const tray: Tray = { reports: [report], deltas: [], emptied: Deferred.unsafeMake(fiberId) }
      trays.set(sessionId, tray)
      fork(empty(sessionId, tray))
    },
    sendDelta: (delta) => {
      const tray = trays.get(delta.sessionId)
      if (tray === undefined) changes.publishDelta(delta)
      else if (blockageOf(tray) === undefined) tray.deltas.push(delta)
    },
    flushed: (sessionId) => Effect.suspend(() => trays.get(sessionId)?.emptied ?? Effect.void),
    isBlocked: () => [...trays.values()].some(({ blockage }) => blockage !== undefined),
    blockage: (sessionId) => blockageOf(trays.get(sessionId)),
  })
})

/** Carries what agents did into the log, in order. */
export class Outbox extends Context.Tag("Outbox")<Outbox, OutboxService>() {
  static readonly layer: Layer.Layer<Outbox, never, Writer | Pipeline | Changes> = Layer.scoped(Outbox, make)
}
