import * as Effect from "effect/Effect"
import { daysIn, QUARTER_HOUR_MS } from "../../../domain/days.ts"
import type { InputOf } from "../../../domain/operations/index.ts"
import { refusal } from "../../../domain/refusal.ts"
import { addUsage, noUsage } from "../../../domain/usage.ts"
import type { Usage } from "../../../domain/values.ts"
import type { Read } from "../../../eventlog/reader.ts"
import { sessions } from "../../../projections/sessions.ts"
import { type KeyedUsage, type UsageFilter, usageBy, usage as usageUpdates } from "../../../projections/usage.ts"
import { MS_PER_DAY, totalsBy, usageTotals } from "../../../projections/usage-totals.ts"
import type { Handler } from "../../core/handler.ts"
import { resolveSession } from "../../core/resolve.ts"
import type { Querying } from "../../core/snapshot.ts"
import { fromSnapshot } from "../../core/snapshot.ts"

/** Whole days come from the totals, unless sessions must be picked by scope or by time. The rest is summed from the single updates. */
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

/** The totals are kept by days of UTC, so those of another zone are summed from the single updates. */
const partsByLocalDay = (timeZone: string, filter: UsageFilter): Read<ReadonlyArray<KeyedUsage>> => {
  const dayOf = daysIn(timeZone)
  if (dayOf === undefined)
    return refusal("invalid_request", "timeZone must be a name such as Asia/Tokyo, or an offset such as +05:30.")
  return Effect.map(usageBy("quarterHour", filter), (quarters) =>
    quarters.map((part) => ({ ...part, key: dayOf(Number(part.key) * QUARTER_HOUR_MS) })),
  )
}

export const usage: Handler<"usage", Querying> = Effect.fnUntraced(function* (
  { by = "session", sinceMs, sessionId: prefix, timeZone = "UTC" },
  caller,
) {
  const sessionId = prefix === undefined ? undefined : (yield* resolveSession(caller, prefix)).id
  const filter = { scope: caller.scope, sessionId, sinceMs }
  const reading = by === "day" && timeZone !== "UTC" ? partsByLocalDay(timeZone, filter) : parts(by, filter)
  return yield* fromSnapshot([sessions, usageUpdates, usageTotals], () =>
    Effect.map(reading, (found) => {
      const sums = new Map<string, Usage>()
      for (const part of found) sums.set(part.key, addUsage(sums.get(part.key) ?? noUsage, part))
      const rows = [...sums]
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .map(([key, sum]) => ({ key, usage: { kind: "total" as const, ...sum } }))
      return { rows, total: { kind: "total" as const, ...found.reduce(addUsage, noUsage) } }
    }),
  )
})
