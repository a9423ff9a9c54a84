import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { Scope } from "effect/Scope"
import type { RunId } from "../../domain/ids.ts"
import type { Variables } from "../../domain/values.ts"
import type { Starting, Surroundings } from "./agent-start.ts"
import { JobList } from "./job-list.ts"
import type { Assignment } from "./protocol.ts"
import type { Sink } from "./recorder/recorder.ts"
import { type RunFailure, runFailure } from "./run-failure.ts"
import { variablesFor } from "./runtimes/contained/variables.ts"
import { knownJobsOf, type Lease, live, needsItsAgent, newTenant, type Tenant } from "./tenant.ts"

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

/** A session's agent, of which there is at most one at a time, and the jobs that earlier ones have left. */
export interface Tenancy {
  readonly tenant: () => Readonly<Tenant> | undefined
  /** It has neither an agent nor a job. */
  readonly isEmpty: () => boolean
  /** The warm agent if it suits this run, or else a new one. All that it does is recorded for the run. */
  readonly acquire: (assignment: Assignment) => Effect.Effect<Lease, RunFailure>
  /** The warm agent, for a run that it has begun by itself. */
  readonly rejoin: (runId: RunId) => Effect.Effect<Lease, RunFailure>
  /** Ends the run's use of the agent, and keeps it warm for a while. */
  readonly release: Effect.Effect<void>
  /** Ends the agent, unless that would end some work of its own. Other jobs go on. */
  readonly retire: Effect.Effect<void>
  /** Ends the agent, and returns once its whole process tree is gone. */
  readonly evictAgent: Effect.Effect<void>
  /** Ends the jobs that earlier agents have left. */
  readonly evictRemains: Effect.Effect<void>
}

const evict = (tenant: Tenant): Effect.Effect<void> => {
  tenant.isLeaving = true
  return Effect.zipRight(Deferred.succeed(tenant.evict, undefined), tenant.closed)
}

const askToLeave = (tenant: Tenant): Effect.Effect<void> => {
  tenant.isLeaving = true
  return Effect.zipRight(Deferred.succeed(tenant.leave, undefined), tenant.agentLeft)
}

export const makeTenancy = Effect.fnUntraced(function* (
  sink: Sink,
  surroundings: Surroundings,
  onLeft: () => void,
): Effect.fn.Return<Tenancy, never, Starting | Scope> {
  const clock = yield* Effect.clock
  const fork = yield* FiberSet.makeRuntime<Starting>()
  const jobs = new JobList(sink)
  const open = new Set<Tenant>()
  let tenant: Tenant | undefined

  const moveIn = Effect.fnUntraced(function* (first: Assignment): Effect.fn.Return<Lease, RunFailure> {
    const newcomer = yield* newTenant(first)
    tenant = newcomer
    open.add(newcomer)
    const onAgentLeft = (): void => {
      if (tenant === newcomer) tenant = undefined
      onLeft()
      Deferred.unsafeDone(newcomer.agentLeft, Effect.void)
    }
    const moveOut = Effect.suspend(() => {
      open.delete(newcomer)
      onAgentLeft()
      return Deferred.succeed(newcomer.closed, undefined)
    })
    fork(Effect.ensuring(Effect.exit(live(newcomer, { sink, jobs, surroundings }, onAgentLeft)), moveOut))
    return yield* newcomer.started
  })

  const warmTenant = (): Tenant | undefined => (tenant?.isLeaving === false ? tenant : undefined)

  const lend = (warm: Tenant, runId: RunId): Effect.Effect<Lease, RunFailure> => {
    warm.idleSinceMs = undefined
    warm.recorder?.attribute(runId)
    return warm.started
  }

  return {
    tenant: () => tenant,
    isEmpty: () => open.size === 0,
    acquire: Effect.fnUntraced(function* (assignment) {
      const warm = warmTenant()
      if (warm !== undefined && suits(warm.first, assignment)) {
        warm.warmMs = assignment.settings.warmAgentSeconds * 1000
        return yield* lend(warm, assignment.runId)
      }
      if (warm?.lease?.agent.isIrreplaceable && assignment.session.context !== undefined) {
        return yield* runFailure(
          "not_resumable",
          "A changed environment or thinking level needs a new process, and the agent cannot resume this conversation.",
        )
      }
      if (tenant !== undefined) yield* askToLeave(tenant)
      return yield* moveIn(assignment)
    }),
    rejoin: (runId) =>
      Effect.suspend(() => {
        const warm = warmTenant()
        return warm ? lend(warm, runId) : runFailure("agent_exited", "The agent ended in a turn of its own.")
      }),
    release: Effect.suspend(() => {
      if (tenant === undefined) return Effect.void
      if (tenant.isLeaving) return tenant.agentLeft
      tenant.recorder?.attribute(undefined)
      tenant.idleSinceMs = clock.unsafeCurrentTimeMillis()
      // The log has to know of them by the run's end, since they carry its authors' cap on.
      jobs.update(tenant, knownJobsOf(tenant))
      return tenant.released.open
    }),
    retire: Effect.suspend(() => (tenant === undefined || needsItsAgent(tenant) ? Effect.void : askToLeave(tenant))),
    evictAgent: Effect.suspend(() => (tenant ? evict(tenant) : Effect.void)),
    evictRemains: Effect.suspend(() =>
      Effect.forEach(
        [...open].filter((one) => one !== tenant),
        evict,
        { concurrency: "unbounded", discard: true },
      ),
    ),
  }
})
