import { isInside } from "../authority.ts"
import { type RefusalBody, refusal } from "../refusal.ts"
import type { Session } from "../session.ts"
import { isChanging, ownsWorktree, type WorktreeOwner } from "../worktree.ts"
import type { Decider } from "./command.ts"
import type { Decision } from "./decision.ts"

export const requireNoMerge = ({ id, worktree }: Session): void => {
  if (worktree?.merge === undefined) return
  const { askSessionId } = worktree.merge
  const waiting = askSessionId === undefined ? "" : ` It waits for a permission: drover wait ${askSessionId}`
  throw refusal("merge_in_progress", `A merge of ${id} is under way.${waiting}`)
}

/** Throws a refusal unless a session has a worktree, present or discarded, that neither it nor git is working on. */
export const requireIdleWorktree = (session: Session, verb: "merge" | "discard"): WorktreeOwner => {
  const { id, run } = session
  if (!ownsWorktree(session) || session.worktree.status === "failed")
    throw refusal("no_worktree", `Session ${id} has no worktree of its own, so there is nothing to ${verb}.`)
  if (run !== undefined)
    throw refusal(
      "session_not_idle",
      `Run ${run.runId} is still changing the worktree. Wait for it with: drover wait ${id}`,
    )
  if (isChanging(session.worktree))
    throw refusal("worktree_in_use", `The worktree of ${id} is being made or discarded. Try again in a moment.`)
  requireNoMerge(session)
  return session
}

/** A receipt holds no free text, so a failure leaves there only its code and where its message is. */
export const failure = ({ kind, code }: RefusalBody, textAt: number): object => ({ failure: { kind, code, textAt } })

export const finishWorktree = (decision: Decision, error: RefusalBody | undefined): void => {
  const { worktree } = decision.session
  if (worktree?.status !== "pending" && worktree?.status !== "restoring") return
  const sequence = decision.record(
    error
      ? { type: "worktree.failed", data: { code: error.code }, text: { message: error.message } }
      : { type: "worktree.created", data: {} },
  )
  if (worktree.status === "pending")
    decision.verdict.settlements.push({ ...worktree.receipt, changes: error && failure(error, sequence) })
}

export const restoreWorktree = (decision: Decision): void => {
  const status = decision.session.worktree?.status
  if (status === "discarded" || status === "ready") decision.record({ type: "worktree.restoring", data: {} })
}

export const discard: Decider<"discard"> = (decision, { force = false }) => {
  const { facts, session, verdict } = decision
  const { setup, worktree } = requireIdleWorktree(session, "discard")
  const user = facts.activeRuns.find(({ sessionId }) => {
    const other = facts.session(sessionId)?.setup
    return other && [other.workspace, ...other.bindings].some(({ path }) => isInside(setup.worktree.path, path))
  })
  if (user !== undefined)
    throw refusal(
      "worktree_in_use",
      `Run ${user.runId} is working in the worktree. Wait for it with: drover wait ${user.sessionId}`,
    )
  if (worktree.status === "ready") {
    decision.record({ type: "discard.requested", data: { idempotencyKey: facts.idempotencyKey, force } })
    verdict.pending = true
  }
  return { effect: "worktree-discarded" }
}

export const finishDiscard = (decision: Decision, error: RefusalBody | undefined): void => {
  const { worktree } = decision.session
  if (worktree?.status !== "discarding") return
  const sequence = decision.record(
    error
      ? { type: "discard.failed", data: { code: error.code }, text: { message: error.message } }
      : { type: "discard.completed", data: {} },
  )
  decision.verdict.settlements.push({ ...worktree.receipt, changes: error && failure(error, sequence) })
}
