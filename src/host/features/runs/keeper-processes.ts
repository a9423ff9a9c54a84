import { spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { mkdirSync } from "node:fs"
import { connect, type Socket } from "node:net"
import { join } from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import type { SessionId } from "../../../domain/ids.ts"
import type { Invocation } from "../../../domain/maintenance.ts"
import { Purpose } from "../../core/lifetime.ts"
import { ensureOwnerSecret } from "../../core/owner-secret.ts"
import type { Account, Order, WireToKeeper } from "../../keeper/protocol.ts"
import {
  type Introduction,
  type KeeperNote,
  livingKeepers,
  register,
  socketOf,
  sweep,
  unregister,
} from "../../keeper/registry.ts"
import { wireOver } from "../../keeper/socket-wire.ts"
import { Home } from "../../os/home.ts"
import { isLiving, type ProcessIdentity, processTable } from "../../os/process-table.ts"

/** A keeper passes text on and waits, so its size counts for more than its speed. */
const NODE_FLAGS = ["--max-semi-space-size=1", "--v8-pool-size=1", "--optimize-for-size", "--no-opt", "--no-sparkplug"]

const SERVICE_MANAGER_MS = 5000
const POLL_MS = 10

/** How long a keeper that is alive gets to open its socket. */
const SOCKET_PATIENCE_MS = 30_000

export interface KeeperProcess {
  readonly keeperId: string
  readonly sessionId: SessionId
  /** An earlier host started it, so it may hold what this one does not know. */
  readonly isFound: boolean
  /** What is sent before it has connected waits. */
  readonly wire: WireToKeeper
  /** Ends it at once, if it is still there. Its agent is left to be reaped. */
  readonly kill: Effect.Effect<void>
}

export interface KeeperProcessesService {
  /** Throws if the system refuses. What is sent to it right away reaches it even if the host then dies. */
  readonly start: (sessionId: SessionId) => KeeperProcess
  /** The keepers that earlier hosts of this home left, the oldest first. */
  readonly find: () => ReadonlyArray<KeeperProcess>
}

const newName = (): string => randomBytes(6).toString("hex")

/** A keeper that was started a moment ago may not be listening yet. */
const dialWhileLiving = (note: KeeperNote): WireToKeeper & { readonly send: (line: Introduction | Order) => void } => {
  const deadlineMs = performance.now() + SOCKET_PATIENCE_MS
  const unsent: Array<Introduction | Order> = []
  let connected: ReturnType<typeof wireOver<Introduction | Order, Account>> | undefined
  let isClosed = false
  return {
    send: (message) => (connected ? connected.send(message) : void unsent.push(message)),
    listen: (onMessage, onClose) => {
      const retry = (): void => {
        if (isClosed || !isLiving(note) || performance.now() > deadlineMs) onClose()
        else setTimeout(dial, POLL_MS)
      }
      const dial = (): void => {
        const socket = connect(socketOf(note.keeperId)).once("error", retry)
        socket.once("connect", () => {
          connected = wireOver(socket.off("error", retry))
          connected.listen(onMessage, onClose)
          for (const message of unsent.splice(0)) connected.send(message)
          if (isClosed) connected.close()
        })
      }
      dial()
    },
    close: () => {
      isClosed = true
      connected?.close()
    },
  }
}

const make = Effect.gen(function* () {
  const home = yield* Home
  const invocation: Invocation = { task: "serve", home: home.path, foreground: false, isRevival: true }
  const command = [
    process.execPath,
    ...process.execArgv,
    join(__dirname, "drover-host.cjs"),
    JSON.stringify(invocation),
  ]
  const patienceMs = (yield* Purpose) === "service" ? SERVICE_MANAGER_MS : 0
  const election = newName()
  const introduction = (secret: string | undefined): Introduction => ({
    type: "introduction",
    secret,
    command,
    patienceMs,
    election,
  })

  const kill = Effect.fnUntraced(function* (keeperId: string, identity: ProcessIdentity): Effect.fn.Return<void> {
    if (isLiving(identity)) Either.try(() => process.kill(identity.pid, "SIGKILL"))
    while (isLiving(identity)) yield* Effect.sleep(POLL_MS)
    Either.try(() => unregister(home, keeperId))
  })

  return KeeperProcesses.of({
    start: (sessionId) => {
      const keeperId = `${sessionId}-${newName()}`
      mkdirSync(home.file("keepers"), { recursive: true, mode: 0o700 })
      const args = [...NODE_FLAGS, join(__dirname, "drover-keeper.cjs"), home.path, keeperId]
      const child = spawn(process.execPath, args, {
        cwd: home.path,
        detached: true,
        stdio: ["ignore", "ignore", "ignore", "pipe"],
      })
      child.on("error", () => {}).unref()
      const identity = child.pid === undefined ? undefined : processTable.one(child.pid)
      try {
        if (identity === undefined) throw new Error(`${process.execPath} did not start`)
        register(home, { keeperId, sessionId, pid: identity.pid, started: identity.started })
      } catch (cause) {
        child.kill("SIGKILL")
        throw cause
      }
      const wire = wireOver<Introduction | Order, Account>(child.stdio[3] as Socket)
      wire.send(introduction(undefined))
      return { keeperId, sessionId, isFound: false, wire, kill: kill(keeperId, identity) }
    },
    find: () => {
      const notes = livingKeepers(home)
      sweep(home, notes)
      // Their sockets are named from inside the home.
      process.chdir(home.path)
      return notes.map((note) => {
        const wire = dialWhileLiving(note)
        wire.send(introduction(ensureOwnerSecret(home.file("ownerSecret"))))
        return {
          keeperId: note.keeperId,
          sessionId: note.sessionId,
          isFound: true,
          wire,
          kill: kill(note.keeperId, note),
        }
      })
    },
  })
})

/** Keepers as processes of the operating system. A simulation supplies its own. */
export class KeeperProcesses extends Context.Tag("KeeperProcesses")<KeeperProcesses, KeeperProcessesService>() {
  static readonly layer: Layer.Layer<KeeperProcesses, never, Home> = Layer.effect(KeeperProcesses, make)
}
