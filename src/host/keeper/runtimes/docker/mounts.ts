import { existsSync, mkdirSync, statSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import * as Effect from "effect/Effect"
import { isInside } from "../../../../domain/authority.ts"
import { isCheckout, resolveLinks } from "../../../os/folders.ts"
import type { HomeService } from "../../../os/home.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import { sharedFolders } from "../contained/folders.ts"
import { AGENT_HOME } from "../contained/interior.ts"
import type { Site } from "../runtime.ts"
import { keptFolder, onDisk } from "../scratch.ts"
import { namedByConfig, reserve } from "./git-config.ts"
import { repositoryAccess } from "./repository.ts"

const DOCKER_SOCKET = "/var/run/docker.sock"

interface Mount {
  readonly source: string
  readonly target: string
  readonly isReadOnly: boolean
}

export interface Mounts {
  readonly flags: ReadonlyArray<string>
  /** Files to take away if the agent creates them. */
  readonly forbidden: ReadonlyArray<string>
}

const inPlace = (path: string, isReadOnly: boolean): Mount => ({ source: path, target: path, isReadOnly })

/** Both engines read the value as a row of CSV. */
const flagOf = ({ source, target, isReadOnly }: Mount): string =>
  `--mount=${["type=bind", `source=${source}`, `target=${target}`, ...(isReadOnly ? ["readonly"] : [])]
    .map((field) => (/[",\n]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field))
    .join(",")}`

/** A mount point cannot be renamed, so mounting each folder above a guarded path keeps it from being moved aside. */
const foldersAbove = (path: string, isShared: (path: string) => boolean): ReadonlyArray<string> =>
  dirname(path) !== path && isShared(dirname(path)) ? [dirname(path), ...foldersAbove(dirname(path), isShared)] : []

/** An empty folder to lay over the home. It has only the mount points of the worktrees that are to show through. */
const coverFor = (homePath: string, kept: string, writable: ReadonlyArray<string>): Mount => {
  const source = join(kept, "cover")
  for (const path of [homePath, ...writable.filter((folder) => isInside(homePath, folder))])
    mkdirSync(join(source, relative(homePath, path)), { recursive: true })
  return { source, target: homePath, isReadOnly: true }
}

const hostDockerFlags = ({ definition, caller }: Site): Effect.Effect<ReadonlyArray<string>, RunFailure> => {
  if (!definition.hostDocker) return Effect.succeed([])
  if (!caller.allowsHostDocker) {
    return runFailure("environment_required", `The agent ${definition.name} needs --allow-host-docker for every run.`)
  }
  const address = caller.variables.DOCKER_HOST || caller.variables.CONTAINER_HOST || `unix://${DOCKER_SOCKET}`
  const source = address.replace(/^unix:\/\//, "")
  const socket = statSync(source, { throwIfNoEntry: false })
  // Docker Desktop shows the socket as root's, whoever owns it here.
  const groups = [...new Set([socket?.gid, 0])].map((group) => `--group-add=${group}`)
  return socket?.isSocket()
    ? Effect.succeed([flagOf({ source, target: DOCKER_SOCKET, isReadOnly: false }), ...groups])
    : runFailure(
        "runtime_unavailable",
        `hostDocker needs a socket, and ${address} is none. Set DOCKER_HOST=unix://PATH.`,
      )
}

/** Everything of the machine that a session's container sees. */
export const planMounts = Effect.fnUntraced(function* (
  home: HomeService,
  site: Site,
): Effect.fn.Return<Mounts, RunFailure> {
  const socketFlags = yield* hostDockerFlags(site)
  const shared = yield* sharedFolders(home, site.session)
  const repositories = yield* Effect.forEach(shared, (folder) => repositoryAccess(folder, shared))
  const named = (yield* Effect.forEach(shared.filter(isCheckout), (folder) => namedByConfig(folder))).flat()
  const homePath = resolveLinks(home.path)
  const kept = keptFolder(home, site.session.id)
  const writable = [...shared, ...repositories.flatMap((access) => access.writable)]
  const isShared = (path: string): boolean =>
    writable.some((folder) => isInside(folder, path) && isInside(homePath, folder) === isInside(homePath, path))

  const mounts = yield* onDisk(`prepare ${kept}`, (): ReadonlyArray<Mount> => {
    mkdirSync(join(kept, "home"), { recursive: true, mode: 0o700 })
    for (const one of named) if (isShared(resolveLinks(one.path))) reserve(one)
    const guarded = [...repositories.flatMap(({ readOnly }) => readOnly), ...named.map(({ path }) => path)]
      .filter(existsSync)
      .map((path) => resolveLinks(path))
      .filter((path) => isShared(path) && !writable.includes(path))
      .map((path) => inPlace(path, true))
    if (writable.some((folder) => isInside(folder, homePath))) guarded.push(coverFor(homePath, kept, writable))
    const pinned = guarded.flatMap(({ target }) => foldersAbove(target, isShared))
    const isGuarded = (path: string): boolean => guarded.some(({ source }) => isInside(source, path))
    return [
      ...[...writable, ...pinned.filter((path) => !isGuarded(path))].map((path) => inPlace(path, false)),
      ...guarded,
      { source: join(kept, "home"), target: AGENT_HOME, isReadOnly: false },
    ]
  })
  const byTarget = new Map(mounts.map((mount) => [mount.target, mount]))
  return {
    flags: [...[...byTarget.values()].map(flagOf), ...socketFlags],
    forbidden: repositories.flatMap(({ forbidden }) => forbidden),
  }
})
