import * as Effect from "effect/Effect"
import type { ResyncReason } from "../../../domain/operations/views.ts"
import { refusal } from "../../../domain/refusal.ts"
import type { Delta, LogEvent } from "../../../domain/shapes.ts"
import { watchLog } from "../watching.ts"
import type { Bridge } from "./bridge.ts"
import type { WatchOptions } from "./drover.ts"

const whyStale: Readonly<Record<ResyncReason, string>> = {
  "unknown-host": "is from another home",
  "cursor-ahead": "is from a history that this log does not have, as after a restored backup",
  "cursor-expired": "is from before the erasure of a session that the watch covers",
}

/** The events and deltas of a watch. Its `cursor` records only serve to resume it. */
export const eventsOn = (bridge: Bridge, { signal, ...input }: WatchOptions): AsyncGenerator<LogEvent | Delta, void> =>
  bridge.iterate(
    (emit) =>
      watchLog(input, (watched) =>
        Effect.gen(function* () {
          const records = watched.map(({ record }) => record)
          // The host has decoded each event by its type's schema.
          yield* emit(records.filter(({ kind }) => kind === "event" || kind === "delta") as Array<LogEvent | Delta>)
          const last = records.at(-1)
          if (last?.kind !== "resync-required") return
          const advice = "Read again, and watch from the cursor of that answer."
          return yield* refusal("resync_required", `The cursor ${whyStale[last.reason]} (${last.reason}). ${advice}`)
        }),
      ),
    { signal },
  )
