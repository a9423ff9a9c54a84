import * as Effect from "effect/Effect"
import { isLiving, type ProcessIdentity } from "./process-table.ts"

const POLL_MS = 10
const EXIT_PATIENCE_MS = 10_000

/** Signals a process, waits a while for its end, and says whether it is gone. */
export const endWith = Effect.fnUntraced(function* (
  target: ProcessIdentity,
  signal: NodeJS.Signals,
): Effect.fn.Return<boolean> {
  if (isLiving(target)) yield* Effect.ignore(Effect.try(() => process.kill(target.pid, signal)))
  for (let waitedMs = 0; isLiving(target) && waitedMs < EXIT_PATIENCE_MS; waitedMs += POLL_MS)
    yield* Effect.sleep(POLL_MS)
  return !isLiving(target)
})
