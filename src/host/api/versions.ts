import { readFileSync, statSync, writeFileSync } from "node:fs"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import compareVersions from "semver/functions/compare.js"
import isValidVersion from "semver/functions/valid.js"
import { type Caller, isOwner } from "../../domain/authority.ts"
import { type OperationName, operations } from "../../domain/operations/index.ts"
import { PROTOCOL_REVISION, VERSION } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { Lifetime } from "../core/lifetime.ts"
import { Pipeline } from "../core/pipeline.ts"
import { Home, type HomeService } from "../os/home.ts"

/** What a client says of itself. One that says nothing, such as curl, is taken to match the host. */
export interface ClientVersion {
  readonly version: string | undefined
  readonly protocolRevision: string | undefined
}

/** These must not start a host, so they must not cause one to be replaced either. */
const neverSupersede: ReadonlyArray<string> = ["host-status", "host-stop"]

/** These would do the old version's work. */
const needOwnVersion: ReadonlyArray<string> = ["projections-rebuild"]

/** The host works from inside its home, so after `mv` it is still reached there, with paths that no longer lead to it. */
export const checkHome = Effect.fnUntraced(function* (
  name: OperationName | undefined,
): Effect.fn.Return<void, Refusal, Pipeline | Lifetime | Home> {
  const home = yield* Home
  if (statSync(home.path, { throwIfNoEntry: false })?.ino === statSync(".").ino) return
  yield* (yield* Lifetime).drain("superseded")
  if (name !== undefined && (neverSupersede.includes(name) || operations[name].stable)) return
  return yield* (yield* Pipeline).activeRuns().length === 0
    ? refusal("host_closing", "The home has moved, and its host is making way for a new one.")
    : refusal(
        "host_draining",
        `The home has moved from ${home.path} during a run. Let it finish, or run: drover host stop --force`,
      )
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
  const isNewer = isValidVersion(version) !== null && compareVersions(version, VERSION) > 0
  const runs = (yield* Pipeline).activeRuns()
  if (isNewer && runs.length === 0 && isOwner(caller)) {
    const note = (yield* Home).file("successor")
    yield* Effect.ignore(Effect.try(() => writeFileSync(note, version)))
    yield* (yield* Lifetime).drain("superseded")
    return yield* refusal("host_closing", `The host of Drover ${VERSION} is making way for ${version}.`)
  }
  if (
    name !== undefined &&
    (operations[name].stable || (isSameProtocol && !(isNewer && needOwnVersion.includes(name))))
  )
    return
  const busy = isOwner(caller) ? `, and is busy with ${runs.map(({ runId }) => runId).join(", ")}` : ""
  return yield* refusal(
    "version_mismatch",
    isNewer
      ? `The host runs the older Drover ${VERSION}${busy}. Let its runs finish, or end it with: drover host stop`
      : `The host runs Drover ${VERSION}, with protocol revision ${PROTOCOL_REVISION}. This command needs that version, and you have ${version}.`,
  )
})

const SUCCESSOR_PATIENCE_MS = 10_000

/** Refuses to start for a short while after a host made way for a newer version. */
export const giveWayToSuccessor = (home: HomeService): Effect.Effect<void, Refusal> => {
  const note = home.file("successor")
  const isAwaited = Either.try(
    () =>
      Date.now() - statSync(note).mtimeMs < SUCCESSOR_PATIENCE_MS &&
      compareVersions(readFileSync(note, "utf8"), VERSION) > 0,
  )
  return Either.getOrElse(isAwaited, () => false)
    ? refusal("host_running", "A newer host is about to start in this home.")
    : Effect.void
}
