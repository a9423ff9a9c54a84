import { createReadStream, createWriteStream, existsSync } from "node:fs"
import { mkdir, stat } from "node:fs/promises"
import { dirname, join, resolve } from "node:path"
import { Transform } from "node:stream"
import { pipeline } from "node:stream/promises"
import * as Effect from "effect/Effect"
import { isInside } from "../../../../domain/authority.ts"
import { formatBytes, MiB } from "../../../../domain/limits.ts"
import type { RunFailure } from "../../run-failure.ts"
import type { Interior } from "../contained/interior.ts"
import { onDisk } from "../scratch.ts"

// The sandbox's side of the shared folders. Templates are built on Debian, so these scripts may use the GNU tools.

export const TRANSFER_FILES = 200_000
export const TRANSFER_BYTES = 2048 * MiB

export interface RemoteFile {
  /** Differs whenever the file has been touched. */
  readonly stamp: string
  readonly link: string | undefined
  readonly isIgnored: boolean
}

export interface RemoteFiles {
  readonly list: Effect.Effect<ReadonlyMap<string, RemoteFile>, RunFailure>
  /** Copies regular files to their paths under `staging`. One that has gone meanwhile is left out. */
  readonly fetch: (paths: ReadonlyArray<string>, staging: string) => Effect.Effect<void, RunFailure>
  readonly send: (paths: ReadonlyArray<string>, staging: string) => Effect.Effect<void, RunFailure>
  readonly remove: (paths: ReadonlyArray<string>) => Effect.Effect<void, RunFailure>
  /** Makes a folder a repository with one commit, so that git can show the agent its own changes. */
  readonly startRepository: (folder: string) => Effect.Effect<void, RunFailure>
}

/** Prints a stamp, a path and a link's target for each file, after `ignored`, a folder and a name for all that git ignores. */
const LIST = String.raw`for folder; do
  [ -e "$folder/.git" ] && git -C "$folder" ls-files -z --others --ignored --exclude-standard --directory |
    xargs -0 -r sh -c 'for name; do printf "ignored\0%s\0%s\0" "$0" "$name"; done' "$folder"
done
find "$@" -ignore_readdir_race -name .git -prune -o \( -type f -o -type l \) -printf '%i:%s:%C@\0%p\0%l\0'`

const START_REPOSITORY = `command -v git >/dev/null && cd "$1" && [ ! -e .git ] || exit 0
git init -q && git config user.name Drover && git config user.email drover@localhost &&
git add -Af && git commit -q --allow-empty -m "The workspace as it was uploaded"`

const parseListing = (listing: string, folders: ReadonlyArray<string>): ReadonlyMap<string, RemoteFile> => {
  const ignored = new Set<string>()
  const files = new Map<string, RemoteFile>()
  const isIgnored = (path: string): boolean =>
    !folders.includes(path) && dirname(path) !== path && (ignored.has(path) || isIgnored(dirname(path)))
  // A binding inside the workspace is wanted, whatever the workspace's repository says of it.
  const isInOther = (folder: string, path: string): boolean =>
    folders.some((other) => !isInside(other, folder) && isInside(other, path))
  for (const [, stamp = "", path = "", detail = ""] of listing.matchAll(/([^\0]*)\0([^\0]*)\0([^\0]*)\0/gy)) {
    if (stamp !== "ignored") files.set(path, { stamp, link: detail || undefined, isIgnored: isIgnored(path) })
    else if (!isInOther(path, resolve(path, detail))) ignored.add(resolve(path, detail))
  }
  return files
}

const fromRoot = (paths: ReadonlyArray<string>): Array<string> => paths.map((path) => `.${path}`)
const nameList = (paths: ReadonlyArray<string>): Buffer => Buffer.from(`${fromRoot(paths).join("\0")}\0`)

const bounded = (): Transform => {
  let bytes = 0
  return new Transform({
    transform: (chunk: Buffer, _encoding, done) => {
      bytes += chunk.length
      done(bytes > TRANSFER_BYTES ? new Error(`they are over ${formatBytes(TRANSFER_BYTES)}`) : null, chunk)
    },
  })
}

export const remoteFiles = ({ perform }: Pick<Interior, "perform">, folders: ReadonlyArray<string>): RemoteFiles => ({
  list: Effect.map(perform({ what: "list the sandbox's files", script: LIST, args: folders }), (listing) =>
    parseListing(listing.toString(), folders),
  ),

  fetch: Effect.fnUntraced(function* (paths, staging) {
    const what = "fetch the sandbox's changes"
    const archive = join(staging, "changes.tar")
    const output = bounded()
    // Status 1 means that a file changed as it was read. Its stamp then differs, so it is fetched again next time.
    const script = "cd / && tar -cf - --hard-dereference --ignore-failed-read --no-recursion --null -T -; [ $? -le 1 ]"
    yield* Effect.all(
      [
        perform({ what, script, input: nameList(paths), output }),
        onDisk(what, () => pipeline(output, createWriteStream(archive))),
      ],
      { concurrency: "unbounded" },
    )
    yield* onDisk(what, async () => {
      const cwd = join(staging, "files")
      await mkdir(cwd)
      await (await import("tar")).extract({
        file: archive,
        cwd,
        strict: true,
        preserveOwner: false,
        filter: (_path, entry) => {
          if (!("type" in entry) || entry.type !== "File") return false
          entry.mode = ((entry.mode ?? 0) & 0o777) | 0o400
          return true
        },
      })
    })
  }),

  send: Effect.fnUntraced(function* (paths, staging) {
    const what = "upload the workspace"
    const file = join(staging, "upload.tgz")
    const { size } = yield* onDisk(what, async () => {
      await (await import("tar")).create({ file, cwd: "/", gzip: { level: 1 }, noDirRecurse: true }, fromRoot(paths))
      return stat(file)
    })
    const input = { length: size, stream: createReadStream(file, { highWaterMark: MiB }) }
    yield* perform({ what, script: "cd / && tar -xzpof -", input }).pipe(
      Effect.ensuring(Effect.sync(() => input.stream.destroy())),
    )
  }),

  remove: (paths) =>
    perform({ what: "remove files in the sandbox", script: "cd / && xargs -0 rm -f --", input: nameList(paths) }),

  startRepository: (folder) => perform({ what: "start a repository", script: START_REPOSITORY, args: [folder] }),
})

export const fetchedCopy = (staging: string, path: string): string | undefined =>
  existsSync(join(staging, "files", path)) ? join(staging, "files", path) : undefined
