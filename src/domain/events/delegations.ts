import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { DelegationId, InputId, RunId, SessionId } from "../id-schemas.ts"
import { InputText, Strings } from "../values.ts"
import { authority, event, revision } from "./declare.ts"

export const delegationEvents = {
  "delegation.created": event(
    "A Worker was given a task.",
    {
      delegationId: DelegationId,
      parentSessionId: SessionId,
      objectiveAt: about("The sequence of the event whose text is the task", Schema.Number),
      wake: about("The parent gets a turn when the Worker submits or stalls", Schema.Boolean),
      ...authority,
    },
    { deliverables: Schema.optional(Strings), acceptanceCriteria: Schema.optional(Strings) },
  ),
  "delegation.submitted": event(
    "A result is ready for review: this text, or the reply of a run.",
    {
      delegationId: DelegationId,
      revision,
      replyOf: about("The run whose reply is the result", Schema.optional(RunId)),
    },
    InputText.fields,
  ),
  "delegation.stalled": event("The Worker's run did not complete.", {
    delegationId: DelegationId,
    reason: Schema.String,
  }),
  "delegation.revision_requested": event(
    "A submission went back with feedback.",
    { delegationId: DelegationId, revision, inputId: InputId },
    InputText.fields,
  ),
  "delegation.accepted": event("A submission was accepted.", { delegationId: DelegationId, revision }),
  "delegation.reopened": event(
    "An accepted delegation got more feedback.",
    { delegationId: DelegationId, revision, inputId: InputId },
    InputText.fields,
  ),
  "delegation.cancelled": event("The delegation was given up.", { delegationId: DelegationId }),
}
