import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { SessionId } from "../id-schemas.ts"
import { InputText, Usage } from "../values.ts"
import { authority, event, item } from "./declare.ts"

const toolText = { tool: Schema.String, text: Schema.String }

export const itemEvents = {
  "output.text": event(
    "A piece of a reply, of reasoning or of a summary.",
    {
      ...item,
      offset: about("Where the piece begins in its item, in UTF-16 code units", Schema.Number),
      continues: about(
        "It goes on with the item before it, which reached the size limit",
        Schema.optional(Schema.Literal(true)),
      ),
    },
    { text: Schema.String },
  ),
  "tool.started": event(
    "The agent called a tool.",
    { ...item, toolCallId: Schema.String },
    { ...toolText, arguments: Schema.optional(Schema.String) },
  ),
  "tool.completed": event(
    "A tool returned.",
    {
      ...item,
      toolCallId: Schema.String,
      failed: Schema.Boolean,
      originalBytes: about(
        "The size of a tool's output before it was cut at the limit",
        Schema.optional(Schema.Number),
      ),
    },
    toolText,
  ),
  "usage.updated": event("Tokens and cost since the last such event.", {
    ...Usage.fields,
    totals: about("The conversation's running totals, where the agent reports those", Schema.optional(Usage)),
  }),

  "item.imported": event(
    "A whole item came from an export or from an agent's own history.",
    {
      ...item,
      position: about("Its number in the source, from which a later import goes on", Schema.Number),
      continues: about(
        "It goes on with the item before it, which reached the size limit",
        Schema.optional(Schema.Literal(true)),
      ),
      fromSessionId: Schema.optional(SessionId),
      toolCallId: Schema.optional(Schema.String),
      failed: Schema.optional(Schema.Boolean),
      originalBytes: about(
        "The size of a tool's output before it was cut at the limit",
        Schema.optional(Schema.Number),
      ),
    },
    { ...InputText.fields, tool: Schema.optional(Schema.String), arguments: Schema.optional(Schema.String) },
  ),
  "report.received": event(
    "Another session left a note, which goes before the next input.",
    { ...item, fromSessionId: SessionId, bytes: Schema.Number, ...authority },
    InputText.fields,
  ),
}
