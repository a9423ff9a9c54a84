import type { Database } from "better-sqlite3"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { refusal } from "../domain/refusal.ts"
import type { ReceiptKey } from "../domain/run.ts"
import { LogDatabase } from "./database.ts"

export interface StoredReceipt<Outcome> {
  readonly outcome: Outcome
  /** The outcome waits for an effect, whose bulletin completes it. */
  readonly pending: boolean
}

export interface ReceiptsService {
  /** The first outcome under this key. Throws a refusal unless its command's hash begins with this one. */
  readonly find: <Outcome>(key: ReceiptKey, commandHash: string) => StoredReceipt<Outcome> | undefined
  /** The outcome under this key, whatever its command was. */
  readonly outcomeOf: (key: ReceiptKey) => object | undefined
  readonly store: (key: ReceiptKey, commandHash: string, receipt: StoredReceipt<unknown>) => void
  /** Ends the wait, and replaces the fields of the outcome that `changes` has. */
  readonly complete: (key: ReceiptKey, changes: object) => void
}

export const receiptsIn = (db: Database): ReceiptsService => {
  const select = db.prepare<[string, string], { hash: string; pending: number; outcome: string }>(
    "SELECT hash, pending, outcome FROM receipts WHERE caller = ? AND key = ?",
  )
  const insert = db.prepare(
    "INSERT OR REPLACE INTO receipts (caller, key, hash, pending, outcome) VALUES (?, ?, ?, ?, ?)",
  )
  const update = db.prepare("UPDATE receipts SET pending = 0, outcome = ? WHERE caller = ? AND key = ?")

  return {
    find: ({ caller, key }, commandHash) => {
      const row = select.get(caller, key)
      if (row === undefined) return undefined
      if (row.hash.startsWith(commandHash)) return { outcome: JSON.parse(row.outcome), pending: row.pending === 1 }
      throw refusal(
        "idempotency_key_reused",
        `The key "${key}" was already used for a different command. Use a new key.`,
      )
    },
    outcomeOf: ({ caller, key }) => {
      const row = select.get(caller, key)
      return row && JSON.parse(row.outcome)
    },
    store: ({ caller, key }, commandHash, { pending, outcome }) => {
      insert.run(caller, key, commandHash, Number(pending), JSON.stringify(outcome))
    },
    complete: ({ caller, key }, changes) => {
      const row = select.get(caller, key)
      if (row?.pending === 1) update.run(JSON.stringify({ ...JSON.parse(row.outcome), ...changes }), caller, key)
    },
  }
}

export class Receipts extends Context.Tag("Receipts")<Receipts, ReceiptsService>() {
  static readonly layer: Layer.Layer<Receipts, never, LogDatabase> = Layer.effect(
    Receipts,
    Effect.map(LogDatabase, receiptsIn),
  )
}
