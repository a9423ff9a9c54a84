import * as Effect from "effect/Effect"
import { delegationIdOf } from "../../../domain/delegation.ts"
import type { Handler } from "../../core/handler.ts"
import { profilesCreate, profilesList, profilesRevoke, profilesRotate, profilesUpdate } from "./profile-commands.ts"

const whoami: Handler<"whoami"> = (_, { id, capabilities, sessionId }) =>
  Effect.succeed({ caller: id, capabilities, sessionId, delegationId: sessionId && delegationIdOf(sessionId) })

export const accessHandlers = {
  whoami,
  "profiles-create": profilesCreate,
  "profiles-update": profilesUpdate,
  "profiles-rotate": profilesRotate,
  "profiles-revoke": profilesRevoke,
  "profiles-list": profilesList,
}
