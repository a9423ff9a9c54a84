import { createHash } from "node:crypto"
import { closeSync, constants, createReadStream, createWriteStream, lstatSync, openSync, rmSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import type { Writable } from "node:stream"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { DataOf } from "../../../../domain/events/index.ts"
import { attempt, type Refusal, refusal } from "../../../../domain/refusal.ts"
import { explainFault } from "../../../../eventlog/storage-faults.ts"
import { realPathOf, requireOutsideHome, requireWithinRoots } from "../../../core/roots.ts"
import { destinationExists, install } from "../../../os/durable-files.ts"
import { requireFolder, resolveLinks } from "../../../os/folders.ts"
import { Home, type HomeService } from "../../../os/home.ts"

type Request = Pick<DataOf<"export.requested">, "destination" | "roots"> & { readonly overwrite?: boolean | undefined }

const requireAllowed = (home: HomeService, { destination, roots }: Request, realFolder: string): void => {
  requireWithinRoots(roots, realFolder, destination, "export")
  requireOutsideHome(home, realFolder, destination)
}

/** Refuses at once a destination that could not be written. A link at the destination itself is replaced, never followed. */
export const checkDestination = Effect.fnUntraced(function* (request: Request): Effect.fn.Return<void, Refusal, Home> {
  const home = yield* Home
  const { destination, overwrite } = request
  if (/\/\.{0,2}$/.test(destination))
    return yield* refusal("invalid_request", `${destination} names a folder. Give the file's name.`)
  yield* attempt(() => requireAllowed(home, request, resolveLinks(dirname(destination))))
  yield* requireFolder(dirname(destination))
  const present = lstatSync(destination, { throwIfNoEntry: false })
  if (present?.isDirectory())
    return yield* refusal("destination_exists", `${destination} is a folder. Give the file's name.`)
  if (present !== undefined && !overwrite) return yield* destinationExists(destination)
})

/** On Linux the folder is then named by its descriptor, so that no link swapped in afterwards can lead elsewhere. */
const holdFolder = Effect.fnUntraced(function* (request: Request): Effect.fn.Return<string, Refusal, Home | Scope> {
  const home = yield* Home
  const folder = yield* requireFolder(dirname(request.destination))
  const opening = attempt(() => openSync(folder, constants.O_RDONLY | constants.O_DIRECTORY))
  const descriptor = yield* Effect.acquireRelease(opening, (opened) => Effect.sync(() => closeSync(opened)))
  yield* attempt(() => requireAllowed(home, request, realPathOf(descriptor, folder)))
  return process.platform === "linux" ? `/proc/self/fd/${descriptor}` : folder
})

export interface Written {
  readonly bytes: number
  readonly sha256: string
}

const measure = (file: string): Effect.Effect<Written> =>
  Effect.promise(async (signal) => {
    const hash = createHash("sha256")
    let bytes = 0
    for await (const chunk of createReadStream(file, { signal })) {
      hash.update(chunk)
      bytes += chunk.length
    }
    return { bytes, sha256: hash.digest("hex") }
  })

/** Writes a file under a hidden name and then gives it its own, so the destination is whole or absent at every moment. */
export const writeAtomically = <R>(
  request: DataOf<"export.requested">,
  write: (sink: Writable) => Effect.Effect<void, Refusal, R>,
): Effect.Effect<Written, Refusal, R | Home> =>
  Effect.gen(function* () {
    const { destination, exportOperationId, overwrite } = request
    const folder = yield* holdFolder(request)
    const draft = join(folder, `.drover-${exportOperationId}.partial`)
    const target = join(folder, basename(destination))
    const removeDraft = Effect.sync(() => rmSync(draft, { force: true }))
    const opening = Effect.zipRight(
      removeDraft,
      Effect.sync(() => createWriteStream("", { fd: openSync(draft, "wx", 0o600), flush: true })),
    )
    yield* write(
      yield* Effect.acquireRelease(opening, (sink) =>
        Effect.zipRight(
          Effect.sync(() => sink.destroy()),
          removeDraft,
        ),
      ),
    )
    const written = yield* measure(draft)
    // A crash may have come between installing the file and saying so. The same export gives the same bytes.
    const isInstalled =
      lstatSync(target, { throwIfNoEntry: false })?.isFile() && (yield* measure(target)).sha256 === written.sha256
    if (!isInstalled) yield* Effect.sync(() => install(draft, target, overwrite))
    return written
  }).pipe(
    Effect.scoped,
    Effect.catchAllCause((cause) => {
      const error = explainFault(request.destination, Cause.squash(cause))
      return error.is("destination_exists") ? destinationExists(request.destination) : error
    }),
  )
