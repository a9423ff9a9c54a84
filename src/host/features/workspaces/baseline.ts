import { lstatSync, readdirSync } from "node:fs"
import { join } from "node:path"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { SessionId } from "../../../domain/ids.ts"
import { limits } from "../../../domain/limits.ts"
import type { Refusal } from "../../../domain/refusal.ts"
import type { Session } from "../../../domain/session.ts"
import type { Worktree } from "../../../domain/values.ts"
import { checkoutOf, isCheckout } from "../../os/folders.ts"
import { commitNamed, type GitPlace } from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import { type GitPath, statsAt } from "./paths.ts"
import { snapshotOf } from "./snapshots.ts"
import { openObjects, pinTrees, storeFor, writeCheckpoint } from "./store.ts"
import { emptyTree, treeOf } from "./trees.ts"
import { openUntrusted } from "./untrusted.ts"
import { placeOf } from "./worktrees.ts"

/** A shared checkout as a session's first run found it, so that what was dirty already is not taken for the session's work. */
export interface Baseline {
  readonly tree: string
  readonly atMs: number
  /** Untracked files past the limits. Only their times tell whether they have changed. */
  readonly leftOut: ReadonlyArray<GitPath>
}

/** The checkout of a session that has no worktree of its own, if it is in one. `around` is the worktree that it shares. */
export const sharedCheckoutOf = Effect.fnUntraced(function* (
  { setup: { workspace, checkoutPath } }: Session,
  around: Worktree | undefined,
): Effect.fn.Return<GitPlace | undefined, Refusal, Home | Scope> {
  if (around !== undefined) return placeOf(around)
  if (workspace.baseCommit !== undefined) return isCheckout(checkoutPath) ? { cwd: checkoutPath } : undefined
  // A repository that has appeared since the session began may be the agent's work, with its config.
  const root = checkoutOf(workspace.path)
  return isCheckout(root) ? yield* openUntrusted(join(root, ".git"), root) : undefined
})

/** The smallest files first, for as long as they fit. */
const withinLimits = (root: string, untracked: ReadonlyArray<GitPath>): ReadonlyArray<GitPath> => {
  const files = untracked.map((path) => ({ path, bytes: Number(statsAt(root, path)?.size ?? 0) }))
  const chosen: Array<GitPath> = []
  let total = 0
  for (const { path, bytes } of files.sort((a, b) => a.bytes - b.bytes).slice(0, limits.checkpointFiles)) {
    total += bytes
    if (bytes <= limits.checkpointFileBytes && total <= limits.checkpointBytes) chosen.push(path)
  }
  return chosen
}

/** Gives the checkpoint's name. */
export const takeBaseline = Effect.fnUntraced(function* (
  sessionId: SessionId,
  checkout: GitPlace,
): Effect.fn.Return<string, Refusal, Home | Scope> {
  const atMs = yield* Clock.currentTimeMillis
  const store = yield* storeFor(sessionId)
  let leftOut: ReadonlyArray<GitPath> = []
  const { place, tree } = yield* snapshotOf(checkout, yield* openObjects(checkout, store), (untracked) => {
    const chosen = new Set(withinLimits(checkout.cwd, untracked))
    leftOut = untracked.filter((path) => !chosen.has(path))
    return [...chosen]
  })
  const head = yield* commitNamed(place, "HEAD")
  yield* pinTrees(place, store, head === undefined ? yield* emptyTree(place) : yield* treeOf(place, head), tree)
  return yield* writeCheckpoint(store, { tree, atMs, leftOut } satisfies Baseline)
})

/** Whether a file, or anything in a folder, has been written to or removed since a baseline. */
export const isTouchedSince = (baseline: Baseline, path: Buffer): boolean => {
  const stats = lstatSync(path, { throwIfNoEntry: false })
  if (stats === undefined || stats.ctimeMs >= baseline.atMs) return true
  const names = stats.isDirectory() ? readdirSync(path, "latin1").filter((name) => name !== ".git") : []
  return names.some((name) => isTouchedSince(baseline, Buffer.concat([path, Buffer.from(`/${name}`, "latin1")])))
}
