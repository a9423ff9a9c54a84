import { createServer, type Server } from "node:http"
import type { Socket } from "node:net"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Runtime from "effect/Runtime"
import type { Scope } from "effect/Scope"
import { homeFiles, routeOf } from "../../domain/protocol.ts"
import type { Refusal } from "../../domain/refusal.ts"
import { explainFault } from "../../eventlog/storage-faults.ts"
import { ensureOwnerSecret } from "../access/owner-secret.ts"
import { sha256 } from "../digest.ts"
import { Home } from "../home.ts"
import type { Services } from "../services.ts"
import { respond } from "./routes.ts"

export interface Listener {
  /** For how long no client has been connected. It is 0 while one is. */
  readonly quietMs: () => number
  readonly repliesUnderWay: () => number
  /** Takes no more connections and removes the socket. Those that are open are left to end with the process. */
  readonly close: Effect.Effect<void>
}

const bind = (server: Server, home: string): Effect.Effect<void, Refusal> =>
  Effect.async((resume) => {
    // A socket's path may have about 100 bytes. From inside the home it is short, however long the home's is.
    process.chdir(home)
    server.once("error", (cause) => resume(explainFault(home, cause)))
    server.listen({ path: homeFiles.socket, backlog: 4096 }, () => resume(Effect.void))
  })

/** Serves the API on the home's socket. */
export const listen: Effect.Effect<Listener, Refusal, Services | Scope> = Effect.gen(function* () {
  const home = yield* Home
  const secretFile = home.file("ownerSecret")
  const secret = yield* Effect.try({
    try: () => ensureOwnerSecret(secretFile),
    catch: (cause) => explainFault(secretFile, cause),
  })
  const ownerVerifier = sha256(secret)
  const fork = Runtime.runFork(yield* Effect.runtime<Services>())

  let [connections, requests, quietSince] = [0, 0, performance.now()]
  // A timeout on idle connections would race with the next request on them.
  const server = createServer({ requireHostHeader: false, keepAliveTimeout: 0 }, (request, response) => {
    // The reply to a stop ends only with the process, which is how its client learns of the exit.
    const weight = request.url === routeOf("host-stop") ? 0 : 1
    requests += weight
    const serving = fork(respond(request, response, ownerVerifier))
    response.once("close", () => {
      requests -= weight
      if (!response.writableEnded) fork(Fiber.interrupt(serving))
    })
  })
  server.on("connection", (socket: Socket) => {
    connections += 1
    socket.once("close", () => {
      connections -= 1
      quietSince = performance.now()
    })
  })
  yield* bind(server, home.path)
  const close = Effect.sync(() => void (server.listening && server.close()))
  yield* Effect.addFinalizer(() => close)
  return {
    quietMs: () => (connections > 0 ? 0 : performance.now() - quietSince),
    repliesUnderWay: () => requests,
    close,
  }
})
