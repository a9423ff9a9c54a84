import * as Effect from "effect/Effect"
import type { InputOf } from "../../domain/operations/index.ts"
import type { WatchRecord } from "../../domain/operations/views.ts"
import type { Refusal } from "../../domain/refusal.ts"
import type { Cursor } from "../../domain/values.ts"
import { type Client, stream } from "./client.ts"

export interface Watched {
  readonly record: WatchRecord
  /** The record as the host wrote it. */
  readonly json: string
}

/** Watches the log across lost connections. Each new one goes on from the last cursor that was handed over. */
export const watchLog = <E, R>(
  input: InputOf<"watch">,
  onRecords: (records: ReadonlyArray<Watched>) => Effect.Effect<void, E, R>,
): Effect.Effect<void, E | Refusal, R | Client> =>
  Effect.suspend(() => {
    let after: Cursor | undefined
    return stream(
      "watch",
      () =>
        after === undefined
          ? input
          : {
              ...input,
              after,
              afterSequence: undefined,
              pastErasures: input.pastErasures || input.afterSequence === 0,
            },
      (lines) => {
        const records = lines.map((json): Watched => ({ record: JSON.parse(json), json }))
        for (const { record } of records) if (record.kind === "event" || record.kind === "cursor") after = record.cursor
        return onRecords(records)
      },
    )
  })
