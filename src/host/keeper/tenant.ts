import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { Secrets } from "../../domain/secrets.ts"
import { leadingBytes } from "../os/bounded-text.ts"
import {
  maskFailure,
  type StartedAgent,
  type Starting,
  type Surroundings,
  startAgent,
  withStderr,
} from "./agent-start.ts"
import type { JobList } from "./job-list.ts"
import type { Assignment } from "./protocol.ts"
import { makeRecorder, type Recorder, type Sink } from "./recorder/recorder.ts"
import type { RunFailure } from "./run-failure.ts"

const COMMAND_BYTES = 300

/** Looking reads the whole process table, so it is left out between two runs that follow each other at once. */
const FIRST_LOOK_MS = 200
const LOOK_EVERY_MS = 2000

export interface Lease extends StartedAgent {
  /** Resolves with the reason if the agent goes away by itself. */
  readonly gone: Effect.Effect<RunFailure>
}

/** One agent in its place, which is one fiber's scope. The place may outlast the agent, for the sake of its jobs. */
export interface Tenant {
  readonly first: Assignment
  readonly secrets: Secrets
  readonly started: Deferred.Deferred<Lease, RunFailure>
  /** Ends the agent. */
  readonly leave: Deferred.Deferred<void>
  /** Ends the agent and the jobs. */
  readonly evict: Deferred.Deferred<void>
  readonly agentLeft: Deferred.Deferred<void>
  readonly closed: Deferred.Deferred<void>
  /** Opened at the end of each run. */
  readonly released: Effect.Latch
  lease?: Lease
  recorder?: Recorder
  /** The jobs that do not descend from the agent, as last seen. */
  strays: ReadonlyArray<string>
  isLeaving: boolean
  warmMs: number
  idleSinceMs: number | undefined
}

export const newTenant = Effect.fnUntraced(function* (first: Assignment): Effect.fn.Return<Tenant> {
  return {
    first,
    secrets: new Secrets(),
    started: yield* Deferred.make<Lease, RunFailure>(),
    leave: yield* Deferred.make<void>(),
    evict: yield* Deferred.make<void>(),
    agentLeft: yield* Deferred.make<void>(),
    closed: yield* Deferred.make<void>(),
    released: yield* Effect.makeLatch(false),
    strays: [],
    isLeaving: false,
    warmMs: first.settings.warmAgentSeconds * 1000,
    idleSinceMs: undefined,
  }
})

const shown = ({ secrets }: Tenant, commands: ReadonlyArray<string>): ReadonlyArray<string> =>
  commands.map((command) => leadingBytes(secrets.maskExcerpt(command), COMMAND_BYTES))

const tasksOf = ({ lease }: Tenant): ReadonlyArray<string> => lease?.agent.tasks?.() ?? []

export const knownJobsOf = (tenant: Tenant): ReadonlyArray<string> =>
  shown(tenant, [...tasksOf(tenant), ...tenant.strays])

const canOutlastAgent = ({ lease }: Tenant): boolean => lease?.place.strays?.endOthers !== undefined

/** Whether ending the agent would end some work. A sandbox that is paid for by the minute is not kept for jobs. */
export const needsItsAgent = (tenant: Tenant): boolean =>
  tenant.lease?.agent.ownTurns?.isWaiting() === true ||
  (tasksOf(tenant).length > 0 && tenant.first.session.setup.runtime !== "e2b") ||
  (tenant.strays.length > 0 && !canOutlastAgent(tenant))

const lookForStrays = Effect.fnUntraced(function* (tenant: Tenant): Effect.fn.Return<void> {
  const strays = tenant.lease?.place.strays
  if (strays !== undefined) tenant.strays = (yield* strays.list) ?? tenant.strays
})

const watchJobs = Effect.fnUntraced(function* (tenant: Tenant, jobs: JobList): Effect.fn.Return<never> {
  while (true) {
    const hasJobs = jobs.of(tenant).length > 0
    yield* hasJobs ? Effect.timeoutOption(tenant.released.await, LOOK_EVERY_MS) : tenant.released.await
    yield* tenant.released.close
    const { idleSinceMs } = tenant
    yield* Effect.sleep(FIRST_LOOK_MS)
    const hasStayedIdle = idleSinceMs !== undefined && idleSinceMs === tenant.idleSinceMs
    if (!hasJobs && !hasStayedIdle) continue
    yield* lookForStrays(tenant)
    jobs.update(tenant, knownJobsOf(tenant))
  }
})

const grownCold = Effect.fnUntraced(function* (tenant: Tenant): Effect.fn.Return<void> {
  const clock = yield* Effect.clock
  const warmMsLeft = (): number => {
    const now = clock.unsafeCurrentTimeMillis()
    return (tenant.idleSinceMs ?? now) + tenant.warmMs - now
  }
  while (true) {
    if (warmMsLeft() <= 0) yield* lookForStrays(tenant)
    const leftMs = warmMsLeft()
    if (leftMs <= 0 && !needsItsAgent(tenant)) break
    yield* Effect.sleep(leftMs > 0 ? leftMs : Math.max(tenant.warmMs, LOOK_EVERY_MS))
  }
  tenant.isLeaving = true
})

/** Ends the agent alone, and returns once its jobs have ended or are to be ended. */
const outlastAgent = Effect.fnUntraced(function* (
  tenant: Tenant,
  jobs: JobList,
  onAgentLeft: () => void,
): Effect.fn.Return<void> {
  const { lease, evict } = tenant
  if (lease?.place.strays?.endOthers === undefined) return
  const stopped = shown(tenant, tasksOf(tenant))
  yield* lease.place.strays.endOthers
  tenant.lease = { ...lease, agent: { turn: lease.agent.turn, gone: lease.agent.gone } }
  jobs.update(tenant, knownJobsOf(tenant), stopped)
  onAgentLeft()
  while (tenant.strays.length > 0 && !(yield* Deferred.isDone(evict))) {
    yield* Effect.timeoutOption(evict, LOOK_EVERY_MS)
    yield* lookForStrays(tenant)
    jobs.update(tenant, knownJobsOf(tenant))
  }
})

export const live = Effect.fnUntraced(function* (
  tenant: Tenant,
  { sink, jobs, surroundings }: { readonly sink: Sink; readonly jobs: JobList; readonly surroundings: Surroundings },
  onAgentLeft: () => void,
): Effect.fn.Return<void, RunFailure, Starting | Scope> {
  const { first, secrets } = tenant
  let stopped: ReadonlyArray<string> = []
  // The first finalizer runs last, when the processes are gone.
  yield* Effect.addFinalizer(() => Effect.sync(() => jobs.update(tenant, [], stopped)))
  const recorder = yield* makeRecorder(first.session, secrets, sink)
  tenant.recorder = recorder
  recorder.attribute(first.runId)
  const stay = Effect.gen(function* () {
    const { agent, place } = yield* startAgent(first, surroundings, recorder, secrets)
    const gone = yield* Deferred.make<RunFailure>()
    tenant.lease = { agent, place, gone }
    yield* Effect.addFinalizer(() =>
      Effect.map(canOutlastAgent(tenant) ? lookForStrays(tenant) : Effect.void, () => {
        stopped = knownJobsOf(tenant)
      }),
    )
    yield* Deferred.succeed(tenant.started, tenant.lease)
    const reason = yield* Effect.raceFirst(agent.gone, place.lost ?? Effect.never)
    tenant.isLeaving = true
    yield* Deferred.succeed(gone, maskFailure(secrets, withStderr(place, reason)))
  })
  const told = Effect.raceFirst(tenant.leave, tenant.evict)
  const timeToLeave = Effect.raceFirst(told, Effect.raceFirst(grownCold(tenant), watchJobs(tenant, jobs)))
  yield* Effect.raceFirst(stay, timeToLeave).pipe(
    Effect.onExit((exit) => {
      tenant.isLeaving = true
      return exit._tag === "Failure" ? Deferred.failCause(tenant.started, exit.cause) : Effect.void
    }),
  )
  // An agent that is cut off in mid-run leaves nothing behind.
  if (tenant.idleSinceMs === undefined || !canOutlastAgent(tenant) || (yield* Deferred.isDone(tenant.evict))) return
  yield* lookForStrays(tenant)
  if (tenant.strays.length > 0) yield* outlastAgent(tenant, jobs, onAgentLeft)
}, Effect.scoped)
