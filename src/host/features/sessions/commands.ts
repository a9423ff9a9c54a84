import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import {
  asSent,
  type EnvironmentRules,
  onNewSession,
  onSession,
  stopping,
  withBoth,
  withEnvironment,
  withMessage,
} from "../../core/session-commands.ts"
import { prepareMerge } from "../workspaces/handlers.ts"
import { handoverOf } from "./handover.ts"
import { prepareSession } from "./setup.ts"

/** A Worker has its parent's environment, under whatever the owner names. */
const parentsEnvironment: EnvironmentRules = {
  environmentOf: (environments, sent, session) => {
    const parent = environments.ofSession(session)
    const inherited = environments.resolve({ ...sent, inherited: parent.variables, umask: parent.umask })
    return {
      ...inherited,
      explicit: { ...parent.explicit, ...inherited.explicit },
      kept: { ...inherited.kept, connection: sent?.connection ?? session.environment?.connection },
    }
  },
}

const toWholeQueue: EnvironmentRules = {
  handOver: ({ session }, environment, environments) =>
    environments.amend(
      session.queue.entries.map(({ inputId }) => inputId),
      environment,
    ),
}

/** For each command, how its input becomes what its decider gets. */
export const sessionCommands = {
  create: onNewSession(
    "create",
    Effect.fnUntraced(function* (input, { caller, environment }) {
      const blueprint = yield* prepareSession({
        ...input,
        caller,
        variables: environment?.variables,
        message: undefined,
      })
      return { ...input, environment: environment?.kept, blueprint }
    }),
  ),
  launch: onNewSession(
    "launch",
    Effect.fnUntraced(function* (input, given) {
      const { caller, environment } = given
      const command = yield* withBoth(input, given)
      const { fromSessionId, message } = command
      const handover = fromSessionId === undefined ? undefined : yield* handoverOf(caller, fromSessionId, message.bytes)
      const blueprint = yield* prepareSession({ ...command, caller, variables: environment?.variables })
      return { ...command, handover, blueprint }
    }),
  ),
  spawn: onSession(
    "spawn",
    Effect.fnUntraced(function* (input, given) {
      const { caller, environment, session: parent } = given
      const command = yield* withBoth(input, given)
      const directory = parent.setup.workspace.path
      const blueprint = yield* prepareSession({
        ...command,
        caller,
        variables: environment?.variables,
        parent,
        directory,
      })
      return { ...command, blueprint }
    }),
    parentsEnvironment,
  ),

  start: onSession("start", withBoth),
  message: onSession("message", withBoth),
  "follow-up": onSession("follow-up", withBoth),
  steer: onSession("steer", withBoth),
  promote: onSession("promote", asSent),
  replace: onSession("replace", withBoth),
  interrupt: stopping("interrupt", identity),
  "stop-jobs": stopping("stop-jobs", identity),
  "interrupt-descendants": stopping("interrupt-descendants", identity),
  "requests-respond": onSession("requests-respond", asSent),

  "queue-pause": onSession("queue-pause", asSent),
  "queue-resume": onSession("queue-resume", withEnvironment, toWholeQueue),
  "queue-reorder": onSession("queue-reorder", asSent),
  "queue-edit": onSession("queue-edit", withMessage),
  "queue-withdraw": onSession("queue-withdraw", asSent),
  "queue-adopt": onSession("queue-adopt", withEnvironment),

  rename: onSession("rename", asSent),
  archive: onSession("archive", asSent),
  unarchive: onSession("unarchive", asSent),
  "authorization-set": onSession("authorization-set", asSent),
  "authorization-clear": onSession("authorization-clear", asSent),

  report: onSession("report", (input, given) => withMessage({ ...input, targetId: given.target?.id }, given)),
  "delegations-submit": onSession("delegations-submit", withMessage),
  "delegations-accept": onSession("delegations-accept", (input, { session }) =>
    input.merge ? Effect.map(prepareMerge(session), (plan) => ({ ...input, plan })) : asSent(input),
  ),
  "delegations-request-revision": onSession("delegations-request-revision", withBoth),
  "delegations-reopen": onSession("delegations-reopen", withBoth),
  "delegations-cancel": stopping("delegations-cancel", identity),
}
