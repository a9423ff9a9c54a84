import * as Effect from "effect/Effect"
import { attempt, Refusal, type RefusalBody } from "../../domain/refusal.ts"
import type { ReceiptKey } from "../../domain/run.ts"
import { EventLog } from "../../eventlog/event-log.ts"
import { type Receipt, Receipts } from "../../eventlog/receipts.ts"
import { Writer } from "../../eventlog/writer.ts"
import { Changes } from "../changes.ts"
import { fingerprint } from "../digest.ts"

export interface Acted<Outcome> {
  readonly outcome: Outcome
  readonly replayed: boolean
}

/**
 * Acts once for a key. `identity` is what makes two commands the same, with `contents` where those can still be read.
 * `prepare` does the slow or refusable reading, and gives the work that runs in the commit with the receipt.
 * A replay skips both, so it succeeds even if a folder or a definition has gone since.
 */
export const actOnce = Effect.fnUntraced(function* <Outcome, R>(
  key: ReceiptKey,
  identity: unknown,
  prepare: Effect.Effect<() => Receipt<Outcome>, Refusal, R>,
  contents?: unknown,
): Effect.fn.Return<Acted<Outcome>, Refusal, R | Writer | Receipts | EventLog | Changes> {
  const [writer, receipts, log, changes] = [yield* Writer, yield* Receipts, yield* EventLog, yield* Changes]
  const hash = fingerprint(identity) + (contents === undefined ? "" : fingerprint(contents))
  const find = (): Receipt<Outcome> | undefined => receipts.find<Outcome>(key, hash)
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
    })
    // What `prepare` staged must outlive the commit, even if the client has gone.
    receipt = yield* Effect.uninterruptible(commit)
  }
  while (receipt.pending) {
    const head = log.head()
    receipt = find() ?? receipt
    if (receipt.pending) yield* changes.after(head)
  }
  const { failure } = receipt.outcome as {
    readonly failure?: Omit<RefusalBody, "message"> & { readonly textAt: number }
  }
  if (failure === undefined) return { outcome: receipt.outcome, replayed }
  return yield* new Refusal({
    ...failure,
    message: log.text<"merge.failed">(failure.textAt)?.message ?? "It failed.",
  })
})
