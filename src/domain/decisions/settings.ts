import type { AuthorizationMode } from "../vocabulary.ts"
import type { Decider, ResultOf } from "./command.ts"
import type { Decision } from "./decision.ts"
import { keepEnvironment } from "./inputs.ts"
import { reviewRequests } from "./requests.ts"
import { requireSettable } from "./starting.ts"

export const create: Decider<"create"> = (decision, { environment }) => {
  keepEnvironment(decision, environment)
  return { effect: "created-root" }
}

export const rename: Decider<"rename"> = (decision, { title }) => {
  decision.record({ type: "session.renamed", data: {}, text: { title } })
  return { effect: "session-renamed" }
}

export const archive: Decider<"archive"> = (decision) => {
  if (!decision.session.archived) decision.record({ type: "session.archived", data: {} })
  return { effect: "session-archived" }
}

export const unarchive: Decider<"unarchive"> = (decision) => {
  if (decision.session.archived) decision.record({ type: "session.unarchived", data: {} })
  return { effect: "session-unarchived" }
}

const changeAuthorization = (decision: Decision, saved: AuthorizationMode | null): ResultOf<"authorization-set"> => {
  const mode = saved ?? decision.session.setup.authorization
  requireSettable(decision, mode)
  decision.record({ type: "session.authorization_changed", data: { mode: saved } })
  reviewRequests(decision)
  return { effect: "authorization-changed", mode }
}

export const setAuthorization: Decider<"authorization-set"> = (decision, { mode }) =>
  changeAuthorization(decision, mode)

export const clearAuthorization: Decider<"authorization-clear"> = (decision) => changeAuthorization(decision, null)
