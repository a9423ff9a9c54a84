import type { DataOf, TextOf } from "../events/index.ts"
import type { ExportId, InputId, RequestId, RunId } from "../ids.ts"
import type { RefusalBody } from "../refusal.ts"
import type { Ending } from "../run.ts"
import { noUsage, usageSince } from "../usage.ts"
import type { RequestDetails, StopReason, Usage } from "../values.ts"
import { forgetJobs, openOwnRun, updateJobs } from "./afterwork.ts"
import type { Decision } from "./decision.ts"
import { type ExportResult, finishExport } from "./exporting.ts"
import { finishMerge, type MergeResult } from "./merging.ts"
import { cancelRequests, openRequest } from "./requests.ts"
import { recordSteerProgress, type SteerProgress } from "./steering.ts"
import { endLostRun, endRun, requestStop } from "./stopping.ts"
import { finishDiscard, finishWorktree, restoreWorktree } from "./worktrees.ts"

type ItemEvent = "output.text" | "tool.started" | "tool.completed"

type ItemBulletin = {
  [T in ItemEvent]: { readonly type: T; readonly data: Omit<DataOf<T>, "createdOrder">; readonly text: TextOf<T> }
}[ItemEvent]

/**
 * The commands that the host itself issues, to say what an agent, a timer or a restart did.
 * Each names its run, and one about a run that is over changes nothing, so none needs a receipt.
 */
export type Bulletin = { readonly runId: RunId | undefined } & (
  | ItemBulletin
  | { readonly type: "input.deliver" }
  | { readonly type: "steer.advance"; readonly inputId: InputId; readonly progress: SteerProgress }
  | { readonly type: "request.open"; readonly request: DataOf<"request.opened">; readonly details: RequestDetails }
  | { readonly type: "request.withdraw"; readonly requestId: RequestId }
  | { readonly type: "usage.add"; readonly usage: Partial<Usage>; readonly cumulative: boolean }
  | { readonly type: "context.save"; readonly contextId: string; readonly resumable: boolean }
  | { readonly type: "run.stop"; readonly reason: StopReason }
  | { readonly type: "run.end"; readonly ending: Ending }
  | { readonly type: "run.lose" }
  /** The agent has begun a turn by itself. */
  | { readonly type: "run.open" }
  | { readonly type: "jobs.update"; readonly running: ReadonlyArray<string>; readonly stopped: ReadonlyArray<string> }
  | { readonly type: "jobs.lose" }
  | { readonly type: "worktree.finish" | "discard.finish"; readonly error: RefusalBody | undefined }
  | { readonly type: "worktree.restore" }
  | { readonly type: "checkpoint.take"; readonly checkpoint: string }
  | { readonly type: "merge.finish"; readonly result: MergeResult | RefusalBody }
  | { readonly type: "merge.approve" }
  | { readonly type: "export.finish"; readonly exportOperationId: ExportId; readonly result: ExportResult }
)

const addItem = (decision: Decision, runId: RunId | undefined, { type, data, text }: ItemBulletin): void => {
  const { openItem, itemCount } = decision.session
  const createdOrder = openItem?.nodeId === data.nodeId ? openItem.createdOrder : itemCount + 1
  // TypeScript loses the tie between the three fields once they are taken apart.
  decision.record({ type, runId, data: { ...data, createdOrder }, text } as Parameters<Decision["record"]>[0])
}

const addUsage = (decision: Decision, runId: RunId | undefined, usage: Partial<Usage>, cumulative: boolean): void => {
  const before = decision.session.usageTotals
  const data = cumulative
    ? { ...usageSince(before, usage), totals: { ...before, ...usage, cost_usd: usage.cost_usd ?? before.cost_usd } }
    : usageSince(noUsage, usage)
  decision.record({ type: "usage.updated", runId, data })
}

const saveContext = (decision: Decision, contextId: string, resumable: boolean): void => {
  const { context } = decision.session
  if (context?.contextId === contextId && context.resumable === resumable) return
  decision.record({ type: "session.context_saved", data: { contextId, resumable } })
}

export const decideBulletin = (decision: Decision, bulletin: Bulletin): void => {
  const { session } = decision
  const run = session.run?.runId === bulletin.runId ? session.run : undefined
  // What arrives between runs is kept, and belongs to none of them.
  const runId = run?.runId
  switch (bulletin.type) {
    case "output.text":
    case "tool.started":
    case "tool.completed":
      addItem(decision, runId, bulletin)
      break
    case "usage.add":
      addUsage(decision, runId, bulletin.usage, bulletin.cumulative)
      break
    case "context.save":
      saveContext(decision, bulletin.contextId, bulletin.resumable)
      break
    case "request.open":
      openRequest(decision, run, bulletin.request, bulletin.details)
      break
    case "request.withdraw":
      cancelRequests(decision, bulletin.requestId)
      break
    case "input.deliver":
      if (run?.delivered === false) {
        decision.record({ type: "input.delivered", runId: run.runId, data: { inputId: run.input.inputId } })
      }
      break
    case "steer.advance":
      if (run) recordSteerProgress(decision, run, bulletin.inputId, bulletin.progress)
      break
    case "run.stop":
      if (run) requestStop(decision, run, bulletin.reason)
      break
    case "run.end":
      if (run) endRun(decision, run, bulletin.ending)
      break
    case "run.lose":
      if (run) endLostRun(decision, run)
      break
    case "run.open":
      openOwnRun(decision)
      break
    case "jobs.update":
      updateJobs(decision, bulletin.running, bulletin.stopped)
      break
    case "jobs.lose":
      forgetJobs(decision, "host_lost")
      break
    case "worktree.finish":
      finishWorktree(decision, bulletin.error)
      break
    case "worktree.restore":
      restoreWorktree(decision)
      break
    case "discard.finish":
      finishDiscard(decision, bulletin.error)
      break
    case "checkpoint.take":
      if (run) decision.record({ type: "checkpoint.taken", runId, data: { checkpoint: bulletin.checkpoint } })
      break
    case "export.finish":
      finishExport(decision, bulletin.exportOperationId, bulletin.result)
      break
    case "merge.approve":
      decision.record({ type: "merge.approved", data: {} })
      break
    case "merge.finish":
      finishMerge(decision, bulletin.result)
      break
  }
}
