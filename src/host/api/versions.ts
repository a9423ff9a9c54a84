import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import compareVersions from "semver/functions/compare.js"
import isValidVersion from "semver/functions/valid.js"
import { exceeds } from "../../domain/allowance.ts"
import { type Caller, isOwner } from "../../domain/authority.ts"
import { type OperationName, operations } from "../../domain/operations/index.ts"
import { PROTOCOL_REVISION, VERSION } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { Lifetime, Purpose } from "../core/lifetime.ts"
import { Pipeline } from "../core/pipeline.ts"
import { Home, type HomeService, hasMoved } from "../os/home.ts"
import { SERVICE_SUCCESSOR } from "../os/host-record.ts"
import { ownAllowance } from "../os/origin.ts"

/** What a client says of itself. One that says nothing, such as curl, is taken to match the host. */
export interface ClientVersion {
  readonly version: string | undefined
  readonly protocolRevision: string | undefined
}

/** These must not start a host, so they must not cause one to be replaced either. */
const neverSupersede: ReadonlyArray<string> = ["host-status", "host-stop"]

/** These would do the old version's work. */
const needOwnVersion: ReadonlyArray<string> = ["projections-rebuild"]

/** A host whose home has moved is still reached there, and makes way for one that knows the new path. */
export const checkHome = Effect.fnUntraced(function* (
  name: OperationName | undefined,
): Effect.fn.Return<void, Refusal, Pipeline | Lifetime | Home> {
  const home = yield* Home
  if (!hasMoved(home)) return
  yield* (yield* Lifetime).drain("moved")
  if (name !== undefined && (neverSupersede.includes(name) || operations[name].stable)) return
  return yield* (yield* Pipeline).activeRuns().length === 0
    ? refusal("host_closing", "The home has moved, and its host is making way for a new one.")
    : refusal(
        "host_draining",
        `The home has moved from ${home.path} during a run. Let it finish, or run: drover host stop --force`,
      )
})

/** The host starts these again and again: for search, and for agents' tools. */
const ownPrograms = [process.execPath, join(__dirname, "drover-host.cjs")]

/** A version manager or a package manager may remove the Node or the installation that a host was started from. */
export const checkInstallation = Effect.fnUntraced(function* (
  name: OperationName | undefined,
): Effect.fn.Return<void, Refusal, Pipeline | Lifetime> {
  const gone = ownPrograms.find((program) => !existsSync(program))
  if (gone === undefined || neverSupersede.includes(name ?? "")) return
  const lifetime = yield* Lifetime
  if (!lifetime.isDraining()) yield* Effect.logWarning(`${gone} is gone, so this host makes way for a new one.`)
  yield* lifetime.drain("replaced")
  if (!lifetime.isDraining())
    return yield* refusal("host_closing", `${gone} is gone, and the host is making way for a new one.`)
})

/** Has the next host be one that the caller starts, and not one of a watcher that is quicker. */
const makeWay = Effect.fnUntraced(function* (
  ...successor: readonly [version: string, allowance?: string]
): Effect.fn.Return<void, never, Lifetime | Home> {
  const note = (yield* Home).file("successor")
  yield* Effect.ignore(Effect.try(() => writeFileSync(note, successor.join("\n"))))
  yield* (yield* Lifetime).drain("replaced")
})

/** A host makes way for an owner whose agent it would hold to a lower priority or tighter limits. A service's are meant. */
export const checkAllowance = Effect.fnUntraced(function* (
  allowance: string | undefined,
  caller: Caller,
): Effect.fn.Return<void, Refusal, Pipeline | Lifetime | Home> {
  if (allowance === undefined || !isOwner(caller) || !exceeds(allowance, ownAllowance)) return
  const lifetime = yield* Lifetime
  if (lifetime.isHeld() || lifetime.isDraining() || lifetime.purpose !== "on-demand") return
  yield* Effect.logInfo("A caller has a higher priority or wider limits, so this host makes way for a new one.")
  yield* makeWay(VERSION, allowance)
  return yield* refusal("host_closing", "The host is making way for one with your priority and limits.")
})

/**
 * Lets a request through, or makes way for the newer Drover that sent it.
 * `name` is undefined for an operation that this host does not know.
 */
export const checkVersions = Effect.fnUntraced(function* (
  client: ClientVersion,
  caller: Caller,
  name: OperationName | undefined,
): Effect.fn.Return<void, Refusal, Pipeline | Lifetime | Home> {
  const { version = VERSION, protocolRevision = String(PROTOCOL_REVISION) } = client
  const isSameProtocol = protocolRevision === String(PROTOCOL_REVISION)
  if ((version === VERSION && isSameProtocol) || neverSupersede.includes(name ?? "")) return
  // It replaces the host by itself, and in a way that leaves a service to its manager.
  if (name === "host-restart") return
  const isNewer = isValidVersion(version) !== null && compareVersions(version, VERSION) > 0
  const runs = (yield* Pipeline).activeRuns()
  if (isNewer && isOwner(caller) && (runs.length === 0 || !(yield* Lifetime).isDraining())) {
    yield* makeWay(version)
    return yield* refusal("host_closing", `The host of Drover ${VERSION} is making way for ${version}.`)
  }
  if (
    name !== undefined &&
    (operations[name].stable || (isSameProtocol && !(isNewer && needOwnVersion.includes(name))))
  )
    return
  const busy = isOwner(caller) ? `, and is stopping after ${runs.map(({ runId }) => runId).join(", ")}` : ""
  return yield* refusal(
    "version_mismatch",
    isNewer
      ? `The host runs the older Drover ${VERSION}${busy}. Let its runs finish, or end it with: drover host stop`
      : `The host runs Drover ${VERSION}, with protocol revision ${PROTOCOL_REVISION}. This command needs that version, and you have ${version}.`,
  )
})

const SUCCESSOR_PATIENCE_MS = 10_000

/** Refuses to start for a short while after a host made way for a newer version, a freer caller, or its own service manager. */
export const giveWayToSuccessor = Effect.fnUntraced(function* (home: HomeService): Effect.fn.Return<void, Refusal> {
  const note = home.file("successor")
  const purpose = yield* Purpose
  const isBetter = ([version = VERSION, allowance]: ReadonlyArray<string>): boolean => {
    if (version === SERVICE_SUCCESSOR) return purpose !== "service"
    return allowance === undefined ? compareVersions(version, VERSION) > 0 : exceeds(allowance, ownAllowance)
  }
  const isAwaited = Either.try(
    () =>
      isBetter(readFileSync(note, "utf8").split("\n")) && Date.now() - statSync(note).mtimeMs < SUCCESSOR_PATIENCE_MS,
  )
  if (Either.getOrElse(isAwaited, () => false))
    return yield* refusal("host_running", "A newer host is about to start in this home.")
})
