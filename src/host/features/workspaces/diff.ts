import { isUtf8 } from "node:buffer"
import { join, relative } from "node:path"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { inScope, isInside } from "../../../domain/authority.ts"
import type { ChangedFile } from "../../../domain/operations/workers.ts"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import type { Session } from "../../../domain/session.ts"
import { ownsWorktree, type WorktreeOwner } from "../../../domain/worktree.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import type { Handler } from "../../core/handler.ts"
import type { Resolving } from "../../core/resolve.ts"
import { resolveSession } from "../../core/resolve.ts"
import { isFolder } from "../../os/folders.ts"
import { commitNamed, DIFF_TREES, type GitPlace, git, gitBytes, records } from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import { inSurroundingsOf } from "../../os/sender.ts"
import { baseOf } from "./ancestry.ts"
import { type Baseline, isTouchedSince, sharedCheckoutOf } from "./baseline.ts"
import { discardedOrigin, reachOrigin } from "./comparison.ts"
import { nestedIn } from "./nested.ts"
import { fileAt, gitPathOf, readable } from "./paths.ts"
import type { Locating } from "./relocation.ts"
import { locate, worktreeOwnerOf } from "./relocation.ts"
import { snapshotOf } from "./snapshots.ts"
import { openObjects, StoreFile, storeFor } from "./store.ts"
import { emptyTree, withEntries } from "./trees.ts"
import { openWorktree, readWork } from "./work.ts"

/** The two trees that a session's changes lie between. */
interface Span {
  readonly place: GitPlace
  readonly root: string
  readonly baseCommit: string | undefined
  readonly from: string
  readonly to: string
  /** What has changed and cannot be shown: a file too large to have been kept, or a repository, whose name ends in a slash. */
  readonly unshown: ReadonlyArray<string>
  readonly includesEarlierChanges?: true | undefined
}

const asRepository = (folder: string): string => `${folder}/`

const spanOfWorktree = Effect.fnUntraced(function* (
  session: WorktreeOwner,
): Effect.fn.Return<Span, Refusal, Home | Scope> {
  const open = yield* openWorktree(session)
  const { work, files } = yield* readWork(open)
  const discarded = yield* discardedOrigin(open)
  const originHead = Effect.flatMap(reachOrigin(open), (origin) => commitNamed(origin, "HEAD"))
  const base = yield* baseOf(open.repository, work, yield* Effect.orElseSucceed(originHead, () => discarded?.head))
  return {
    place: files?.place ?? open.repository,
    root: open.worktree.path,
    baseCommit: base.commits[0],
    from: base.tree,
    to: work.tree,
    unshown: files === undefined ? [] : (yield* nestedIn(files)).edited.map(asRepository),
  }
})

const spanOfSharedCheckout = Effect.fnUntraced(function* (
  session: Session,
): Effect.fn.Return<Span, Refusal, Home | Scope | SessionStates> {
  const { path, baseCommit } = session.setup.workspace
  const owner = worktreeOwnerOf(yield* SessionStates, session)
  if (owner !== undefined) yield* openWorktree(owner)
  if (!isFolder(path)) return yield* refusal("workspace_unavailable", `The session's folder ${path} is gone.`)
  const checkout = yield* sharedCheckoutOf(session, owner?.setup.worktree)
  if (checkout === undefined)
    return yield* refusal(
      "not_a_repository",
      `${path} is not in a git repository, so there is nothing to compare with.`,
    )

  const root = checkout.cwd
  const store = yield* storeFor(session.id)
  const baseline =
    session.baseline === undefined ? undefined : yield* new StoreFile<Baseline>(store, session.baseline).read()
  const leftOut = new Set(baseline?.leftOut)
  const files = yield* snapshotOf(checkout, yield* openObjects(checkout, store), (untracked) =>
    untracked.filter((file) => !leftOut.has(file)),
  )
  const { place, tree } = files
  if (!session.hasWorked && session.importedThrough === undefined)
    return { place, root, baseCommit, from: tree, to: tree, unshown: [] }
  const { edited } = yield* nestedIn(files)
  if (baseline === undefined) {
    const from = baseCommit ?? (yield* emptyTree(place))
    const includesEarlierChanges = baseCommit === undefined ? undefined : true
    return { place, root, baseCommit, from, to: tree, unshown: edited.map(asRepository), includesEarlierChanges }
  }
  const unshown = [
    ...edited.filter((folder) => isTouchedSince(baseline, fileAt(root, gitPathOf(folder)))).map(asRepository),
    ...baseline.leftOut.filter((file) => isTouchedSince(baseline, fileAt(root, file))).map(readable),
  ]
  // A file that was left out may have been committed since.
  const to = yield* withEntries(place, tree, new Map(baseline.leftOut.map((file) => [file, undefined])))
  return { place, root, baseCommit, from: baseline.tree, to, unshown }
})

const changedFile = (record: string): ChangedFile => {
  const [added, removed, ...path] = record.split("\t")
  return {
    path: path.join("\t"),
    added: added === "-" ? null : Number(added),
    removed: removed === "-" ? null : Number(removed),
  }
}

/** `git apply` passes over what comes before the first file. */
const noteOn = (path: string): string =>
  path.endsWith("/")
    ? `The repository ${JSON.stringify(path.slice(0, -1))} has uncommitted changes, which are not shown.\n`
    : `The file ${JSON.stringify(path)} has changed. It was past the size that is kept, so its changes are not shown.\n`

export const diff: Handler<"diff", Resolving | Locating> = Effect.fnUntraced(function* ({ sessionId, stat }, caller) {
  const session = yield* locate(yield* resolveSession(caller, sessionId))
  const { id, setup } = session
  const asSender = inSurroundingsOf(session.environment)
  const span = yield* asSender(ownsWorktree(session) ? spanOfWorktree(session) : spanOfSharedCheckout(session))
  const { place, root, baseCommit = null, includesEarlierChanges } = span
  // A caller whose scope is a folder inside the checkout sees no more than that folder.
  const isConfined =
    caller.scope.kind === "projects" && !inScope(caller.scope, id, { ...setup, workspace: { path: setup.projectPath } })
  const visible = isConfined ? setup.workspace.path : root
  const range = [
    "--end-of-options",
    span.from,
    span.to,
    "--",
    ...(visible === root ? [] : [`:(literal)${relative(root, visible)}`]),
  ]
  const unshown = span.unshown.filter((path) => isInside(visible, join(root, path)))
  const files = [
    ...records(yield* asSender(git(place, ...DIFF_TREES, "--numstat", "-z", ...range))).map(changedFile),
    ...unshown.map((path) => ({ path, added: null, removed: null })),
  ]
  const outcome = { sessionId: id, baseCommit, files, includesEarlierChanges }
  if (stat) return outcome
  const changes = yield* asSender(gitBytes(place, ...DIFF_TREES, "--patch", "--binary", ...range))
  const patch = Buffer.concat([Buffer.from(unshown.map(noteOn).join("")), changes])
  return { ...outcome, ...(isUtf8(patch) ? { patch: patch.toString() } : { patchBase64: patch.toString("base64") }) }
}, Effect.scoped)
