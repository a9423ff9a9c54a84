import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { InputText, Mode, StopReason } from "../values.ts"
import { event, input, item } from "./declare.ts"

const runEnd = { lastOrder: about("The `createdOrder` of the run's last item", Schema.Number) }

export const runEvents = {
  "run.started": event(
    "A run began, and its input became an item.",
    {
      ...input,
      ...item,
      noteCount: about("How many of the unread reports go before this input", Schema.optional(Schema.Number)),
      fromQueue: Schema.optional(Schema.Literal(true)),
      unprompted: about("The agent began this turn by itself", Schema.optional(Schema.Literal(true))),
      authorization: Schema.optional(Mode),
      maxTimeMs: Schema.optional(Schema.Number),
    },
    InputText.fields,
  ),
  "run.capped": event("A profile that has a hand in the run has a lower cap, which now holds for the run.", {
    cap: Mode,
  }),
  "run.stopping": event("The run was asked to stop.", { reason: StopReason }),
  "run.completed": event("The agent replied.", {
    ...runEnd,
    followed: about("Another run started at once", Schema.Boolean),
  }),
  "run.failed": event("The run failed.", { ...runEnd, code: Schema.String }, { message: Schema.String }),
  "run.cancelled": event("The run was cancelled.", { ...runEnd, reason: StopReason }),
}
