import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type Caller, host } from "../../domain/authority.ts"
import { Decision, type Facts } from "../../domain/decisions/decision.ts"
import { decideReport, type Report } from "../../domain/decisions/reports.ts"
import type { ActiveRun } from "../../domain/operations/administration.ts"
import type { Refusal } from "../../domain/refusal.ts"
import type { Session } from "../../domain/session.ts"
import { EventLog } from "../../eventlog/event-log.ts"
import { Receipts } from "../../eventlog/receipts.ts"
import { Writer } from "../../eventlog/writer.ts"
import { Projections } from "../../projections/projections.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { Authorities } from "../access/authorities.ts"
import { Config } from "../config.ts"
import { sha256 } from "../digest.ts"
import { type Environment, Environments } from "../environments.ts"
import { Ids } from "../ids.ts"
import { Lifetime } from "../lifetime.ts"

/** Who and what a decision is for. */
export interface Cause {
  readonly caller: Caller
  readonly key: string
  readonly environment?: Environment | undefined
}

export interface PipelineService {
  /** Begins a decision on a session, or one that `create` begins. Call it inside a transaction. */
  readonly begin: (cause: Cause, target: Session | ((facts: Facts) => Decision)) => Decision
  /** Appends a decision's events, and brings the receipts, the projections and the session's state up to them. */
  readonly commit: (decision: Decision) => void
  readonly report: (sessionId: string, reports: ReadonlyArray<Report>) => Effect.Effect<void, Refusal>
  readonly activeRuns: () => ReadonlyArray<ActiveRun>
}

const make = Effect.gen(function* () {
  const [writer, log, receipts, projections, states] = yield* Effect.all([
    Writer,
    EventLog,
    Receipts,
    Projections,
    SessionStates,
  ])
  const [config, lifetime, environments, newId, clock] = yield* Effect.all([
    Config,
    Lifetime,
    Environments,
    Ids,
    Effect.clock,
  ])

  const authorities = yield* Authorities
  const active = writer.cell<ReadonlyArray<ActiveRun>>([])

  const missingVariables = (session: Session, cause: Cause, inputId: string | undefined): ReadonlyArray<string> => {
    const required = session.setup.requiredVariables
    if (required.length === 0) return required
    try {
      const variables = environments.ofInput(inputId) ?? cause.environment?.variables ?? environments.ofSession(session)
      return required.filter((name) => !variables[name])
    } catch {
      // The connection that would supply them can no longer be read.
      return required
    }
  }

  const begin: PipelineService["begin"] = (cause, target) => {
    // A revocation may have committed since the caller was authorized.
    const lapse = authorities.lapse(cause.caller)
    if (lapse !== undefined) throw lapse
    const facts: Facts = {
      caller: cause.caller,
      idempotencyKey: cause.key,
      nowMs: clock.unsafeCurrentTimeMillis(),
      nextSequence: log.nextSequence(),
      newId,
      draining: lifetime.isDraining(),
      activeRuns: active.get().length,
      maxActiveRuns: config.current().maxActiveRuns,
      missingVariables: (inputId) => missingVariables(decision.session, cause, inputId),
      capOf: authorities.capOf,
      textDigest: (textAt) => sha256(log.text<"input.accepted">(textAt)?.text ?? ""),
      hadRequest: (prefix) => log.hadRequest(decision.session.id, prefix),
    }
    const decision = typeof target === "function" ? target(facts) : new Decision(target, facts)
    return decision
  }

  const commit = ({ events, settlements, session }: Decision): void => {
    if (events.length === 0) return
    log.append(events)
    projections.apply(events)
    states.put(session, events.length)
    for (const { receipt, ...key } of settlements) receipts.complete(key, receipt ? { receipt } : {})
    const { id: sessionId, run } = session
    if (active.get().find((entry) => entry.sessionId === sessionId)?.runId === run?.runId) return
    const others = active.get().filter((entry) => entry.sessionId !== sessionId)
    active.set(run ? [...others, { sessionId, runId: run.runId }] : others)
  }

  return Pipeline.of({
    begin,
    commit,
    report: (sessionId, reports) =>
      writer.transact(() => {
        const session = states.get(sessionId)
        if (session === undefined) return
        const decision = begin({ caller: host, key: "" }, session)
        for (const report of reports) decideReport(decision, report)
        commit(decision)
      }),
    activeRuns: active.get,
  })
})

/** The one way by which a session changes: decide on its state, then append and project in the same commit. */
export class Pipeline extends Context.Tag("Pipeline")<Pipeline, PipelineService>() {
  static readonly layer: Layer.Layer<Pipeline, never, Effect.Effect.Context<typeof make>> = Layer.effect(Pipeline, make)
}
