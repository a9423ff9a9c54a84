import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { KeptEnvironment } from "../../domain/values.ts"

/** What the host takes from whoever it is working for, in place of what it inherited from whoever started it. */
export interface Surroundings {
  /** Where git and its filters are found. Only the owner can say, since they run as the host's user. */
  readonly path?: string | undefined
  readonly umask?: number | undefined
}

export class Sender extends Context.Reference<Sender>()("Sender", { defaultValue: (): Surroundings => ({}) }) {}

/** Works on a session with what it keeps, unless the owner sent something else. */
export const inSurroundingsOf =
  (kept: KeptEnvironment | undefined) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.flatMap(Sender, ({ path, umask }) =>
      path === undefined
        ? Effect.provideService(work, Sender, { path: kept?.variables.PATH, umask: kept?.umask ?? umask })
        : work,
    )

const GROUP_AND_OTHERS = 0o077

/**
 * Node has no umask for one child or one call, so the process's own is changed while `act` runs, which must not be
 * asynchronous. The owner's bits are left out, because the host's other threads may be making its own files meanwhile.
 */
export const withUmask = <A>(umask: number | undefined, act: () => A): A => {
  if (umask === undefined) return act()
  const own = process.umask(umask & GROUP_AND_OTHERS)
  try {
    return act()
  } finally {
    process.umask(own)
  }
}
