import { spawn } from "node:child_process"
import { existsSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type HomeService, hasMoved } from "../os/home.ts"
import type { Keeper } from "./keeper.ts"
import { type Introduction, socketOf } from "./registry.ts"

/** The wait after each try. A host that has not come back by the last is left to the user's next command. */
const BACKOFF_MS = [1000, 2000, 4000, 8000, 16_000, 32_000, 64_000]
const LOOK_EVERY_MS = 200

/** The time that the command which asked for a restart gets to start the next host. */
const HANDOVER_MS = 3000

/** Of many keepers, only the first to get here starts a host. On a full disk, all of them do. */
const isElected = (home: HomeService, ballot: string): boolean =>
  Either.match(
    Either.try(() => symlinkSync(".", join(home.file("keepers"), ballot))),
    {
      onRight: () => true,
      onLeft: (cause) => (cause as NodeJS.ErrnoException).code !== "EEXIST",
    },
  )

const startHost = ([program = process.execPath, ...args]: ReadonlyArray<string>): void => {
  spawn(program, args, { cwd: "/", detached: true, stdio: ["ignore", "ignore", "ignore", "pipe"] })
    .on("error", () => {})
    .unref()
}

export interface Absence {
  readonly keeperId: string
  readonly lastHost: Introduction
  readonly isPlanned: boolean
  /** The tries since a host last stored something. */
  readonly tries: { count: number }
}

/** Runs while no host is attached, and starts one where that is needed. It returns when there is no more reason to wait. */
export const awaitHost = Effect.fnUntraced(function* (
  home: HomeService,
  keeper: Keeper,
  { keeperId, lastHost, isPlanned, tries }: Absence,
): Effect.fn.Return<void> {
  const firstWaitMs = Math.max(lastHost.patienceMs, isPlanned ? HANDOVER_MS : 0, BACKOFF_MS[tries.count - 1] ?? 0)
  let dueMs = performance.now() + firstWaitMs
  // Without its socket, as when the home has been deleted, no host can find this keeper.
  while (!keeper.isSpent() && existsSync(socketOf(keeperId))) {
    const waitMs = BACKOFF_MS[tries.count]
    // After `mv`, a host would make a new home where this one was.
    const isWanted = keeper.needsHost() && !existsSync(home.file("stopped")) && !hasMoved(home)
    if (waitMs !== undefined && performance.now() >= dueMs && isWanted) {
      tries.count += 1
      dueMs = performance.now() + waitMs
      if (isElected(home, `${lastHost.election}-${tries.count}`)) {
        yield* Effect.logWarning(
          `The host is gone, and the keeper ${keeperId} starts another (try ${tries.count} of ${BACKOFF_MS.length}).`,
        )
        startHost(lastHost.command)
        if (tries.count === BACKOFF_MS.length)
          yield* Effect.logWarning("If this host does not start either, its runs wait for the next command.")
      }
    }
    yield* Effect.sleep(LOOK_EVERY_MS)
  }
})
