import { existsSync, readdirSync } from "node:fs"
import { connect } from "node:net"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { homeFile } from "./home.ts"
import { withShortPath } from "./socket-path.ts"

const isListening = (path: string): Effect.Effect<boolean> =>
  Effect.async((resume) => {
    const socket = withShortPath(path, (shortPath) => connect(shortPath))
    socket.once("error", () => resume(Effect.succeed(false)))
    socket.once("connect", () => {
      socket.destroy()
      resume(Effect.succeed(true))
    })
  })

/** Whether any keeper of the home is alive. Their files alone do not say so, since a power cut leaves those behind. */
export const hasKeepers = (home: string): Effect.Effect<boolean> =>
  Effect.suspend(() => {
    const folder = homeFile(home, "keepers")
    const sockets = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".sock")) : []
    return Effect.exists(sockets, (name) => isListening(join(folder, name)))
  })
