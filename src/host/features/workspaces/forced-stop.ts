import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Lifetime } from "../../core/lifetime.ts"
import { Home } from "../../os/home.ts"
import { endFamily } from "../../os/process-family.ts"
import { gitFamilyOf, worktreesFolderOf } from "./worktrees.ts"

/** Enough for an ordinary merge to finish writing. */
const GRACE_MS = 2000

/** Ends the git processes of this home's worktrees, with the filters that they started. */
export const endGit: Effect.Effect<void, never, Home> = Effect.flatMap(Home, (home) =>
  endFamily({ id: gitFamilyOf(worktreesFolderOf(home)), known: [] }),
)

/** Git has no time limit, since a large checkout rightly takes long. Only a forced stop cuts it short, and then there is no result. */
export const unlessForced = Effect.fnUntraced(function* <A, E, R>(
  work: Effect.Effect<A, E, R>,
): Effect.fn.Return<Option.Option<A>, E, R | Home | Lifetime> {
  const cut = Effect.zipRight((yield* Lifetime).forced, Effect.delay(Effect.succeedNone, GRACE_MS))
  const result = yield* Effect.raceFirst(Effect.interruptible(Effect.asSome(work)), Effect.interruptible(cut))
  if (Option.isNone(result)) yield* endGit
  return result
})
