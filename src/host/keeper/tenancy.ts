import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { Scope } from "effect/Scope"
import { Secrets } from "../../domain/secrets.ts"
import type { Variables } from "../../domain/values.ts"
import {
  maskFailure,
  type StartedAgent,
  type Starting,
  type Surroundings,
  startAgent,
  withStderr,
} from "./agent-start.ts"
import type { Assignment } from "./protocol.ts"
import { makeRecorder, type Recorder, type Sink } from "./recorder/recorder.ts"
import { type RunFailure, runFailure } from "./run-failure.ts"
import { variablesFor } from "./runtimes/contained/variables.ts"

/** These differ between two commands of one person, and mean nothing to an agent. */
const INCIDENTAL_VARIABLE =
  /^(PWD|OLDPWD|SHLVL|_|COLUMNS|LINES|COLORTERM|COLORFGBG|TERM(INFO|INATOR)?(_.*)?|TTY|(GPG|SSH)_TTY|WINDOW(ID)?|STY|TMUX(_PANE)?|VTE_VERSION|WT_SESSION|(ITERM|KITTY|KONSOLE|ALACRITTY|WEZTERM|GHOSTTY|GNOME_TERMINAL|ZELLIJ)_.*)$/

const isSameEnvironment = (a: Variables, b: Variables): boolean =>
  Object.keys({ ...a, ...b }).every((name) => a[name] === b[name] || INCIDENTAL_VARIABLE.test(name))

const suits = (warm: Assignment, { session, environment }: Assignment): boolean =>
  warm.session.thinking === session.thinking &&
  warm.environment.umask === environment.umask &&
  isSameEnvironment(variablesFor(session, warm.environment), variablesFor(session, environment)) &&
  (!session.setup.hostDocker || environment.allowsHostDocker)

export interface Lease extends StartedAgent {
  /** Resolves with the reason if the agent goes away by itself. */
  readonly gone: Effect.Effect<RunFailure>
}

/** One agent's life, which is one fiber's scope. */
export interface Tenant {
  readonly first: Assignment
  readonly started: Deferred.Deferred<Lease, RunFailure>
  readonly leave: Deferred.Deferred<void>
  readonly left: Deferred.Deferred<void>
  recorder?: Recorder
  isIrreplaceable?: boolean
  isLeaving: boolean
  warmMs: number
  idleSinceMs: number | undefined
}

/** A session's agent, of which there is at most one at a time. */
export interface Tenancy {
  readonly tenant: () => Readonly<Tenant> | undefined
  /** The warm agent if it suits this run, or else a new one. All that it does is recorded for the run. */
  readonly acquire: (assignment: Assignment) => Effect.Effect<Lease, RunFailure>
  /** Ends the run's use of the agent, and keeps it warm for a while. */
  readonly release: Effect.Effect<void>
  /** Ends the agent, and returns once its whole process tree is gone. */
  readonly dismiss: Effect.Effect<void>
}

const grownCold = Effect.fnUntraced(function* (tenant: Tenant): Effect.fn.Return<void> {
  const clock = yield* Effect.clock
  while (true) {
    const now = clock.unsafeCurrentTimeMillis()
    const leftMs = (tenant.idleSinceMs ?? now) + tenant.warmMs - now
    if (leftMs <= 0) break
    yield* Effect.sleep(leftMs)
  }
  tenant.isLeaving = true
})

const live = Effect.fnUntraced(function* (
  tenant: Tenant,
  sink: Sink,
  surroundings: Surroundings,
): Effect.fn.Return<void, RunFailure, Starting | Scope> {
  const { first } = tenant
  const secrets = new Secrets()
  const recorder = yield* makeRecorder(first.session, secrets, sink)
  tenant.recorder = recorder
  recorder.attribute(first.runId)
  const stay = Effect.gen(function* () {
    const { agent, place } = yield* startAgent(first, surroundings, recorder, secrets)
    tenant.isIrreplaceable = agent.isIrreplaceable === true
    const gone = yield* Deferred.make<RunFailure>()
    yield* Deferred.succeed(tenant.started, { agent, place, gone })
    const reason = yield* Effect.raceFirst(agent.gone, place.lost ?? Effect.never)
    tenant.isLeaving = true
    yield* Deferred.succeed(gone, maskFailure(secrets, withStderr(place, reason)))
  })
  yield* Effect.raceFirst(stay, Effect.raceFirst(tenant.leave, grownCold(tenant))).pipe(
    Effect.onExit((exit) => {
      tenant.isLeaving = true
      return exit._tag === "Failure" ? Deferred.failCause(tenant.started, exit.cause) : Effect.void
    }),
  )
}, Effect.scoped)

export const makeTenancy = Effect.fnUntraced(function* (
  sink: Sink,
  surroundings: Surroundings,
  onLeft: () => void,
): Effect.fn.Return<Tenancy, never, Starting | Scope> {
  const clock = yield* Effect.clock
  const fork = yield* FiberSet.makeRuntime<Starting>()
  let tenant: Tenant | undefined

  const dismiss = Effect.suspend(() => {
    if (tenant === undefined) return Effect.void
    const { leave, left } = tenant
    tenant.isLeaving = true
    return Effect.zipRight(Deferred.succeed(leave, undefined), left)
  })

  const moveIn = Effect.fnUntraced(function* (first: Assignment): Effect.fn.Return<Lease, RunFailure> {
    const started = yield* Deferred.make<Lease, RunFailure>()
    const leave = yield* Deferred.make<void>()
    const left = yield* Deferred.make<void>()
    const warmMs = first.settings.warmAgentSeconds * 1000
    tenant = { first, started, leave, left, isLeaving: false, warmMs, idleSinceMs: undefined }
    const moveOut = Effect.suspend(() => {
      tenant = undefined
      onLeft()
      return Deferred.succeed(left, undefined)
    })
    fork(Effect.ensuring(Effect.exit(live(tenant, sink, surroundings)), moveOut))
    return yield* started
  })

  return {
    tenant: () => tenant,
    acquire: Effect.fnUntraced(function* (assignment) {
      const warm = tenant?.isLeaving === false ? tenant : undefined
      if (warm !== undefined && suits(warm.first, assignment)) {
        warm.idleSinceMs = undefined
        warm.warmMs = assignment.settings.warmAgentSeconds * 1000
        warm.recorder?.attribute(assignment.runId)
        return yield* warm.started
      }
      if (warm?.isIrreplaceable && assignment.session.context !== undefined) {
        return yield* runFailure(
          "not_resumable",
          "A changed environment or thinking level needs a new process, and the agent cannot resume this conversation.",
        )
      }
      yield* dismiss
      return yield* moveIn(assignment)
    }),
    release: Effect.suspend(() => {
      if (tenant === undefined) return Effect.void
      if (tenant.isLeaving) return tenant.left
      tenant.recorder?.attribute(undefined)
      tenant.idleSinceMs = clock.unsafeCurrentTimeMillis()
      return Effect.void
    }),
    dismiss,
  }
})
