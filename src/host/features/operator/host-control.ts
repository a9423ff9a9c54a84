import * as Effect from "effect/Effect"
import type { StopResult } from "../../../domain/maintenance.ts"
import { PROTOCOL_REVISION, VERSION } from "../../../domain/protocol.ts"
import { attempt, type Refusal, refusal } from "../../../domain/refusal.ts"
import { Lineage } from "../../../eventlog/lineage.ts"
import { type Handler, lineOf } from "../../core/handler.ts"
import { Lifetime } from "../../core/lifetime.ts"
import { Outbox } from "../../core/outbox.ts"
import { Pipeline } from "../../core/pipeline.ts"
import type { Querying } from "../../core/snapshot.ts"
import { fromSnapshot } from "../../core/snapshot.ts"
import { Home, type HomeService } from "../../os/home.ts"
import { awaitService, forgetStop, noteStop } from "../../os/host-record.ts"
import { type HomeReceipt, homeReceipt } from "./home-receipts.ts"

export const hostStatus: Handler<"host-status", Querying | Lifetime | Pipeline> = Effect.fnUntraced(function* () {
  const pipeline = yield* Pipeline
  const lineage = yield* Lineage
  const lifetime = yield* Lifetime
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

export type Stopping = Home | Lifetime | Outbox | Pipeline

/** Begins the drain. With `force` it also cancels the active runs. */
export const stopHost = Effect.fnUntraced(function* (force: boolean): Effect.fn.Return<void, never, Stopping> {
  const pipeline = yield* Pipeline
  const lifetime = yield* Lifetime
  const outbox = yield* Outbox
  yield* noteStop(yield* Home)
  yield* lifetime.drain("stopped")
  if (force) yield* lifetime.force
  for (const { sessionId, runId } of force ? pipeline.activeRuns() : []) {
    outbox.send(sessionId, { type: "run.stop", runId, reason: "host_stopped" })
  }
})

interface Stop extends StopResult {
  readonly hostInstanceId?: string
}

export const receiptOfStop = (home: HomeService, key: string | undefined, force: boolean): HomeReceipt<Stop> =>
  homeReceipt(home, key, ["host-stop", force])

/** No fault of the receipts' file may keep a host from stopping. */
export const unlessUnusable = <A>(use: () => A): Effect.Effect<A | undefined, Refusal> =>
  Effect.catchIf(
    attempt(use),
    (error) => !error.is("idempotency_key_reused"),
    ({ message }) => Effect.as(Effect.logWarning(`A stop goes without its receipt: ${message}`), undefined),
  )

const calledOff = (): Refusal =>
  refusal("host_stop_called_off", "The stop was called off by drover host start, and the host goes on.")

export const hostStop: Handler<"host-stop", Stopping | Lineage> = Effect.fnUntraced(function* (
  { force = false },
  _caller,
  key,
) {
  const home = yield* Home
  const pipeline = yield* Pipeline
  const lifetime = yield* Lifetime
  const { hostInstanceId } = yield* Lineage
  const receipt = receiptOfStop(home, key, force)
  const earlier = yield* unlessUnusable(receipt.earlier)
  if (earlier !== undefined && earlier.hostInstanceId !== hostInstanceId)
    return (write) => write(lineOf({ pid: earlier.pid, activeRuns: [], replayed: true }))
  if (earlier !== undefined && !lifetime.isStopping()) return yield* calledOff()
  if (earlier === undefined) yield* unlessUnusable(() => receipt.store({ pid: process.pid, hostInstanceId }))
  yield* stopHost(force)
  const line = lineOf({ pid: process.pid, activeRuns: pipeline.activeRuns(), replayed: earlier !== undefined })
  return (write) => write(line).pipe(Effect.zipRight(lifetime.serving), Effect.zipRight(calledOff()))
})

export const hostStart: Handler<"host-start", Home | Lifetime> = Effect.fnUntraced(function* () {
  const lifetime = yield* Lifetime
  if (!lifetime.isStopping()) return { calledOff: false }
  // Losing the connection is what tells the client to start the next host.
  if (!(yield* lifetime.callOffStop)) return yield* Effect.never
  yield* forgetStop(yield* Home)
  yield* Effect.logInfo("The stop was called off.")
  return { calledOff: true }
})

export const hostRestart: Handler<"host-restart", Home | Lifetime> = Effect.fnUntraced(function* (_, _caller, key) {
  const home = yield* Home
  const lifetime = yield* Lifetime
  const receipt = homeReceipt<StopResult>(home, key, ["host-restart"])
  const earlier = yield* unlessUnusable(receipt.earlier)
  if (earlier !== undefined) return (write) => write(lineOf({ pid: earlier.pid, replayed: true }))
  yield* unlessUnusable(() => receipt.store({ pid: process.pid }))
  if (yield* lifetime.callOffStop) yield* forgetStop(home)
  if (lifetime.purpose === "service") yield* awaitService(home)
  const line = lineOf({ pid: process.pid, replayed: false })
  return (write) => write(line).pipe(Effect.zipRight(lifetime.drain("restarted")), Effect.zipRight(Effect.never))
})
