import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type { SessionId } from "../../domain/ids.ts"
import { mutate, query, stream } from "../client/client.ts"
import { plural } from "../output/phrases.ts"
import { printFlat } from "../output/records.ts"
import { type Action, command } from "../parsing/command.ts"
import { operand } from "../parsing/flags.ts"
import { printReceipt } from "./receipts.ts"
import { expectedRunFlag, keyFlag } from "./settings.ts"

// A stop is durable before either wait begins, so a caller who may not wait, or a host that then exits, does not undo it.

const cancelRun = (sessionId: string, expectedRunId: string | undefined): Action<void> =>
  mutate("interrupt", { sessionId, expectedRunId }).pipe(
    Effect.tap(({ outcome }) =>
      Effect.ignore(query("wait-boundary", { ids: [outcome.runId], exactRun: true, untilEnd: true })),
    ),
    Effect.flatMap(printReceipt),
  )

/** A run that begins meanwhile calls the stop off. */
const jobsGone = (sessionId: SessionId, afterSequence: number): Action<void> =>
  Effect.gen(function* () {
    const gone = yield* Deferred.make<void>()
    const look = Effect.flatMap(query("status", { sessionId }), ({ outcome }) =>
      Effect.when(Deferred.succeed(gone, undefined), () => outcome.jobCount === undefined || outcome.state !== "idle"),
    )
    const input = { sessionIds: [sessionId], afterSequence, types: ["jobs.ended", "run.started"] }
    yield* Effect.raceFirst(
      gone,
      stream("watch", input, () => Effect.asVoid(look)),
    )
  })

const endJobs = (id: string): Action<void> =>
  Effect.gen(function* () {
    const { outcome, idempotencyKey, replayed } = yield* mutate("stop-jobs", { sessionId: id })
    const { sessionId, jobCount, afterSequence } = outcome
    if (!replayed) yield* Effect.ignore(jobsGone(sessionId, afterSequence))
    yield* printFlat(
      {
        session_id: sessionId,
        job_count: jobCount,
        after_sequence: afterSequence,
        idempotency_key: idempotencyKey,
        replayed,
      },
      () => `Ended ${plural(jobCount, "job")}.`,
    )
  })

export const kill = command({
  summary: "Cancel the active run, and wait until its processes and the session's jobs are gone",
  isShortVerb: true,
  operands: { sessionId: operand.one("ID") },
  flags: { expectedRun: expectedRunFlag, ...keyFlag },
  run: ({ sessionId, expectedRun }) =>
    Effect.catchIf(
      cancelRun(sessionId, expectedRun),
      // The key of a kill that ended jobs belongs to that operation, which replays it or refuses it in turn.
      (error) => error.is("turn_idle") || (expectedRun === undefined && error.is("idempotency_key_reused")),
      () => endJobs(sessionId),
    ),
})
