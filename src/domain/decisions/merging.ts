import type { TextOf } from "../events/index.ts"
import { hostDraining, type RefusalBody, refusal } from "../refusal.ts"
import type { Decider, MergePlan } from "./command.ts"
import type { Decision } from "./decision.ts"
import { withdrawWake } from "./waking.ts"
import { failure, requireIdleWorktree } from "./worktrees.ts"

/** A hosted agent reviews only those below it, so a Worker can never accept or merge its own work. */
export const requireReviewer = ({ facts: { caller }, session }: Decision): void => {
  if (caller.sessionId === undefined || session.setup.ancestors.includes(caller.sessionId)) return
  throw refusal("worker_authority", "An agent cannot review or merge its own work.")
}

/** Gives the checkout that the merge goes into. */
export const requestMerge = (decision: Decision, plan: MergePlan, acceptRevision?: number): string => {
  if (decision.facts.draining) throw hostDraining()
  const { setup } = requireIdleWorktree(decision.session, "merge")
  const { idempotencyKey, caller } = decision.facts
  decision.record({
    type: "merge.requested",
    data: { ...plan, idempotencyKey, acceptRevision, askSessionId: caller.sessionId },
  })
  decision.verdict.pending = true
  return setup.worktree.origin
}

/** The count of files is filled in when the merge has been carried out. */
export const merge: Decider<"merge"> = (decision, { plan }) => {
  requireReviewer(decision)
  return { effect: "merged", into: requestMerge(decision, plan), mergedFiles: 0 }
}

export interface MergeResult extends TextOf<"merge.completed"> {
  readonly mergedFiles: number
}

export const finishMerge = (decision: Decision, result: MergeResult | RefusalBody): void => {
  const { worktree, delegation } = decision.session
  if (worktree?.merge === undefined) return
  const { caller, idempotencyKey: key, tree, acceptRevision: revision } = worktree.merge
  if ("code" in result) {
    const sequence = decision.record({
      type: "merge.failed",
      data: { code: result.code },
      text: { message: result.message },
    })
    decision.verdict.settlements.push({ caller, key, changes: failure(result, sequence) })
    return
  }
  const { mergedFiles, ...text } = result
  const textAt = decision.record({ type: "merge.completed", data: { tree }, text })
  if (revision !== undefined && delegation !== undefined) {
    decision.record({ type: "delegation.accepted", data: { delegationId: delegation.delegationId, revision } })
    withdrawWake(decision)
  }
  decision.verdict.settlements.push({ caller, key, changes: { mergedFiles, textAt } })
}
