import { statSync } from "node:fs"
import { connect, type Socket } from "node:net"
import * as Effect from "effect/Effect"
import { homeFiles } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { homeFile, homePath } from "./home.ts"
import { runHostEntry } from "./host-process.ts"

/** The longest socket path that both Linux and macOS take. */
const SOCKET_PATH_BYTES = 100
const START_PATIENCE_MS = 60_000
const POLL_MS = 10
const POLLS_PER_START = 50
const SILENT_DEATHS_TOLERATED = 2

/** A long path is dialled from inside the home. The connect call is made at once, so the change of folder is brief. */
const openSocket = (): Socket => {
  const path = homeFile("socket")
  if (Buffer.byteLength(path) <= SOCKET_PATH_BYTES) return connect(path)
  const back = process.cwd()
  process.chdir(homePath())
  try {
    return connect(homeFiles.socket)
  } finally {
    process.chdir(back)
  }
}

/** Whoever could write to the socket's folder could put their own socket there, and be sent the secret. */
const requirePrivateFolder = (socket: Socket): Effect.Effect<Socket, Refusal> => {
  const folder = homeFile("run")
  const { uid, mode } = statSync(folder)
  if (uid === process.getuid?.() && (mode & 0o077) === 0) return Effect.succeed(socket)
  socket.destroy()
  return refusal(
    "unsafe_socket",
    `${folder} must be your own and have mode 0700. If it is yours, run: chmod 700 ${folder}`,
  )
}

/** A connection to the host, if one is listening. */
export const dial: Effect.Effect<Socket | undefined, Refusal> = Effect.async<Socket | undefined, Refusal>((resume) => {
  try {
    const socket = openSocket()
    socket.on("error", () => resume(Effect.succeed(undefined)))
    socket.once("connect", () => resume(requirePrivateFolder(socket)))
  } catch {
    resume(Effect.succeed(undefined))
  }
})

/**
 * Starts a host and connects to it. Of several that start at once, one takes the lock and the others' commands wait for it.
 * The lock's holder may instead be on its way out, so the start is tried again now and then.
 */
export const startAndDial: Effect.Effect<Socket, Refusal> = Effect.gen(function* () {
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
      const socket = yield* dial
      if (socket !== undefined) return socket
      yield* Effect.sleep(POLL_MS)
    }
  }
  return yield* refusal(
    "host_start_failed",
    `A host holds the lock ${homeFile("lock")} and does not answer. Its pid is in ${homeFile("hostLog")}.`,
  )
})
