import { existsSync, statSync } from "node:fs"
import { connect, type Socket } from "node:net"
import * as Effect from "effect/Effect"
import { AGENT_RUN_VARIABLE } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { homeFile } from "./home.ts"
import { runHostEntry } from "./host-process.ts"
import { hasKeepers } from "./keepers.ts"
import { type Client, type ClientOptions, clientOptions } from "./service.ts"
import { withShortPath } from "./socket-path.ts"

const START_PATIENCE_MS = 60_000
const POLL_MS = 10
const POLLS_PER_START = 50
const SILENT_DEATHS_TOLERATED = 2

/** Whoever could write to the socket's folder could put their own socket there, and be sent the secret. */
const requirePrivateFolder = (home: string, socket: Socket): Effect.Effect<Socket, Refusal> => {
  const folder = homeFile(home, "run")
  const found = statSync(folder, { throwIfNoEntry: false })
  if (found !== undefined && found.uid === process.getuid?.() && (found.mode & 0o077) === 0)
    return Effect.succeed(socket)
  socket.destroy()
  return refusal(
    "unsafe_socket",
    `${folder} must be your own and have mode 0700. If it is yours, run: chmod 700 ${folder}`,
  )
}

/** A connection to the host, if one is listening. */
export const dial = (home: string): Effect.Effect<Socket | undefined, Refusal> =>
  Effect.async<Socket | undefined, Refusal>((resume) => {
    try {
      const socket = withShortPath(homeFile(home, "socket"), (path) => connect(path))
      socket.on("error", () => resume(Effect.succeed(undefined)))
      socket.once("connect", () => resume(Effect.suspend(() => requirePrivateFolder(home, socket))))
      return Effect.sync(() => socket.destroy())
    } catch {
      return resume(Effect.succeed(undefined))
    }
  })

/** Long enough for a host to put back a socket that was deleted. */
const SOCKET_PATIENCE_MS = 2000

/** The same, but it waits a little for a host that has recorded itself and has no socket. One that crashed leaves its socket. */
export const dialRunning = Effect.fnUntraced(function* (home: string): Effect.fn.Return<Socket | undefined, Refusal> {
  for (let waitedMs = 0; ; waitedMs += POLL_MS) {
    const isExpected = existsSync(homeFile(home, "hostRecord")) && !existsSync(homeFile(home, "socket"))
    if (!isExpected || waitedMs >= SOCKET_PATIENCE_MS) return yield* dial(home)
    yield* Effect.sleep(POLL_MS)
  }
})

const isHosted = ({ variables }: ClientOptions): boolean => variables[AGENT_RUN_VARIABLE] === "1"

/** A hosted agent was using the host, even if this is its first command. */
export const requireNotStopped = (options: ClientOptions): Effect.Effect<void, Refusal> =>
  (options.memory.hasReachedHost || isHosted(options)) && existsSync(homeFile(options.home, "stopped"))
    ? refusal("host_stopped", "The host was stopped. Start it again with: drover host start")
    : Effect.void

/** Long enough for a service manager, and for a keeper's first few tries. */
const REVIVAL_PATIENCE_MS = 15_000

/** A hosted agent waits for the host that its keeper brings back. One of its own would have the agent's sandbox and variables. */
export const dialRevived = Effect.fnUntraced(function* (
  options: ClientOptions,
): Effect.fn.Return<Socket | undefined, Refusal> {
  if (!isHosted(options) || !(yield* hasKeepers(options.home))) return undefined
  const deadline = Date.now() + REVIVAL_PATIENCE_MS
  while (Date.now() < deadline) {
    yield* Effect.sleep(POLL_MS)
    const socket = yield* dial(options.home)
    if (socket !== undefined) return socket
    yield* requireNotStopped(options)
  }
  return undefined
})

/**
 * Starts a host and connects to it. Of several that start at once, one takes the lock and the others' commands wait for it.
 * The lock's holder may instead be on its way out, so the start is tried again now and then.
 */
export const startAndDial: Effect.Effect<Socket, Refusal, Client> = Effect.gen(function* () {
  const { home } = yield* clientOptions
  const deadline = Date.now() + START_PATIENCE_MS
  let deaths = 0
  while (Date.now() < deadline) {
    const failure = yield* Effect.match(runHostEntry("serve", { foreground: false }), {
      onFailure: (error) => error,
      onSuccess: () => undefined,
    })
    const isWorthRetrying = failure?.is("host_start_failed")
      ? deaths++ < SILENT_DEATHS_TOLERATED
      : failure?.is("host_running")
    if (failure !== undefined && !isWorthRetrying) return yield* failure
    for (let poll = 0; poll < (failure?.is("host_running") ? POLLS_PER_START : 1); poll += 1) {
      const socket = yield* dial(home)
      if (socket !== undefined) return socket
      yield* Effect.sleep(POLL_MS)
    }
  }
  return yield* refusal(
    "host_start_failed",
    `A host holds the lock ${homeFile(home, "lock")} and does not answer. End it with: drover host stop --force`,
  )
})
