import { execFileSync } from "node:child_process"
import { constants, mkdirSync, openSync, rmSync, writeFileSync } from "node:fs"
import { Socket } from "node:net"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { Scope } from "effect/Scope"
import { CREDENTIAL_VARIABLE } from "../../../domain/protocol.ts"
import { Home } from "../../os/home.ts"
import { toolsFolderOf } from "../registry.ts"
import type { RunFailure } from "../run-failure.ts"
import { readLines } from "../runners/json-lines.ts"
import { onDisk } from "../runtimes/scratch.ts"
import { relay } from "./relay.ts"

// The MCP server that an agent starts is two `cat`s, which join its stdio to the keeper through named pipes.
// Unlike a port on loopback, that suits every agent, is closed to other users, and cannot be sent through a proxy.

const SYSTEM_PATH = "/usr/bin:/bin"

/** An agent may start it many times. Each makes its own two pipes, names them at the door, and sends its credential first. */
const SERVER_SCRIPT = `PATH="${SYSTEM_PATH}:$PATH"
cd "$(dirname "$0")" && mkfifo -m 600 $$.requests $$.replies || exit
exec 3<>$$.requests
echo $$ >door
exec 4<$$.replies 5<&0
echo "Bearer $${CREDENTIAL_VARIABLE}" >&3
rm $$.requests $$.replies
cat <&5 >&3 &
exec cat <&4 3>&- 5<&-
`

/** No opening waits for the other end. A pipe that is opened for both reading and writing never ends. */
const openPipe = (path: string, access: number, use: "read" | "write"): Effect.Effect<Socket, RunFailure, Scope> =>
  Effect.acquireRelease(
    onDisk(`open ${path}`, () => {
      const fd = openSync(path, access | constants.O_NONBLOCK)
      return new Socket({ fd, readable: use === "read", writable: use === "write" }).on("error", () => {})
    }),
    (pipe) => Effect.sync(() => pipe.destroy()),
  )

const serve = Effect.fnUntraced(function* (
  stem: string,
  umask: number | undefined,
): Effect.fn.Return<void, RunFailure, Home | Scope> {
  const requests = yield* openPipe(`${stem}.requests`, constants.O_RDONLY, "read")
  const replies = yield* openPipe(`${stem}.replies`, constants.O_RDWR, "write")
  yield* relay(requests, replies, umask)
}, Effect.scoped)

/** Serves Drover's tools until the scope closes, and gives the command that an agent starts as their MCP server. */
export const openToolPipes = Effect.fnUntraced(function* (
  keeperId: string,
  umask: number | undefined,
): Effect.fn.Return<ReadonlyArray<string>, RunFailure, Home | Scope> {
  const folder = toolsFolderOf(yield* Home, keeperId)
  const script = join(folder, "server.sh")
  yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(folder, { recursive: true, force: true })))
  yield* onDisk("make the pipes for Drover's tools", () => {
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    writeFileSync(script, SERVER_SCRIPT, { mode: 0o600 })
    const env = { PATH: [SYSTEM_PATH, process.env.PATH].join(":") }
    execFileSync("mkfifo", ["-m", "600", "door"], { cwd: folder, env })
  })
  const door = yield* openPipe(join(folder, "door"), constants.O_RDWR, "read")
  const fork = yield* FiberSet.makeRuntime<Home>()
  const admit = (name: string): void => {
    if (/^\d+$/.test(name)) fork(Effect.ignore(serve(join(folder, name), umask)))
  }
  fork(Effect.ignore(readLines(door, admit)))
  return ["/bin/sh", script]
})
