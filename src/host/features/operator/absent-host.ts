import { mkdirSync } from "node:fs"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type { EntryTasks, Replayable, StopResult } from "../../../domain/maintenance.ts"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import { endWith } from "../../os/end-process.ts"
import type { HomeService } from "../../os/home.ts"
import { noteStop, recordedHost } from "../../os/host-record.ts"
import type { ProcessIdentity } from "../../os/process-table.ts"
import { isLiving } from "../../os/process-table.ts"
import { receiptOfStop, unlessUnusable } from "./host-control.ts"

// A stop that no host answers, since there is none or it is frozen. It runs in a process of its own.

/** A killed process may show as gone a moment before its lock is free. */
const whileLockIsFreed = Schedule.intersect(Schedule.spaced(100), Schedule.recurs(10))

/** A host that merely has no socket may be starting or exiting, so it is asked first. */
const endHost = Effect.fnUntraced(function* (
  host: ProcessIdentity,
  isFrozen: boolean,
): Effect.fn.Return<void, Refusal> {
  if (!isFrozen && (yield* endWith(host, "SIGTERM"))) return
  yield* Effect.logWarning(`The host with pid ${host.pid} does not answer, and is being killed.`)
  if (yield* endWith(host, "SIGKILL")) return
  return yield* refusal(
    "host_unresponsive",
    `The host with pid ${host.pid} was killed and has not ended. It may be waiting for a disk that does not answer.`,
  )
})

/** Ends the recorded host and what it left running, and gives its pid if it was alive. */
const endByForce = Effect.fnUntraced(function* (
  home: HomeService,
  isFrozen: boolean,
  settle: Effect.Effect<void, Refusal>,
): Effect.fn.Return<number | null, Refusal> {
  const host = recordedHost(home)
  const living = host !== undefined && isLiving(host) ? host : undefined
  if (host === undefined && isFrozen)
    return yield* refusal(
      "host_unresponsive",
      `The host does not answer, and has not recorded its pid. Find that in ${home.file("hostLog")}, and kill it.`,
    )
  if (host === undefined) return null
  yield* noteStop(home)
  if (living !== undefined) yield* endHost(living, isFrozen)
  // A host that exits in order takes its record with it, and one that has started since has settled all that was left.
  const isUnsettled = (): boolean => recordedHost(home)?.pid === host.pid
  yield* Effect.when(settle, isUnsettled).pipe(
    Effect.retry({ while: (error) => error.is("host_running"), schedule: whileLockIsFreed }),
  )
  return living?.pid ?? null
})

/**
 * `settle` is the life of a host that stops at once.
 * A stop that finds no host still uses up its key, so that a repeat does not stop a later one.
 */
export const stopAbsentHost = Effect.fnUntraced(function* (
  home: HomeService,
  { force, isFrozen, key }: EntryTasks["stop"]["input"],
  settle: Effect.Effect<void, Refusal>,
): Effect.fn.Return<StopResult & Replayable, Refusal> {
  const receipt = receiptOfStop(home, key, force)
  const earlier = yield* unlessUnusable(receipt.earlier)
  // A host may have frozen after it took this very stop.
  const isFinished = earlier !== undefined && earlier.pid !== recordedHost(home)?.pid
  const pid = force && !isFinished ? yield* endByForce(home, isFrozen, settle) : null
  if (earlier !== undefined) return { pid: earlier.pid, replayed: true }
  yield* unlessUnusable(() => {
    mkdirSync(home.path, { recursive: true, mode: 0o700 })
    receipt.store({ pid })
  })
  return { pid, replayed: false }
})
