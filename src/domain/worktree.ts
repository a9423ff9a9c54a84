import type { DataOf, Event } from "./events/index.ts"
import type { ReceiptKey } from "./run.ts"

/** A merge that has been accepted and has not yet been carried out. */
export interface PendingMerge extends DataOf<"merge.requested"> {
  readonly caller: string
}

/** How a session's own worktree stands. Git works on it only after the intent has been committed. */
export interface WorktreeState {
  readonly status: "pending" | "ready" | "failed"
  /** The receipt that waits for the worktree to be made. */
  readonly receipt: ReceiptKey
  /** The sequence of `worktree.failed`, whose text says why. */
  readonly failedAt?: number | undefined
  readonly merge?: PendingMerge | undefined
}

export const evolveWorktree = (worktree: WorktreeState | undefined, event: Event): WorktreeState | undefined => {
  if (event.type === "worktree.requested")
    return { status: "pending", receipt: { caller: event.caller, key: event.data.idempotencyKey } }
  if (worktree === undefined) return undefined
  switch (event.type) {
    case "worktree.created":
      return { ...worktree, status: "ready" }
    case "worktree.failed":
      return { ...worktree, status: "failed", failedAt: event.sequence }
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
