import type { SessionId } from "../ids.ts"
import { operations } from "../operations/index.ts"
import { hostDraining } from "../refusal.ts"
import { stopJobs } from "./afterwork.ts"
import type { CommandOf, Decider, ResultOf, SessionCommandName } from "./command.ts"
import type { Decision } from "./decision.ts"
import { cancelExport, createExport } from "./exporting.ts"
import { merge } from "./merging.ts"
import * as queueing from "./queueing.ts"
import { respond } from "./requests.ts"
import * as reviews from "./reviews.ts"
import * as settings from "./settings.ts"
import * as starting from "./starting.ts"
import { promote, steer } from "./steering.ts"
import { interrupt, replace } from "./stopping.ts"
import * as workers from "./workers.ts"
import { discard } from "./worktrees.ts"

const deciders: { readonly [Name in SessionCommandName]: Decider<Name> } = {
  create: settings.create,
  launch: starting.launch,
  start: starting.start,
  message: starting.message,
  "follow-up": starting.followUp,
  steer,
  promote,
  replace,
  interrupt,
  "stop-jobs": stopJobs,
  "queue-pause": queueing.pause,
  "queue-resume": queueing.resume,
  "queue-reorder": queueing.reorder,
  "queue-edit": queueing.edit,
  "queue-withdraw": queueing.withdraw,
  "queue-adopt": queueing.adopt,
  "requests-respond": respond,
  rename: settings.rename,
  archive: settings.archive,
  unarchive: settings.unarchive,
  "authorization-set": settings.setAuthorization,
  "authorization-clear": settings.clearAuthorization,
  spawn: workers.spawn,
  "interrupt-descendants": workers.interruptDescendants,
  report: workers.report,
  merge,
  discard,
  "export-create": createExport,
  "export-cancel": cancelExport,
  "delegations-submit": reviews.submit,
  "delegations-accept": reviews.accept,
  "delegations-request-revision": reviews.requestRevision,
  "delegations-reopen": reviews.reopen,
  "delegations-cancel": reviews.cancel,
}

export type Decided<Name extends SessionCommandName> = ResultOf<Name> & {
  readonly sessionId: SessionId
  /** The position just before the command's events, from which a wait or a watch misses nothing. */
  readonly afterSequence: number
}

/** Records a command's events on `decision` and returns its outcome, or throws a `Refusal`. */
export const decide = <Name extends SessionCommandName>(
  decision: Decision,
  name: Name,
  command: CommandOf<Name>,
): Decided<Name> => {
  if (decision.facts.draining && operations[name].startsWork) throw hostDraining()
  const result = deciders[name](decision, command)
  return {
    ...result,
    sessionId: result.sessionId ?? decision.session.id,
    afterSequence: decision.facts.nextSequence - 1,
  }
}
