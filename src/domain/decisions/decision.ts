import type { Caller } from "../authority.ts"
import type { DataOf, Event, EventOf, NewEvent, TextOf } from "../events.ts"
import type { NewId } from "../ids.ts"
import type { SteerReceipt } from "../operations/control.ts"
import type { ReceiptKey } from "../run.ts"
import { evolve, initialSession, type Session } from "../session.ts"
import type { AuthorizationMode } from "../vocabulary.ts"

/** What a decision may know besides the session. The host supplies it, so deciding does no I/O. */
export interface Facts {
  readonly caller: Caller
  readonly idempotencyKey: string
  readonly nowMs: number
  readonly nextSequence: number
  readonly newId: NewId
  readonly draining: boolean
  readonly activeRuns: number
  readonly maxActiveRuns: number
  /** The variables that the agent's definition needs and that a queued input's environment, or a new one's, lacks. */
  readonly missingVariables: (inputId?: string) => ReadonlyArray<string>
  /** An author's cap as it is today. It is undefined for one that has been revoked. */
  readonly capOf: (author: string) => AuthorizationMode | undefined
  /** The SHA-256 of the input text stored under a sequence. */
  readonly textDigest: (textAt: number) => string
  /** Whether the session ever had a request whose id starts like this. */
  readonly hadRequest: (prefix: string) => boolean
}

/** Completes the pending receipt of a steer. Without `receipt`, the stored one stands. */
export interface Settlement extends ReceiptKey {
  readonly receipt?: SteerReceipt | undefined
}

/**
 * The events of one command, folded as they are recorded so that each step sees the last.
 * A decider refuses by throwing a `Refusal`, and the decision is then dropped whole.
 */
export class Decision {
  readonly events: Array<Event> = []
  readonly settlements: Array<Settlement> = []
  /** The outcome depends on an effect, and a later report completes it. */
  pending = false

  constructor(
    public session: Session,
    readonly facts: Facts,
  ) {}

  static creating(facts: Facts, data: DataOf<"session.created">, text: TextOf<"session.created">): Decision {
    const created: EventOf<"session.created"> = {
      type: "session.created",
      data,
      text,
      textAt: facts.nextSequence,
      sequence: facts.nextSequence,
      timestamp: facts.nowMs,
      caller: facts.caller.id,
      sessionId: facts.newId("dr"),
    }
    const decision = new Decision(initialSession(created), facts)
    decision.events.push(created)
    return decision
  }

  /** Records an event and returns its sequence. */
  record(event: NewEvent): number {
    const sequence = this.facts.nextSequence + this.events.length
    const recorded: Event = {
      ...event,
      textAt: event.text === undefined ? event.textAt : sequence,
      sequence,
      timestamp: this.facts.nowMs,
      caller: this.facts.caller.id,
      sessionId: this.session.id,
    }
    this.events.push(recorded)
    this.session = evolve(this.session, recorded)
    return sequence
  }
}
