import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { DelegationId, InputId, RunId } from "../id-schemas.ts"
import { HeldReason, InputText, PauseReason, ReturnedSteer } from "../values.ts"
import { event, input, item } from "./declare.ts"

export const inputEvents = {
  "input.accepted": event(
    "An input is durable. The next event says where it went.",
    { inputId: InputId },
    InputText.fields,
  ),
  "input.queued": event(
    "An input joined the end of the queue.",
    {
      ...input,
      wakeOf: about("The delegation that it tells a parent of", Schema.optional(DelegationId)),
    },
    InputText.fields,
  ),
  "input.edited": event("A queued input has new text.", input, InputText.fields),
  "input.held": event("A queued input is passed over until it is released.", { inputId: InputId, reason: HeldReason }),
  "input.released": event("A held input may run again.", {
    inputId: InputId,
    adopted: about("The owner took it over from a revoked profile", Schema.Boolean),
  }),
  "input.steered": event("An input is on its way into the active run.", { ...input, idempotencyKey: Schema.String }),
  "input.promoted": event("A queued input left the queue to steer the active run.", {
    inputId: InputId,
    queuedRunId: about("The run that it would have started from the queue", RunId),
    idempotencyKey: Schema.String,
  }),
  "input.replacing": event("An input starts as soon as the active run has stopped.", input),
  "input.taken": event("The agent has a steer, and has not read it yet.", { inputId: InputId }),
  "input.delivered": event(
    "An input reached the agent. A steer becomes an item here, unless the agent handled it without a message.",
    {
      inputId: InputId,
      nodeId: Schema.optional(item.nodeId),
      createdOrder: Schema.optional(item.createdOrder.from),
      kind: Schema.optional(item.kind),
    },
    InputText.fields,
  ),
  "input.returned": event(
    "An unread steer, or a replacement that could not start, went to the front of the queue.",
    { ...input, returnedSteer: Schema.optional(ReturnedSteer) },
    InputText.fields,
  ),
  "input.withdrawn": event("A queued input was taken back.", { inputId: InputId }),
  "input.rejected": event("The run ended before its input reached the agent.", {
    inputId: InputId,
    reason: Schema.String,
  }),
  "input.unconfirmed": event("The host died while handing an input over. It is never sent again.", {
    inputId: InputId,
  }),

  "queue.paused": event("The queue starts no more runs.", { reason: PauseReason }),
  "queue.resumed": event("The queue starts runs again.", {}),
  "queue.reordered": event("The queue has a new order.", { followUpIds: Schema.Array(InputId) }),
}
