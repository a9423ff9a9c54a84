import { hostDraining, type RefusalBody, refusal } from "../refusal.ts"
import type { Session } from "../session.ts"
import type { Decider, MergePlan } from "./command.ts"
import type { Decision } from "./decision.ts"
import { withdrawWake } from "./waking.ts"

/** A hosted agent reviews only those below it, so a Worker can never accept or merge its own work. */
export const requireReviewer = ({ facts: { caller }, session }: Decision): void => {
  if (caller.sessionId === undefined || session.setup.ancestors.includes(caller.sessionId)) return
  throw refusal("worker_authority", "An agent cannot review or merge its own work.")
}

export const requireNoMerge = ({ id, worktree }: Session): void => {
  if (worktree?.merge === undefined) return
  const waiting =
    worktree.merge.askSessionId && ` It waits for a permission: drover wait ${worktree.merge.askSessionId}`
  throw refusal("merge_in_progress", `A merge of ${id} is under way.${waiting ?? ""}`)
}

/** Throws a refusal unless a session has a worktree that nothing is working on. */
export const requireMergeable = (session: Session): void => {
  const { id, run, worktree } = session
  if (worktree?.status !== "ready")
    throw refusal("no_worktree", `Session ${id} has no worktree of its own, so there is nothing to merge.`)
  if (run !== undefined)
    throw refusal(
      "session_not_idle",
      `Run ${run.runId} is still changing the worktree. Wait for it with: drover wait ${id}`,
    )
  requireNoMerge(session)
}

export const requestMerge = (decision: Decision, { tree }: MergePlan, acceptRevision?: number): void => {
  if (decision.facts.draining) throw hostDraining()
  requireMergeable(decision.session)
  const { idempotencyKey, caller } = decision.facts
  decision.record({
    type: "merge.requested",
    data: { tree, idempotencyKey, acceptRevision, askSessionId: caller.sessionId },
  })
  decision.verdict.pending = true
}

export const merge: Decider<"merge"> = (decision, { plan }) => {
  requireReviewer(decision)
  requestMerge(decision, plan)
  return { effect: "merged", into: decision.session.setup.worktree?.origin ?? "", mergedFiles: plan.fileCount }
}

/** A receipt holds no free text, so a failure leaves there only its code and where its message is. */
const failure = ({ kind, code }: RefusalBody, textAt: number): object => ({ failure: { kind, code, textAt } })

export const finishWorktree = (decision: Decision, error: RefusalBody | undefined): void => {
  const { worktree } = decision.session
  if (worktree?.status !== "pending") return
  const sequence = decision.record(
    error
      ? { type: "worktree.failed", data: { code: error.code }, text: { message: error.message } }
      : { type: "worktree.created", data: {} },
  )
  decision.verdict.settlements.push({ ...worktree.receipt, changes: error && failure(error, sequence) })
}

export const finishMerge = (decision: Decision, error: RefusalBody | undefined): void => {
  const { worktree, delegation } = decision.session
  if (worktree?.merge === undefined) return
  const { caller, idempotencyKey: key, tree, acceptRevision: revision } = worktree.merge
  const sequence = decision.record(
    error
      ? { type: "merge.failed", data: { code: error.code }, text: { message: error.message } }
      : { type: "merge.completed", data: { tree } },
  )
  if (error === undefined && revision !== undefined && delegation !== undefined) {
    decision.record({ type: "delegation.accepted", data: { delegationId: delegation.delegationId, revision } })
    withdrawWake(decision)
  }
  decision.verdict.settlements.push({ caller, key, changes: error && failure(error, sequence) })
}
