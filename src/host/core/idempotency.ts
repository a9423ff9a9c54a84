import * as Effect from "effect/Effect"
import type { SessionId } from "../../domain/ids.ts"
import { attempt, Refusal, type RefusalBody, refusal } from "../../domain/refusal.ts"
import type { ReceiptKey } from "../../domain/run.ts"
import { EventLog } from "../../eventlog/event-log.ts"
import { Receipts, type StoredReceipt } from "../../eventlog/receipts.ts"
import { type Urgency, Writer } from "../../eventlog/writer.ts"
import { fingerprint } from "../os/digest.ts"
import { Changes } from "./changes.ts"

export interface Acted<Outcome> {
  readonly outcome: Outcome
  readonly replayed: boolean
}

/** The fields by which an outcome names the sessions that its command was about. */
interface SessionOutcome {
  readonly sessionId?: SessionId | undefined
  readonly parentSessionId?: SessionId | undefined
  readonly targetSessionId?: SessionId | undefined
  readonly afterSequence?: number | undefined
}

/** A receipt holds no free text. It names the event that has a failure's message, or the rest of the outcome. */
interface TextPointers {
  readonly failure?: Omit<RefusalBody, "message"> & { readonly textAt: number }
  readonly textAt?: number
}

export const erasedSince = (sessionId: SessionId): Refusal =>
  refusal(
    "session_erased",
    `This key has acted, and its session ${sessionId} was erased since. To act again, use a new key.`,
  )

/** Refuses a key whose session has been erased, since its first outcome would name a session that is not there. */
export const requireKeyNotErased = Effect.fnUntraced(function* (
  key: ReceiptKey,
): Effect.fn.Return<void, Refusal, Receipts | EventLog> {
  const log = yield* EventLog
  const outcome: SessionOutcome = (yield* Receipts).outcomeOf(key) ?? {}
  const { sessionId, parentSessionId, targetSessionId, afterSequence = 0 } = outcome
  const erased = [sessionId, parentSessionId, targetSessionId].find(
    (id) => id !== undefined && log.erasedAt(id) > afterSequence,
  )
  if (erased !== undefined) return yield* erasedSince(erased)
})

/**
 * Acts once for a key. `identity` is what makes two commands the same, with `contents` where those can still be read.
 * `prepare` does the slow or refusable reading, and gives the work that runs in the commit with the receipt.
 * A replay skips both, so it succeeds even if a folder or a definition has gone since.
 */
export const actOnce = Effect.fnUntraced(function* <Outcome, R>(
  key: ReceiptKey,
  identity: unknown,
  prepare: Effect.Effect<() => StoredReceipt<Outcome>, Refusal, R>,
  contents?: unknown,
  urgency?: Urgency,
): Effect.fn.Return<Acted<Outcome>, Refusal, R | Writer | Receipts | EventLog | Changes> {
  const writer = yield* Writer
  const receipts = yield* Receipts
  const log = yield* EventLog
  const changes = yield* Changes
  const hash = fingerprint(identity) + (contents === undefined ? "" : fingerprint(contents))
  const find = (): StoredReceipt<Outcome> | undefined => receipts.find<Outcome>(key, hash)
  let receipt = yield* attempt(find)
  let replayed = true
  if (receipt === undefined) {
    const act = yield* prepare
    const commit = writer.transact(() => {
      // The same key may have committed while this command was being prepared.
      const earlier = find()
      replayed = earlier !== undefined
      if (earlier !== undefined) return earlier
      const made = act()
      receipts.store(key, hash, made)
      return made
    }, urgency)
    // What `prepare` staged must outlive the commit, even if the client has gone.
    receipt = yield* Effect.uninterruptible(commit)
  }
  if (replayed) yield* requireKeyNotErased(key)
  while (receipt.pending) {
    const head = log.head()
    receipt = find() ?? receipt
    if (receipt.pending) yield* changes.after(head)
  }
  const { failure, textAt, ...outcome } = receipt.outcome as TextPointers
  if (failure !== undefined)
    return yield* new Refusal({
      ...failure,
      message: log.text<"merge.failed">(failure.textAt)?.message ?? "It failed.",
    })
  return { outcome: { ...outcome, ...(textAt !== undefined && log.text(textAt)) } as Outcome, replayed }
})

/** What work that takes several commits knows of its key. */
export interface Attempt<Plan> {
  /** What an earlier attempt set out to do, if that was cut short. */
  readonly earlierPlan: Plan | undefined
  /** Binds the key to a plan. Call it before the first change. */
  readonly commitTo: (plan: Plan) => Effect.Effect<void, Refusal>
}

const keysAtWork = new WeakMap<object, Map<string, Effect.Latch>>()

/** A repeat that comes while the first attempt is at work waits for it. */
const aloneWithKey = Effect.fnUntraced(function* <A, R>(
  { caller, key }: ReceiptKey,
  work: Effect.Effect<A, Refusal, R>,
): Effect.fn.Return<A, Refusal, R | Receipts> {
  const receipts = yield* Receipts
  const atWork = keysAtWork.get(receipts) ?? new Map<string, Effect.Latch>()
  keysAtWork.set(receipts, atWork)
  const name = `${caller} ${key}`
  const done = Effect.unsafeMakeLatch()
  const take = Effect.sync(() => {
    const before = atWork.get(name)
    atWork.set(name, done)
    return before
  })
  return yield* Effect.acquireUseRelease(
    Effect.flatMap(take, (before) => before?.await ?? Effect.void),
    () => work,
    () => {
      if (atWork.get(name) === done) atWork.delete(name)
      return done.open
    },
  )
})

/**
 * Acts once for a key, for work that takes several commits and that can go on from wherever it was cut.
 * The receipt is stored at the end. `kept` leaves out of it what a receipt must not hold.
 */
export const actOnceInSteps = <Outcome, R, Plan = never>(
  key: ReceiptKey,
  identity: unknown,
  work: (attempt: Attempt<Plan>) => Effect.Effect<Outcome, Refusal, R>,
  kept: (outcome: Outcome) => Outcome = (outcome) => outcome,
): Effect.Effect<Acted<Outcome>, Refusal, R | Writer | Receipts> =>
  aloneWithKey(
    key,
    Effect.gen(function* () {
      const writer = yield* Writer
      const receipts = yield* Receipts
      const hash = fingerprint(identity)
      const store = (receipt: StoredReceipt<Outcome | Plan>): Effect.Effect<void, Refusal> =>
        writer.transact(() => {
          // Another command may have taken the key meanwhile, which this refuses.
          receipts.find(key, hash)
          receipts.store(key, hash, receipt)
        })
      const earlier = yield* attempt(() => receipts.find(key, hash))
      if (earlier?.pending === false) return { outcome: earlier.outcome as Outcome, replayed: true }
      const outcome = yield* work({
        earlierPlan: earlier?.outcome as Plan | undefined,
        commitTo: (plan) => store({ outcome: plan, pending: true }),
      })
      yield* store({ outcome: kept(outcome), pending: false })
      return { outcome, replayed: false }
    }),
  )
