import * as Effect from "effect/Effect"
import { jsonLine } from "../../domain/json-line.ts"
import type { WaitSnapshot } from "../../domain/operations/views.ts"
import { query } from "../client/client.ts"
import { Output, print, whileRead } from "../output/output.ts"
import type { Action } from "../parsing/command.ts"

// A snapshot holds only the start of a very long reply. The rest is copied from the transcript, a page at a time.

const forEachPiece = (
  snapshot: WaitSnapshot,
  write: (text: string, isLast: boolean) => Effect.Effect<void>,
): Action<void> =>
  Effect.gen(function* () {
    if (snapshot.final !== null) yield* write(snapshot.final, snapshot.final_cursor === undefined)
    for (let cursor = snapshot.final_cursor; cursor !== undefined; ) {
      const { outcome } = yield* query("items", { sessionId: snapshot.session_id, cursor })
      cursor = outcome.nextCursor
      yield* write(outcome.items.map(({ text }) => text).join(""), cursor === undefined)
    }
  }).pipe(whileRead)

/** Writes a run's last reply, without its last line break. */
export const writeReply = (snapshot: WaitSnapshot): Action<void> =>
  Effect.flatMap(Output, ({ out }) =>
    forEachPiece(snapshot, (text, isLast) => out.write(isLast ? text.replace(/\n$/, "") : text)),
  )

/** Prints a snapshot as one line of JSON, with the whole reply as its `final`. */
export const printSnapshotJson = (snapshot: WaitSnapshot): Action<void> =>
  Effect.gen(function* () {
    if (snapshot.final_cursor === undefined) return yield* print(jsonLine(snapshot))
    const { out } = yield* Output
    const others = { ...snapshot, final: undefined, final_truncated: undefined, final_cursor: undefined }
    yield* out.write(`${jsonLine(others).slice(0, -1)},"final":"`)
    yield* forEachPiece(snapshot, (text) => out.write(jsonLine(text).slice(1, -1)))
    yield* print('"}')
  })
