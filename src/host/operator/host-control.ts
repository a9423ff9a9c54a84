import * as Effect from "effect/Effect"
import { PROTOCOL_REVISION, VERSION } from "../../domain/protocol.ts"
import { Lineage } from "../../eventlog/lineage.ts"
import { type Handler, lineOf } from "../api/handler.ts"
import { Pipeline } from "../commands/pipeline.ts"
import { Lifetime } from "../lifetime.ts"
import { fromSnapshot } from "../queries/snapshot.ts"
import { Outbox } from "../reactors/outbox.ts"

export const hostStatus: Handler<"host-status"> = Effect.fnUntraced(function* () {
  const [pipeline, lineage, lifetime] = yield* Effect.all([Pipeline, Lineage, Lifetime])
  return yield* fromSnapshot([], ({ head }) =>
    Effect.succeed({
      state: "running" as const,
      draining: lifetime.isDraining(),
      pid: process.pid,
      version: VERSION,
      hostInstanceId: lineage.hostInstanceId,
      protocolRevision: PROTOCOL_REVISION,
      headSequence: head,
      activeRuns: pipeline.activeRuns(),
    }),
  )
})

/** Begins the drain. With `force` it also cancels the active runs. */
export const stopHost = Effect.fnUntraced(function* (
  force: boolean,
): Effect.fn.Return<void, never, Pipeline | Lifetime | Outbox> {
  const [pipeline, lifetime, outbox] = yield* Effect.all([Pipeline, Lifetime, Outbox])
  yield* lifetime.drain("stopped")
  if (force) yield* lifetime.forced.open
  for (const { sessionId, runId } of force ? pipeline.activeRuns() : []) {
    outbox.send(sessionId, { type: "run.stop", runId, reason: "host_stopped" })
  }
})

export const hostStop: Handler<"host-stop"> = Effect.fnUntraced(function* ({ force = false }) {
  yield* stopHost(force)
  const activeRuns = (yield* Pipeline).activeRuns()
  return (write) => Effect.zipRight(write(lineOf({ pid: process.pid, activeRuns })), Effect.never)
})
