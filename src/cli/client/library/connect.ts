import { dirname, resolve } from "node:path"
import { fileURLToPath } from "node:url"
import { refusal } from "../../../domain/refusal.ts"
import { homeOf } from "../home.ts"
import type { ClientOptions } from "../service.ts"
import { Bridge } from "./bridge.ts"
import type { Drover, WatchOptions } from "./drover.ts"
import { DroverError } from "./error.ts"
import { eventsOn } from "./events.ts"
import { operationsOn } from "./operations.ts"
import type { ConnectOptions } from "./options.ts"
import { runsOn } from "./runs.ts"
import { followBoard, followSession } from "./views.ts"

/** The one place where the library looks at its process. */
const clientOptionsOf = (given: ConnectOptions): ClientOptions => {
  const { home, profile, credentialFile, env = process.env, start = true, signal: _, ...unknown } = given
  if (process.platform === "win32")
    throw new DroverError(refusal("unsupported_platform", "Drover runs on Linux and macOS. On Windows, use WSL."))
  // A misspelt `profile` must not leave a program with the owner's authority.
  const [stray] = Object.keys(unknown)
  if (stray !== undefined) throw new DroverError(refusal("invalid_usage", `connect() has no option "${stray}".`))
  if (home === "") throw new DroverError(refusal("invalid_usage", "The home's path is empty."))
  return {
    home: home === undefined ? homeOf(env) : resolve(home),
    variables: { ...env },
    umask: process.umask(),
    profile,
    profileCredentialFile: credentialFile && resolve(credentialFile),
    programFolder: dirname(fileURLToPath(import.meta.url)),
    mayStartHost: start,
    upgradesHost: false,
    idempotencyKey: undefined,
    memory: { hasReachedHost: false },
  }
}

/** Gives a client once the host has accepted its credential. It starts the host if none is running. */
export const connect = async (options: ConnectOptions = {}): Promise<Drover> => {
  const bridge = new Bridge(clientOptionsOf(options))
  const operations = operationsOn(bridge)
  // A view asks for the status as a run ends, which must not bring back a host that was just stopped.
  const { status } = operationsOn(bridge, { manner: "as-found" })
  const source = { ...operations, status, watch: (input: WatchOptions) => eventsOn(bridge, input) }
  const watch = (input: WatchOptions = {}): AsyncIterableIterator<unknown> =>
    input.follow === false ? source.watch(input) : bridge.untilClosed(source.watch(input))
  await operations.whoami({ signal: options.signal })
  return {
    ...operations,
    ...runsOn(operations, bridge.options),
    home: bridge.options.home,
    watch: watch as Drover["watch"],
    board: ({ signal } = {}) => bridge.untilClosed(followBoard(source, signal)),
    session: (input) => bridge.untilClosed(followSession(source, input)),
    close: () => bridge.close(),
  }
}
