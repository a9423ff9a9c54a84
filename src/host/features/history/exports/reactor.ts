import type { Writable } from "node:stream"
import { finished } from "node:stream/promises"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import type { Scope } from "effect/Scope"
import type { SessionId } from "../../../../domain/ids.ts"
import type { Manifest } from "../../../../domain/operations/portability.ts"
import type { Refusal } from "../../../../domain/refusal.ts"
import type { RunningExport } from "../../../../domain/session.ts"
import { LogDatabase } from "../../../../eventlog/database.ts"
import { EventLog } from "../../../../eventlog/event-log.ts"
import type { Reader } from "../../../../eventlog/reader.ts"
import type { Projections } from "../../../../projections/projections.ts"
import { SessionStates } from "../../../../projections/session-states.ts"
import { sessionsWithUnsettled } from "../../../../projections/unsettled.ts"
import type { Write } from "../../../core/handler.ts"
import { Lifetime } from "../../../core/lifetime.ts"
import { Outbox } from "../../../core/outbox.ts"
import type { Querying } from "../../../core/snapshot.ts"
import type { Home } from "../../../os/home.ts"
import { readManifest, writeExportText } from "./contents.ts"
import { writeAtomically } from "./destination.ts"

const EXPORTS_AT_ONCE = 2

const writeText = (
  manifest: Manifest,
  format: "markdown" | "jsonl",
  sink: Writable,
): Effect.Effect<void, Refusal, Projections | Reader> => {
  const put: Write<string> = (piece) =>
    Effect.async((resume) => void sink.write(piece, (error) => error || resume(Effect.void)))
  const filling = Effect.map(writeExportText(manifest, format, put), () => sink.end())
  return Effect.all([Effect.promise(() => finished(sink)), filling], { concurrency: 2, discard: true })
}

const writeExport = Effect.fnUntraced(function* (
  sessionId: SessionId,
  running: RunningExport,
  sink: Writable,
): Effect.fn.Return<void, Refusal, Querying | Home> {
  const manifest = yield* readManifest({ ...running, sessionId })
  if (running.format !== "bundle") return yield* writeText(manifest, running.format, sink)
  const { writeBundle } = yield* Effect.promise(() => import("./bundle.ts"))
  return yield* writeBundle(manifest, sink, new Date(running.requestedAtMs))
})

/** Writes each export that has been accepted. After a crash it writes it again from the same snapshot. */
export const reactToExports: Effect.Effect<void, never, Querying | Home | Lifetime | LogDatabase | Outbox | Scope> =
  Effect.gen(function* () {
    const db = yield* LogDatabase
    const log = yield* EventLog
    const states = yield* SessionStates
    const outbox = yield* Outbox
    const lifetime = yield* Lifetime
    const fork = yield* FiberMap.makeRuntime<Querying | Home | Lifetime | LogDatabase | Outbox, string>()
    const inTurn = (yield* Effect.makeSemaphore(EXPORTS_AT_ONCE)).withPermits(1)

    const begin = (sessionId: SessionId, running: RunningExport): void => {
      const { exportOperationId } = running
      const work = inTurn(writeAtomically(running, (sink) => writeExport(sessionId, running, sink))).pipe(
        Effect.match({ onFailure: (error) => error.body, onSuccess: (written) => written }),
        Effect.map((result) =>
          outbox.send(sessionId, { type: "export.finish", runId: undefined, exportOperationId, result }),
        ),
        Effect.zipRight(outbox.flushed(sessionId)),
      )
      fork(exportOperationId, lifetime.hold(work))
    }

    for (const sessionId of sessionsWithUnsettled(db, "export")) {
      for (const running of states.getUnlessQuarantined(sessionId)?.exports ?? []) begin(sessionId, running)
    }
    log.onCommit((events) => {
      for (const { type, sessionId, sequence, timestamp, data } of events) {
        if (type === "export.requested") begin(sessionId, { ...data, sequence, requestedAtMs: timestamp })
        // A new fiber under the same key interrupts the old one.
        else if (type === "export.cancelled") fork(data.exportOperationId, Effect.void)
      }
    })
  })
