import * as Effect from "effect/Effect"
import type { SessionId } from "../../../domain/ids.ts"
import { type RuntimeName, runtimeNames } from "../../../domain/vocabulary.ts"
import { type Leftover, Runtimes } from "./runtime.ts"

export interface Stray extends Leftover {
  readonly runtime: RuntimeName
}

interface Spared {
  readonly id: string
  readonly reason: string
}

interface Selection {
  /** The sessions that are being erased. */
  readonly leaving: ReadonlySet<SessionId>
  /** The one session to look at, if any. */
  readonly only: SessionId | undefined
  readonly isAlive: (sessionId: SessionId) => boolean
}

/** The containers and sandboxes that `clean` may take. An engine that cannot be asked is named, and holds nothing up. */
export const selectLeftovers = Effect.fnUntraced(function* (
  { leaving, only, isAlive }: Selection,
  spare: (spared: Spared) => void,
): Effect.fn.Return<ReadonlyArray<Stray>, never, Runtimes> {
  const runtimes = yield* Runtimes
  const mayGo = ({ sessionId, inUse }: Leftover): boolean =>
    sessionId === undefined
      ? !inUse && only === undefined
      : leaving.has(sessionId) || (!inUse && !isAlive(sessionId) && (only === undefined || only === sessionId))
  const lists = yield* Effect.forEach(runtimeNames, (runtime) =>
    Effect.match(runtimes[runtime].leftovers, {
      onSuccess: (found) => found.filter(mayGo).map((leftover) => ({ ...leftover, runtime })),
      onFailure: ({ message }) => {
        spare({ id: runtime, reason: `Its leftovers cannot be listed. ${message}` })
        return []
      },
    }),
  )
  return lists.flat()
})

/** Gives those that were removed. One whose session has been spared after all stays with it. */
export const removeLeftovers = (
  doomed: ReadonlyArray<Stray>,
  erased: ReadonlyArray<SessionId>,
  spare: (spared: Spared) => void,
): Effect.Effect<ReadonlyArray<Stray>> =>
  Effect.filter(
    doomed.filter(({ inUse, sessionId }) => !inUse || erased.some((id) => id === sessionId)),
    ({ id, remove }) =>
      Effect.isSuccess(Effect.tapError(remove, ({ message }) => Effect.sync(() => spare({ id, reason: message })))),
  )
