import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type Caller, host } from "../../domain/authority.ts"
import { type Bulletin, decideBulletin } from "../../domain/decisions/bulletins.ts"
import { type Facts, Verdict } from "../../domain/decisions/decision.ts"
import { HOST_DOCKER_FLAG } from "../../domain/decisions/starting.ts"
import type { InputId, SessionId } from "../../domain/ids.ts"
import type { ActiveRun } from "../../domain/operations/administration.ts"
import type { Refusal } from "../../domain/refusal.ts"
import type { Session } from "../../domain/session.ts"
import { LogDatabase } from "../../eventlog/database.ts"
import { EventLog } from "../../eventlog/event-log.ts"
import { Receipts } from "../../eventlog/receipts.ts"
import { type Urgency, Writer } from "../../eventlog/writer.ts"
import { Projections } from "../../projections/projections.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { sessionsWithUnsettled } from "../../projections/unsettled.ts"
import { Config } from "../os/config.ts"
import { sha256 } from "../os/digest.ts"
import { isFolder } from "../os/folders.ts"
import { Ids } from "../os/ids.ts"
import { Authorities } from "./authorities.ts"
import { type Environment, Environments } from "./environments.ts"
import { Lifetime } from "./lifetime.ts"

/** Who and what a decision is for. */
export interface Cause {
  readonly caller: Caller
  readonly key: string
  readonly environment?: Environment | undefined
}

export interface PipelineService {
  /** Call it inside a transaction. */
  readonly begin: (cause: Cause) => Verdict
  /** Appends a verdict's events, and brings the receipts, the projections and the sessions' states up to them. */
  readonly commit: (verdict: Verdict) => void
  readonly post: (
    sessionId: SessionId,
    bulletins: ReadonlyArray<Bulletin>,
    urgency?: Urgency,
    inSameCommit?: () => void,
  ) => Effect.Effect<void, Refusal>
  readonly activeRuns: () => ReadonlyArray<ActiveRun>
}

const make = Effect.gen(function* () {
  const writer = yield* Writer
  const log = yield* EventLog
  const receipts = yield* Receipts
  const projections = yield* Projections
  const states = yield* SessionStates
  const config = yield* Config
  const lifetime = yield* Lifetime
  const environments = yield* Environments
  const newId = yield* Ids
  const clock = yield* Effect.clock

  const authorities = yield* Authorities
  const active = writer.cell<Facts["activeRuns"]>(
    sessionsWithUnsettled(yield* LogDatabase, "run").flatMap((sessionId) => {
      const session = states.getUnlessQuarantined(sessionId)
      return session?.run ? { sessionId, runId: session.run.runId, ancestors: session.setup.ancestors } : []
    }),
  )

  const missingVariables = (session: Session, cause: Cause, inputId: InputId | undefined): ReadonlyArray<string> => {
    const { requiredVariables: required, hostDocker } = session.setup
    if (required.length === 0 && !hostDocker) return required
    try {
      const { variables, allowsHostDocker } =
        environments.ofInput(inputId) ?? cause.environment ?? environments.ofSession(session)
      return [
        ...required.filter((name) => !variables[name]),
        ...(hostDocker && !allowsHostDocker ? [HOST_DOCKER_FLAG] : []),
      ]
    } catch {
      // The connection that would supply them can no longer be read.
      return hostDocker ? [...required, HOST_DOCKER_FLAG] : required
    }
  }

  const questionsAt: Facts["questionsAt"] = (sequence) => {
    const details = log.text<"request.opened">(sequence)?.details
    return details !== undefined && "questions" in details ? details.questions : []
  }

  const begin = (cause: Cause): Verdict => {
    // A revocation may have committed since the caller was authorized.
    const lapse = authorities.lapse(cause.caller)
    if (lapse !== undefined) throw lapse
    return new Verdict({
      caller: cause.caller,
      idempotencyKey: cause.key,
      nowMs: clock.unsafeCurrentTimeMillis(),
      nextSequence: log.nextSequence(),
      newId,
      draining: lifetime.isDraining(),
      capacity: config.current(),
      activeRuns: active.get(),
      session: states.getUnlessQuarantined,
      missingVariables: (session, inputId) => missingVariables(session, cause, inputId),
      isEnvironmentLost: environments.isLost,
      capOf: authorities.capOf,
      textDigest: (textAt) => sha256(log.text<"input.accepted">(textAt)?.text ?? ""),
      questionsAt,
      isFolder,
      hadRequest: log.hadRequest,
    })
  }

  const trackRun = ({ id: sessionId, run, setup: { ancestors } }: Session): void => {
    if (active.get().find((entry) => entry.sessionId === sessionId)?.runId === run?.runId) return
    const others = active.get().filter((entry) => entry.sessionId !== sessionId)
    active.set(run ? [...others, { sessionId, runId: run.runId, ancestors }] : others)
  }

  const commit = ({ events, settlements, decisions }: Verdict): void => {
    if (events.length === 0) return
    log.append(events)
    projections.apply(events)
    for (const { changes = {}, ...key } of settlements) receipts.complete(key, changes)
    for (const { session } of decisions.values()) {
      states.put(session, events.filter(({ sessionId }) => sessionId === session.id).length)
      trackRun(session)
    }
  }

  return Pipeline.of({
    begin,
    commit,
    post: (sessionId, bulletins, urgency, inSameCommit) =>
      writer.transact(() => {
        const session = bulletins.length === 0 ? undefined : states.get(sessionId)
        inSameCommit?.()
        if (session === undefined) return
        const decision = begin({ caller: host, key: "" }).on(session)
        for (const bulletin of bulletins) decideBulletin(decision, bulletin)
        commit(decision.verdict)
      }, urgency),
    activeRuns: () => active.get().map(({ sessionId, runId }) => ({ sessionId, runId })),
  })
})

/** The one way by which a session changes: decide on its state, then append and project in the same commit. */
export class Pipeline extends Context.Tag("Pipeline")<Pipeline, PipelineService>() {
  static readonly layer: Layer.Layer<Pipeline, never, Effect.Effect.Context<typeof make>> = Layer.effect(Pipeline, make)
}
