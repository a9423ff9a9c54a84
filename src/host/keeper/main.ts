import { readFileSync } from "node:fs"
import { createServer, Socket } from "node:net"
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberHandle from "effect/FiberHandle"
import * as Layer from "effect/Layer"
import { homeFiles } from "../../domain/protocol.ts"
import { sha256 } from "../os/digest.ts"
import { Home, homeAt } from "../os/home.ts"
import { hostLog } from "../os/host-log.ts"
import { type Keeper, makeKeeper } from "./keeper.ts"
import type { Account, Order, WireToHost } from "./protocol.ts"
import { type Introduction, socketOf, unregister } from "./registry.ts"
import { awaitHost } from "./revival.ts"
import { runnerCatalog } from "./runners/catalog.ts"
import { Runners } from "./runners/runner.ts"
import { runtimeCatalog } from "./runtimes/catalog.ts"
import { Runtimes } from "./runtimes/runtime.ts"
import { wireOver } from "./socket-wire.ts"

// A keeper's entry point. It is started inside the home, and its descriptor 3 is the connection to the host that started it.

/** A host that lasts this long has started properly, even if it had nothing to store. */
const SOUND_HOST_MS = 30_000

const [homePath, keeperId] = process.argv.slice(2) as [string, string]
const home = homeAt(homePath)
const logger = hostLog(home.file("hostLog"), false)
process.title = "drover-keeper"

// The host sees the connection close, ends the agent's processes, and fails the run.
process.on("uncaughtException", (cause) => {
  Effect.runSync(Effect.provide(Effect.logFatal(`The keeper ${keeperId} crashed.`, Cause.die(cause)), logger))
  process.exit(1)
})

const isOwnersSecret = (secret: unknown): boolean =>
  Either.getOrElse(
    Either.try(() => sha256(String(secret)) === sha256(readFileSync(homeFiles.ownerSecret, "utf8"))),
    () => false,
  )

/** Gives the keeper a connection once its first line has introduced a host. */
const admit = (socket: Socket, isTrusted: boolean, keeper: Keeper, onHost: (host: Introduction) => void): void => {
  const wire = wireOver<Account, Introduction | Order>(socket)
  let heard: Parameters<WireToHost["listen"]> | undefined
  wire.listen(
    (message) => {
      if (heard !== undefined && message.type !== "introduction") return heard[0](message)
      if (message?.type !== "introduction" || !(isTrusted || isOwnersSecret(message.secret))) return wire.close()
      onHost(message)
      keeper.accept({
        ...wire,
        listen: (...listeners) => {
          heard = listeners
        },
      })
    },
    () => (heard ? heard[1]() : isTrusted && process.exit(0)),
  )
}

const keep = Effect.gen(function* () {
  const finished = yield* Deferred.make<void>()
  const finish = (): void => Deferred.unsafeDone(finished, Effect.void)
  const whileAlone = yield* FiberHandle.makeRuntime<never>()
  const tries = { count: 0 }
  let lastHost: Introduction | undefined
  let attachedAtMs = 0

  const keeper: Keeper = yield* makeKeeper(keeperId, {
    onAttached: () => {
      attachedAtMs = performance.now()
      whileAlone(Effect.void)
    },
    onProgress: () => {
      tries.count = 0
    },
    onDetached: (isPlanned) => {
      if (performance.now() - attachedAtMs >= SOUND_HOST_MS) tries.count = 0
      if (lastHost !== undefined)
        whileAlone(Effect.map(awaitHost(home, keeper, { keeperId, lastHost, isPlanned, tries }), finish))
    },
  })
  const onHost = (host: Introduction): void => {
    lastHost = host
  }
  const server = createServer((socket) => admit(socket, false, keeper, onHost))
  yield* Effect.async<void>((resume) => void server.listen(socketOf(keeperId), () => resume(Effect.void)))
  admit(new Socket({ fd: 3 }), true, keeper, onHost)

  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, finish)
  process.on("SIGHUP", () => {})
  yield* Effect.raceFirst(keeper.released, finished)
})

const foundations = Layer.mergeAll(
  Layer.succeed(Home, home),
  Layer.succeed(Runners, runnerCatalog),
  Layer.succeed(Runtimes, runtimeCatalog(home)),
  logger,
)

Effect.scoped(keep).pipe(
  Effect.tapErrorCause((cause) => Effect.logError(`The keeper ${keeperId} failed.`, cause)),
  Effect.ensuring(Effect.ignore(Effect.try(() => unregister(home, keeperId)))),
  Effect.ensuring(Effect.sync(() => process.exit(0))),
  Effect.provide(foundations),
  Effect.withTracerEnabled(false),
  Effect.runFork,
)
