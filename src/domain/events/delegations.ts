import * as Schema from "effect/Schema"
import { InputText, Strings } from "../values.ts"
import { authority, delegationId, event, inputId, revision } from "./declare.ts"

export const delegationEvents = {
  "delegation.created": event(
    "A Worker was given a task.",
    { delegationId, parentSessionId: Schema.String, objectiveAt: Schema.Number, wake: Schema.Boolean, ...authority },
    { deliverables: Schema.optional(Strings), acceptanceCriteria: Schema.optional(Strings) },
  ),
  "delegation.submitted": event(
    "A result is ready for review: this text, or the reply of a run.",
    { delegationId, revision, replyOf: Schema.optional(Schema.String) },
    InputText.fields,
  ),
  "delegation.stalled": event("The Worker's run did not complete.", { delegationId, reason: Schema.String }),
  "delegation.revision_requested": event(
    "A submission went back with feedback.",
    { delegationId, revision, inputId },
    InputText.fields,
  ),
  "delegation.accepted": event("A submission was accepted.", { delegationId, revision }),
  "delegation.reopened": event(
    "An accepted delegation got more feedback.",
    { delegationId, revision, inputId },
    InputText.fields,
  ),
  "delegation.cancelled": event("The delegation was given up.", { delegationId }),
}
