import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { LRUCache } from "lru-cache"
import type { InputId, SessionId } from "../../domain/ids.ts"
import type { CallerEnvironment } from "../../domain/operations/control.ts"
import type { Session } from "../../domain/session.ts"
import type { KeptEnvironment } from "../../domain/values.ts"
import { EventLog } from "../../eventlog/event-log.ts"
import { Writer } from "../../eventlog/writer.ts"
import { SessionStates } from "../../projections/session-states.ts"
import type { EnvironmentShelf } from "../keeper/held-environments.ts"
import type { RunEnvironment } from "../keeper/run-environment.ts"
import { Config } from "../os/config.ts"
import { keptOf, readConnection } from "../os/connections.ts"
import { Home } from "../os/home.ts"

const SESSIONS_REMEMBERED = 1024

export interface Environment extends RunEnvironment {
  readonly kept: KeptEnvironment
}

export interface EnvironmentsService {
  /** Throws a refusal if the connection is unknown or unreadable. */
  readonly resolve: (given: CallerEnvironment) => Environment
  /** Makes it the session's last environment, and that of these inputs. Call it inside the command's transaction. */
  readonly remember: (sessionId: SessionId, inputIds: ReadonlyArray<InputId>, environment: Environment) => void
  /** Lays what the caller of `queue resume` named over the environments of the inputs that wait. */
  readonly amend: (inputIds: ReadonlyArray<InputId>, environment: Environment) => void
  /** The environment that an input was sent with, if the host still has it. */
  readonly ofInput: (inputId: InputId | undefined) => RunEnvironment | undefined
  readonly lastOf: (sessionId: SessionId) => RunEnvironment | undefined
  /** Marks inputs that an earlier host accepted. They are lost until a keeper gives them back, or someone resumes their queue. */
  readonly miss: (inputIds: ReadonlyArray<InputId>) => void
  readonly isLost: (inputId: InputId) => boolean
  /** Takes back what a keeper held through the end of a host. What this host has been sent since stands. */
  readonly recall: (shelf: EnvironmentShelf) => void
  /** The session's last environment or, once that is forgotten, what the log kept with the connection read again. */
  readonly ofSession: (session: Session) => RunEnvironment
}

const make = Effect.gen(function* () {
  const home = yield* Home
  const config = yield* Config
  const writer = yield* Writer
  const log = yield* EventLog
  const states = yield* SessionStates
  const missed = new Set<InputId>()
  const ofInputs = new Map<string, RunEnvironment>()
  const ofSessions = new LRUCache<string, RunEnvironment>({ max: SESSIONS_REMEMBERED })

  const undo: Array<() => void> = []
  writer.join({
    committed: () => void undo.splice(0),
    rolledBack: () => {
      for (const step of undo.splice(0).reverse()) step()
    },
  })
  const set = (store: typeof ofInputs | typeof ofSessions, key: string, environment: RunEnvironment): void => {
    const before = store.get(key)
    undo.push(() => (before === undefined ? store.delete(key) : store.set(key, before)))
    store.set(key, environment)
  }

  log.onCommit((events) => {
    for (const { type, data, sessionId } of events) {
      const hasEnded =
        type === "input.delivered" ||
        type === "input.withdrawn" ||
        type === "input.rejected" ||
        type === "input.unconfirmed"
      if (hasEnded) ofInputs.delete(data.inputId)
      if (hasEnded || type === "run.started") missed.delete(data.inputId)
      if (type === "queue.resumed")
        for (const { inputId } of states.getUnlessQuarantined(sessionId)?.queue.entries ?? []) missed.delete(inputId)
    }
  })

  return Environments.of({
    resolve: ({ inherited, connection, overrides, umask, allowHostDocker: allowsHostDocker = false }) => {
      const explicit = { ...readConnection(home, config.current(), connection, keptOf({ ...inherited })), ...overrides }
      const variables = { ...inherited, ...explicit }
      return { variables, explicit, allowsHostDocker, umask, kept: { variables: keptOf(variables), connection, umask } }
    },
    remember: (sessionId, inputIds, environment) => {
      // A loop that queues many inputs sends the same variables each time, and one copy serves them all.
      const last = ofSessions.get(sessionId)
      const shared = last && JSON.stringify(last) === JSON.stringify(environment) ? last : environment
      set(ofSessions, sessionId, shared)
      for (const inputId of inputIds) set(ofInputs, inputId, shared)
    },
    amend: (inputIds, environment) => {
      for (const inputId of inputIds) {
        const own = ofInputs.get(inputId) ?? environment
        set(ofInputs, inputId, {
          variables: { ...own.variables, ...environment.explicit },
          explicit: { ...own.explicit, ...environment.explicit },
          allowsHostDocker: own.allowsHostDocker || environment.allowsHostDocker,
          umask: own.umask,
        })
      }
    },
    ofInput: (inputId) => (inputId === undefined ? undefined : ofInputs.get(inputId)),
    lastOf: (sessionId) => ofSessions.peek(sessionId),
    miss: (inputIds) => {
      for (const inputId of inputIds) missed.add(inputId)
    },
    isLost: (inputId) => missed.has(inputId) && !ofInputs.has(inputId),
    recall: ({ inputs, sessions }) => {
      for (const [inputId, environment] of inputs) {
        missed.delete(inputId)
        if (environment && !ofInputs.has(inputId)) ofInputs.set(inputId, environment)
      }
      for (const [sessionId, environment] of sessions)
        if (!ofSessions.has(sessionId)) ofSessions.set(sessionId, environment)
    },
    // Leave to use the host's engine is for one input, so it never passes on to a profile's.
    ofSession: ({ id, environment }) => {
      const last = ofSessions.get(id)
      if (last !== undefined) return { ...last, allowsHostDocker: false }
      const kept = environment?.variables ?? keptOf(process.env)
      const explicit = readConnection(home, config.current(), environment?.connection, kept)
      const variables = { ...kept, ...explicit }
      return { variables, explicit, allowsHostDocker: false, umask: environment?.umask }
    },
  })
})

/** The variables that agents run with. They hold secrets, so they live here and never in the log. */
export class Environments extends Context.Tag("Environments")<Environments, EnvironmentsService>() {
  static readonly layer: Layer.Layer<Environments, never, Home | Config | Writer | EventLog | SessionStates> =
    Layer.effect(Environments, make)
}
