import * as Effect from "effect/Effect"
import type { Caller } from "../../domain/authority.ts"
import type { CommandOf, SessionCommandName } from "../../domain/decisions/command.ts"
import { decide } from "../../domain/decisions/decide.ts"
import { attempt, type Refusal, refusal } from "../../domain/refusal.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { Outbox } from "./outbox.ts"
import { Pipeline } from "./pipeline.ts"

const stopCommands = ["interrupt", "interrupt-descendants", "delegations-cancel", "export-cancel"] as const
type Stop = (typeof stopCommands)[number]

/** These only end work, so a full disk must not keep them from it. */
export const isStop = (name: SessionCommandName): name is Stop => stopCommands.some((stop) => stop === name)

/** Stops the runs of a command that not even the reserve had room for. It has no receipt, so its caller still gets the fault. */
export const stopUnrecorded = Effect.fnUntraced(function* (
  name: Stop,
  sessionId: string,
  command: CommandOf<Stop>,
  caller: Caller,
  fault: Refusal,
): Effect.fn.Return<never, Refusal, Pipeline | SessionStates | Outbox> {
  const pipeline = yield* Pipeline
  const states = yield* SessionStates
  const outbox = yield* Outbox
  const session = states.getUnlessQuarantined(sessionId)
  if (session === undefined) return yield* fault
  const { events } = yield* attempt(() => {
    const verdict = pipeline.begin({ caller, key: "" })
    decide(verdict.on(session), name, command)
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
