import * as Effect from "effect/Effect"
import type { Caller } from "../../domain/authority.ts"
import type { Decision } from "../../domain/decisions/decision.ts"
import { attempt, type Refusal, refusal } from "../../domain/refusal.ts"
import type { Session } from "../../domain/session.ts"
import { Outbox } from "./outbox.ts"
import { Pipeline } from "./pipeline.ts"

/** Stops the runs of a command that not even the reserve had room for. It has no receipt, so its caller still gets the fault. */
export const stopUnrecorded = Effect.fnUntraced(function* (
  { id: sessionId }: Session,
  caller: Caller,
  fault: Refusal,
  decideOn: (decision: Decision) => void,
): Effect.fn.Return<never, Refusal, Pipeline | Outbox> {
  const pipeline = yield* Pipeline
  const outbox = yield* Outbox
  const { events } = yield* attempt(() => {
    const verdict = pipeline.begin({ caller, key: "" })
    const decision = verdict.onOther(sessionId)
    if (decision !== undefined) decideOn(decision)
    return verdict
  })
  const stops = events.filter((event) => event.type === "run.stopping")
  if (stops.length === 0) return yield* fault
  for (const { sessionId: stopped = sessionId, runId, data } of stops)
    outbox.send(stopped, { type: "run.stop", runId, reason: data.reason })
  const runs = stops.map(({ runId }) => runId).join(", ")
  return yield* refusal(
    "storage_full",
    `The processes of ${runs} are being ended, but that cannot be recorded yet. ${fault.message}`,
  )
})
