import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import type { HomeService } from "./home.ts"
import { type ProcessIdentity, processTable } from "./process-table.ts"

// What a host leaves in its home about itself. Both notes are written where there is room, and never keep it from its work.

interface HostRecord extends ProcessIdentity {
  /** The home's inode. A copy of the home has the record too, and the host that it names is not the copy's. */
  readonly home: number
}

/** The host that serves this home, or that died without exiting in order. */
export const recordedHost = (home: HomeService): ProcessIdentity | undefined =>
  Either.getOrUndefined(
    Either.try(() => {
      const record: HostRecord = JSON.parse(readFileSync(home.file("hostRecord"), "utf8"))
      return record.home === statSync(home.path).ino ? record : undefined
    }),
  )

/** Names this process as the home's host until the scope closes. Only the lock's holder may. */
export const recordHost = Effect.fnUntraced(function* (home: HomeService): Effect.fn.Return<void, never, Scope> {
  const file = home.file("hostRecord")
  const crashed = recordedHost(home)
  if (crashed !== undefined)
    yield* Effect.logWarning(`This start follows a crash: the host with pid ${crashed.pid} did not exit in order.`)
  const write = (): void => {
    const started = processTable.one(process.pid)?.started
    writeFileSync(file, JSON.stringify({ pid: process.pid, started, home: statSync(home.path).ino }))
  }
  // After a move, the path may lead to another host's record.
  const remove = (): void => {
    if (recordedHost(home)?.pid === process.pid) rmSync(file)
  }
  yield* Effect.acquireRelease(Effect.ignore(Effect.try(write)), () => Effect.ignore(Effect.try(remove)))
})

/** Tells those who would start the next host that this one was stopped on purpose. */
export const noteStop = (home: HomeService): Effect.Effect<void> =>
  Effect.ignore(Effect.try(() => writeFileSync(home.file("stopped"), "")))

export const forgetStop = (home: HomeService): Effect.Effect<void> =>
  Effect.sync(() => rmSync(home.file("stopped"), { recursive: true, force: true }))

export const SERVICE_SUCCESSOR = "service"

/** Has other hosts wait a moment for the one that a service manager starts. */
export const awaitService = (home: HomeService): Effect.Effect<void> =>
  Effect.ignore(Effect.try(() => writeFileSync(home.file("successor"), SERVICE_SUCCESSOR)))
