import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import type { RunId, SessionId } from "../../../domain/ids.ts"
import { Secrets } from "../../../domain/secrets.ts"
import type { Session } from "../../../domain/session.ts"
import type { Variables } from "../../../domain/values.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import type { AgentsService } from "../../core/agents.ts"
import { Agents } from "../../core/agents.ts"
import type { Authorities } from "../../core/authorities.ts"
import { Outbox } from "../../core/outbox.ts"
import { makeRecorder, type Recorder } from "../../keeper/recorder/recorder.ts"
import type { RunEnvironment } from "../../keeper/run-environment.ts"
import { type RunFailure, runFailure } from "../../keeper/run-failure.ts"
import type { Answer, Runners } from "../../keeper/runners/runner.ts"
import { variablesFor } from "../../keeper/runtimes/contained/variables.ts"
import type { Runtimes } from "../../keeper/runtimes/runtime.ts"
import { Config } from "../../os/config.ts"
import type { Home } from "../../os/home.ts"
import { maskFailure, type StartedAgent, startAgent, withStderr } from "./agent-start.ts"

/** Idle agents are large processes. Past this many, the one idle longest is closed early. */
const WARM_AGENTS = 32

/** These differ between two commands of one person, and mean nothing to an agent. */
const INCIDENTAL_VARIABLE =
  /^(PWD|OLDPWD|SHLVL|_|COLUMNS|LINES|COLORTERM|COLORFGBG|TERM(INFO|INATOR)?(_.*)?|TTY|(GPG|SSH)_TTY|WINDOW(ID)?|STY|TMUX(_PANE)?|VTE_VERSION|WT_SESSION|(ITERM|KITTY|KONSOLE|ALACRITTY|WEZTERM|GHOSTTY|GNOME_TERMINAL|ZELLIJ)_.*)$/

const isSameEnvironment = (a: Variables, b: Variables): boolean =>
  a === b || Object.keys({ ...a, ...b }).every((name) => a[name] === b[name] || INCIDENTAL_VARIABLE.test(name))

const suits = (session: Session, warm: RunEnvironment, wanted: RunEnvironment): boolean =>
  isSameEnvironment(variablesFor(session, warm), variablesFor(session, wanted)) &&
  (!session.setup.hostDocker || wanted.allowsHostDocker)

export interface Lease extends StartedAgent {
  /** Resolves with the reason if the agent goes away by itself. */
  readonly gone: Effect.Effect<RunFailure>
}

export interface AgentPoolService extends AgentsService {
  /** The session's warm agent if it suits this run, or else a new one. All that it does is recorded for the run. */
  readonly acquire: (session: Session, runId: RunId, environment: RunEnvironment) => Effect.Effect<Lease, RunFailure>
  /** Ends the run's use of the agent, and keeps it warm for a while. */
  readonly release: (sessionId: SessionId) => Effect.Effect<void>
  readonly discardAll: Effect.Effect<void>
}

/** One agent's life, which is one fiber's scope. */
interface Tenant {
  readonly session: Session
  readonly environment: RunEnvironment
  readonly started: Deferred.Deferred<Lease, RunFailure>
  readonly leave: Deferred.Deferred<void>
  readonly left: Deferred.Deferred<void>
  recorder?: Recorder
  isIrreplaceable?: boolean
  isLeaving: boolean
  idleSinceMs: number | undefined
}

type Needs = Authorities | Home | Runners | Runtimes | EventLog | Config | Outbox

const make = Effect.gen(function* () {
  const log = yield* EventLog
  const config = yield* Config
  const clock = yield* Effect.clock
  const fork = yield* FiberSet.makeRuntime<Needs>()
  const tenants = new Map<SessionId, Tenant>()

  log.onCommit((events) => {
    for (const event of events) {
      const isAnswer = event.type === "request.closed" || event.type === "request.decided"
      if (isAnswer) tenants.get(event.sessionId)?.recorder?.hearAnswer(event)
    }
  })

  const grownCold = Effect.fnUntraced(function* (tenant: Tenant): Effect.fn.Return<void> {
    while (true) {
      const now = clock.unsafeCurrentTimeMillis()
      const leftMs = (tenant.idleSinceMs ?? now) + config.current().warmAgentSeconds * 1000 - now
      if (leftMs <= 0) break
      yield* Effect.sleep(leftMs)
    }
    tenant.isLeaving = true
  })

  const live = (tenant: Tenant, runId: RunId): Effect.Effect<void, never, Needs> =>
    Effect.gen(function* () {
      const secrets = new Secrets()
      const recorder = yield* makeRecorder(tenant.session, secrets, yield* Outbox)
      tenant.recorder = recorder
      recorder.attribute(runId)
      const stay = Effect.gen(function* () {
        const { agent, place } = yield* startAgent(tenant.session, tenant.environment, recorder, secrets)
        tenant.isIrreplaceable = agent.isIrreplaceable === true
        const gone = yield* Deferred.make<RunFailure>()
        yield* Deferred.succeed(tenant.started, { agent, place, gone })
        const reason = yield* Effect.raceAll([agent.gone, recorder.overflow, place.lost ?? Effect.never])
        tenant.isLeaving = true
        yield* Deferred.succeed(gone, maskFailure(secrets, withStderr(place, reason)))
      })
      yield* Effect.raceFirst(stay, Effect.raceFirst(tenant.leave, grownCold(tenant))).pipe(
        Effect.onExit((exit) => {
          tenant.isLeaving = true
          return exit._tag === "Failure" ? Deferred.failCause(tenant.started, exit.cause) : Effect.void
        }),
      )
    }).pipe(
      Effect.scoped,
      Effect.catchAllCause(() => Effect.void),
      Effect.ensuring(Effect.sync(() => tenants.delete(tenant.session.id))),
      Effect.ensuring(Deferred.succeed(tenant.left, undefined)),
    )

  const dismiss = (tenant: Tenant): void => {
    tenant.isLeaving = true
    Deferred.unsafeDone(tenant.leave, Effect.void)
  }

  const discard = (sessionId: SessionId): Effect.Effect<void> =>
    Effect.suspend(() => {
      const tenant = tenants.get(sessionId)
      if (tenant === undefined) return Effect.void
      dismiss(tenant)
      return tenant.left
    })

  const acquire: AgentPoolService["acquire"] = Effect.fnUntraced(function* (session, runId, environment) {
    const warm = tenants.get(session.id)
    const isAlive = warm !== undefined && !warm.isLeaving
    if (isAlive && warm.session.thinking === session.thinking && suits(session, warm.environment, environment)) {
      warm.idleSinceMs = undefined
      warm.recorder?.attribute(runId)
      return yield* warm.started
    }
    if (isAlive && warm.isIrreplaceable && session.context !== undefined) {
      return yield* runFailure(
        "not_resumable",
        "A changed environment or thinking level needs a new process, and the agent cannot resume this conversation.",
      )
    }
    yield* discard(session.id)
    const started = yield* Deferred.make<Lease, RunFailure>()
    const leave = yield* Deferred.make<void>()
    const left = yield* Deferred.make<void>()
    const tenant: Tenant = { session, environment, started, leave, left, isLeaving: false, idleSinceMs: undefined }
    tenants.set(session.id, tenant)
    fork(live(tenant, runId))
    return yield* started
  })

  return AgentPool.of({
    acquire,
    ask: (sessionId, request) =>
      Effect.suspend(() => {
        const tenant = tenants.get(sessionId)
        const unanswered = Effect.succeed<Answer>({ resolution: "cancelled" })
        return tenant?.recorder
          ? Effect.raceFirst(tenant.recorder.ask(request), Effect.zipRight(tenant.left, unanswered))
          : unanswered
      }),
    release: (sessionId) =>
      Effect.suspend(() => {
        const tenant = tenants.get(sessionId)
        if (tenant === undefined) return Effect.void
        if (tenant.isLeaving) return tenant.left
        tenant.recorder?.attribute(undefined)
        tenant.idleSinceMs = clock.unsafeCurrentTimeMillis()
        const idle = [...tenants.values()].filter(
          ({ idleSinceMs, isLeaving }) => idleSinceMs !== undefined && !isLeaving,
        )
        idle
          .sort((a, b) => (b.idleSinceMs ?? 0) - (a.idleSinceMs ?? 0))
          .slice(WARM_AGENTS)
          .forEach(dismiss)
        return Effect.void
      }),
    dismiss: discard,
    storeText: (isWanted) => {
      for (const [sessionId, { recorder }] of tenants) if (isWanted(sessionId)) recorder?.storeText()
    },
    isAlive: (sessionId) => tenants.has(sessionId),
    discardAll: Effect.suspend(() =>
      Effect.forEach([...tenants.keys()], discard, { concurrency: "unbounded", discard: true }),
    ),
  })
})

/** The agent processes that are alive, at most one for each session. */
export class AgentPool extends Context.Tag("AgentPool")<AgentPool, AgentPoolService>() {
  static readonly layer: Layer.Layer<AgentPool | Agents, never, Needs> = Layer.scopedContext(
    Effect.map(make, (pool) => Context.add(Context.make(AgentPool, pool), Agents, pool)),
  )
}
