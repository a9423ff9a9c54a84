import { existsSync } from "node:fs"
import { createServer, type Server } from "node:http"
import type { Socket } from "node:net"
import { withTracerDisabledWhenEffect } from "@effect/platform/HttpMiddleware"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { Scope } from "effect/Scope"
import { homeFiles, routeOf } from "../../domain/protocol.ts"
import { attempt, type Refusal } from "../../domain/refusal.ts"
import { explainFault } from "../../eventlog/storage-faults.ts"
import { Lifetime } from "../core/lifetime.ts"
import { ensureOwnerSecret } from "../core/owner-secret.ts"
import { Config } from "../os/config.ts"
import { sha256 } from "../os/digest.ts"
import { writeDurably } from "../os/durable-files.ts"
import { Home } from "../os/home.ts"
import { makePrivateFolder } from "../os/home-lock.ts"
import { noteStop } from "../os/host-record.ts"
import type { Serving } from "./handlers.ts"
import { beatUntilReply } from "./heartbeat.ts"
import { httpApp } from "./routes.ts"

export interface Listener {
  /** For how long no client has been connected. It is 0 while one is. */
  readonly quietMs: () => number
  readonly repliesUnderWay: () => number
  /** Takes no more connections and removes the socket. Those that are open are left to end with the process. */
  readonly close: Effect.Effect<void>
}

const bind = (server: Server, home: string): Effect.Effect<void, Refusal> =>
  Effect.async((resume) => {
    server.once("error", (cause) => resume(explainFault(home, cause)))
    server.listen({ path: homeFiles.socket, backlog: 4096 }, () => resume(Effect.void))
  })

const MEND_EVERY = "500 millis"

/** Their replies end only with the process, which is how their clients learn of the exit. */
const routesUntilExit: ReadonlyArray<string | undefined> = [
  routeOf("host-stop"),
  routeOf("host-start"),
  routeOf("host-restart"),
]

/** Puts the socket and the secret back if `run/` was deleted, since no other host can take this one's place. */
const mendRunFolder = Effect.fnUntraced(function* (
  server: Server,
  secret: string,
): Effect.fn.Return<void, Refusal, Home | Lifetime> {
  const home = yield* Home
  const hasSocket = existsSync(homeFiles.socket)
  const isHomeBeingDeleted = !existsSync(homeFiles.lock)
  if (isHomeBeingDeleted || (hasSocket && existsSync(homeFiles.ownerSecret))) return
  yield* attempt(() => {
    makePrivateFolder(homeFiles.run)
    writeDurably(homeFiles.ownerSecret, secret)
  })
  if ((yield* Lifetime).isStopping()) yield* noteStop(home)
  if (!hasSocket) yield* bind(server.close(), home.path)
  yield* Effect.logWarning("Files in run/ were deleted, and have been put back.")
})

/** Serves the API on the home's socket. */
export const listen: Effect.Effect<Listener, Refusal, Serving | Scope> = Effect.gen(function* () {
  const home = yield* Home
  const config = yield* Config
  const secretFile = home.file("ownerSecret")
  const secret = yield* Effect.try({
    try: () => ensureOwnerSecret(secretFile),
    catch: (cause) => explainFault(secretFile, cause),
  })
  // The platform would prepare a span for each request even with no tracer, and copy the services several times over.
  const handle = yield* NodeHttpServer.makeHandler(yield* httpApp(sha256(secret))).pipe(
    withTracerDisabledWhenEffect(() => true),
    Effect.mapInputContext((_: Context.Context<never>) => Context.empty()),
  )

  let connections = 0
  let requests = 0
  let quietSince = performance.now()
  // A timeout on idle connections would race with the next request on them.
  const server = createServer({ requireHostHeader: false, keepAliveTimeout: 0 }, (request, response) => {
    const weight = routesUntilExit.includes(request.url) ? 0 : 1
    requests += weight
    response.once("close", () => {
      requests -= weight
    })
    beatUntilReply(request, response, config.current().heartbeatSeconds)
    handle(request, response)
  })
  server.on("connection", (socket: Socket) => {
    connections += 1
    socket.once("close", () => {
      connections -= 1
      quietSince = performance.now()
    })
  })
  // A socket's path may have about 100 bytes. From inside the home it is short, however long the home's is.
  process.chdir(home.path)
  yield* bind(server, home.path)
  const mending = yield* mendRunFolder(server, secret).pipe(
    Effect.ignore,
    Effect.delay(MEND_EVERY),
    Effect.forever,
    Effect.interruptible,
    Effect.forkScoped,
  )
  const close = Effect.map(Fiber.interrupt(mending), () => void (server.listening && server.close()))
  yield* Effect.addFinalizer(() => close)
  return {
    quietMs: () => (connections > 0 ? 0 : performance.now() - quietSince),
    repliesUnderWay: () => requests,
    close,
  }
})
