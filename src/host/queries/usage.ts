import * as Effect from "effect/Effect"
import type { InputOf } from "../../domain/operations/index.ts"
import { addUsage, noUsage } from "../../domain/usage.ts"
import type { Usage } from "../../domain/values.ts"
import type { Read } from "../../eventlog/reader.ts"
import { sessions } from "../../projections/sessions.ts"
import { type KeyedUsage, type UsageFilter, usageBy, usage as usageReports } from "../../projections/usage.ts"
import { MS_PER_DAY, totalsBy, usageTotals } from "../../projections/usage-totals.ts"
import type { Handler } from "../api/handler.ts"
import { resolveSession } from "./resolve.ts"
import { fromSnapshot } from "./snapshot.ts"

/** Whole days come from the totals, unless sessions must be picked by scope or by time. The rest is summed from the single reports. */
const parts = (by: NonNullable<InputOf<"usage">["by"]>, filter: UsageFilter): Read<ReadonlyArray<KeyedUsage>> => {
  const { scope, sessionId, sinceMs } = filter
  const picksSessions = scope.kind !== "all" || (by === "session" && sinceMs !== undefined)
  if (sessionId === undefined && picksSessions) return usageBy(by, filter)
  const firstDay = Math.ceil((sinceMs ?? 0) / MS_PER_DAY)
  const wholeDays = totalsBy(by, firstDay, sessionId)
  if (sinceMs === undefined) return wholeDays
  const partOfDay = usageBy(by, { ...filter, untilMs: firstDay * MS_PER_DAY })
  return Effect.zipWith(partOfDay, wholeDays, (early, whole) => [...early, ...whole])
}

export const usage: Handler<"usage"> = Effect.fnUntraced(function* (
  { by = "session", sinceMs, sessionId: prefix },
  caller,
) {
  const sessionId = prefix && (yield* resolveSession(caller, prefix)).id
  return yield* fromSnapshot([sessions, usageReports, usageTotals], () =>
    Effect.map(parts(by, { scope: caller.scope, sessionId, sinceMs }), (found) => {
      const sums = new Map<string, Usage>()
      for (const part of found) sums.set(part.key, addUsage(sums.get(part.key) ?? noUsage, part))
      const rows = [...sums]
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .map(([key, sum]) => ({ key, usage: { kind: "total" as const, ...sum } }))
      return { rows, total: { kind: "total" as const, ...found.reduce(addUsage, noUsage) } }
    }),
  )
})
