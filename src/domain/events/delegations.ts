import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { InputText, Strings } from "../values.ts"
import { authority, delegationId, event, inputId, revision } from "./declare.ts"

export const delegationEvents = {
  "delegation.created": event(
    "A Worker was given a task.",
    {
      delegationId,
      parentSessionId: Schema.String,
      objectiveAt: about("The sequence of the event whose text is the task", Schema.Number),
      wake: about("The parent gets a turn when the Worker submits or stalls", Schema.Boolean),
      ...authority,
    },
    { deliverables: Schema.optional(Strings), acceptanceCriteria: Schema.optional(Strings) },
  ),
  "delegation.submitted": event(
    "A result is ready for review: this text, or the reply of a run.",
    { delegationId, revision, replyOf: about("The run whose reply is the result", Schema.optional(Schema.String)) },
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
