import type { DataOf, TextOf } from "../events/index.ts"
import type { RunId } from "../ids.ts"
import type { Decision } from "./decision.ts"

export interface ImportedItem {
  readonly runId: RunId | undefined
  readonly timestampMs: number
  readonly data: Omit<DataOf<"item.imported">, "createdOrder">
  readonly text: TextOf<"item.imported">
}

/** Adds the items that the session does not have yet, at their own times, and gives how many that was. */
export const importItems = (decision: Decision, items: ReadonlyArray<ImportedItem>): number => {
  const taken = decision.session.importedThrough ?? 0
  const fresh = items.filter(({ data }) => data.position > taken)
  for (const { runId, timestampMs, data, text } of fresh) {
    decision.record(
      { type: "item.imported", runId, data: { createdOrder: decision.session.itemCount + 1, ...data }, text },
      timestampMs,
    )
  }
  return fresh.length
}
