import type { Caller } from "../authority.ts"
import type { DataOf, Event, EventOf, NewSessionEvent, TextOf } from "../events/index.ts"
import type { InputId, NewId, SessionId } from "../ids.ts"
import type { ActiveRun } from "../operations/administration.ts"
import type { ReceiptKey } from "../run.ts"
import { evolve, initialSession, type Session } from "../session.ts"
import type { Question } from "../values.ts"
import type { AuthorizationMode } from "../vocabulary.ts"

export interface Capacity {
  readonly maxActiveRuns: number
  readonly maxWorkersPerParent: number
  readonly maxDepth: number
}

/** What a decision may know besides its session. The host supplies it, so deciding does no I/O. */
export interface Facts {
  readonly caller: Caller
  readonly idempotencyKey: string
  readonly nowMs: number
  readonly nextSequence: number
  readonly newId: NewId
  readonly draining: boolean
  readonly capacity: Capacity
  readonly activeRuns: ReadonlyArray<ActiveRun & { readonly ancestors: ReadonlyArray<SessionId> }>
  /** Another session, unless it is gone or cannot be read. */
  readonly session: (sessionId: SessionId) => Session | undefined
  /** The variables that the agent's definition needs and that a queued input's environment, or a new one's, lacks. */
  readonly missingVariables: (session: Session, inputId?: InputId) => ReadonlyArray<string>
  /** Whether the environment that a waiting input may have come with has died with a host. */
  readonly isEnvironmentLost: (inputId: InputId) => boolean
  /** An author's cap as it is today. It is undefined for one that has been revoked. */
  readonly capOf: (author: string) => AuthorizationMode | undefined
  /** The SHA-256 of the input text stored under a sequence. */
  readonly textDigest: (textAt: number) => string
  /** What the request that opened at a sequence asks. */
  readonly questionsAt: (sequence: number) => ReadonlyArray<Question>
  readonly isFolder: (path: string) => boolean
  /** Whether a session ever had a request whose id starts like this. */
  readonly hadRequest: (sessionId: SessionId, prefix: string) => boolean
}

/** Completes a pending receipt, and replaces the fields of its outcome that `changes` has. */
export interface Settlement extends ReceiptKey {
  readonly changes?: object | undefined
}

/** A session that is about to be made. Its worktree is named after it, so its id comes first. */
export type Blueprint = (sessionId: SessionId) => {
  readonly data: DataOf<"session.created">
  readonly text: TextOf<"session.created">
}

/** All that one command decided, in every session that it touched. */
export class Verdict {
  readonly events: Array<Event> = []
  readonly settlements: Array<Settlement> = []
  readonly decisions = new Map<SessionId, Decision>()
  /** The outcome depends on an effect, and a later bulletin completes it. */
  pending = false

  constructor(readonly facts: Facts) {}

  on(session: Session): Decision {
    const decision = this.decisions.get(session.id) ?? new Decision(session, this)
    this.decisions.set(session.id, decision)
    return decision
  }

  onOther(sessionId: SessionId): Decision | undefined {
    const session = this.decisions.get(sessionId)?.session ?? this.facts.session(sessionId)
    return session && this.on(session)
  }

  /** An imported session brings its own id and time. */
  create(blueprint: Blueprint, { sessionId = this.facts.newId("session"), atMs = this.facts.nowMs } = {}): Decision {
    const created = this.stamp(sessionId, { type: "session.created", ...blueprint(sessionId) }, atMs)
    const decision = this.on(initialSession(created as EventOf<"session.created">))
    if (decision.session.setup.worktree !== undefined) {
      decision.record({ type: "worktree.requested", data: { idempotencyKey: this.facts.idempotencyKey } })
      this.pending = true
    }
    return decision
  }

  /** Gives an event its place in the log. */
  stamp(sessionId: SessionId, event: NewSessionEvent, timestamp = this.facts.nowMs): Event {
    const { nextSequence, caller } = this.facts
    const sequence = nextSequence + this.events.length
    const textAt = event.text === undefined ? event.textAt : sequence
    // V8 is several times slower at adding fields after a spread.
    const stamped: Event = Object.assign({}, event, { textAt, sequence, timestamp, caller: caller.id, sessionId })
    this.events.push(stamped)
    return stamped
  }
}

/**
 * One session's part of a verdict. Events are folded as they are recorded, so that each step sees the last.
 * A decider refuses by throwing a `Refusal`, and the verdict is then dropped whole.
 */
export class Decision {
  constructor(
    public session: Session,
    readonly verdict: Verdict,
  ) {}

  get facts(): Facts {
    return this.verdict.facts
  }

  /** Records an event and returns its sequence. */
  record(event: NewSessionEvent, atMs?: number): number {
    const stamped = this.verdict.stamp(this.session.id, event, atMs)
    this.session = evolve(this.session, stamped)
    return stamped.sequence
  }
}
