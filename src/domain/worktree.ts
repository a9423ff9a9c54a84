import { isInside } from "./authority.ts"
import type { DataOf, Event } from "./events/index.ts"
import type { SessionId } from "./ids.ts"
import type { ReceiptKey } from "./run.ts"
import type { SessionSetup, Worktree } from "./values.ts"

/** A merge that has been accepted and has not yet been carried out. */
export interface PendingMerge extends DataOf<"merge.requested"> {
  readonly caller: string
}

/** How a session's own worktree stands. Git works on it only after the intent has been committed. */
export interface WorktreeState {
  readonly status: "pending" | "ready" | "failed" | "discarding" | "discarded" | "restoring"
  /** The receipt that waits for the worktree to be made, or discarded. */
  readonly receipt: ReceiptKey
  /** Whether a discard may delete what git cannot keep. */
  readonly force?: boolean | undefined
  /** The sequence of `worktree.failed`, whose text says why. */
  readonly failedAt?: number | undefined
  readonly merge?: PendingMerge | undefined
}

export const isChanging = (worktree: WorktreeState | undefined): boolean =>
  worktree?.status === "pending" || worktree?.status === "discarding" || worktree?.status === "restoring"

export const evolveWorktree = (worktree: WorktreeState | undefined, event: Event): WorktreeState | undefined => {
  if (event.type === "worktree.requested")
    return { status: "pending", receipt: { caller: event.caller, key: event.data.idempotencyKey } }
  if (worktree === undefined) return undefined
  switch (event.type) {
    case "worktree.created":
    case "discard.failed":
      return { ...worktree, status: "ready" }
    case "worktree.failed":
      return { ...worktree, status: worktree.status === "restoring" ? "discarded" : "failed", failedAt: event.sequence }
    case "discard.requested": {
      const { idempotencyKey: key, force } = event.data
      return { ...worktree, status: "discarding", receipt: { caller: event.caller, key }, force }
    }
    case "discard.completed":
      return { ...worktree, status: "discarded" }
    case "worktree.restoring":
      return { ...worktree, status: "restoring" }
    case "merge.requested":
      return { ...worktree, merge: { ...event.data, caller: event.caller } }
    case "merge.approved":
      return { ...worktree, merge: worktree.merge && { ...worktree.merge, askSessionId: undefined } }
    case "merge.completed":
    case "merge.failed":
      return { ...worktree, merge: undefined }
    default:
      return worktree
  }
}

interface Placed {
  readonly id: SessionId
  readonly setup: SessionSetup
  readonly worktree?: WorktreeState | undefined
}

/** A session that has a worktree of its own. */
export interface WorktreeOwner extends Placed {
  readonly setup: SessionSetup & { readonly worktree: Worktree }
  readonly worktree: WorktreeState
}

export const ownsWorktree = <Session extends Placed>(session: Session): session is Session & WorktreeOwner =>
  session.setup.worktree !== undefined && session.worktree !== undefined

export type Move = DataOf<"session.moved">

export const pathAfter = ({ from, to }: Move, path: string): string =>
  isInside(from, path) ? to + path.slice(from.length) : path

/** A session's folders after a move. It stays filed under the project in which it began. */
export const setupAfter = (move: Move, setup: SessionSetup): SessionSetup => {
  const { workspace, checkoutPath, bindings, worktree } = setup
  return {
    ...setup,
    workspace: { ...workspace, path: pathAfter(move, workspace.path) },
    checkoutPath: pathAfter(move, checkoutPath),
    bindings: bindings.map(({ name, path }) => ({ name, path: pathAfter(move, path) })),
    worktree: worktree && {
      ...worktree,
      path: pathAfter(move, worktree.path),
      origin: pathAfter(move, worktree.origin),
      gitDirectory: pathAfter(move, worktree.gitDirectory),
    },
  }
}
