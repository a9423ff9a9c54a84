import * as Schema from "effect/Schema"
import { InputText, Usage } from "../values.ts"
import { authority, event, item } from "./declare.ts"

const toolText = { tool: Schema.String, text: Schema.String }

export const itemEvents = {
  "output.text": event(
    "A piece of a reply, of reasoning or of a summary.",
    { ...item, offset: Schema.Number, continues: Schema.optional(Schema.Literal(true)) },
    { text: Schema.String },
  ),
  "tool.started": event(
    "The agent called a tool.",
    { ...item, toolCallId: Schema.String },
    { ...toolText, arguments: Schema.optional(Schema.String) },
  ),
  "tool.completed": event(
    "A tool returned.",
    { ...item, toolCallId: Schema.String, failed: Schema.Boolean, originalBytes: Schema.optional(Schema.Number) },
    toolText,
  ),
  "usage.updated": event("Tokens and cost since the last such event.", {
    ...Usage.fields,
    totals: Schema.optional(Usage),
  }),

  "item.imported": event(
    "A whole item came from an export or from an agent's own history.",
    {
      ...item,
      /** Its number in the source, from which a later import goes on. */
      position: Schema.Number,
      continues: Schema.optional(Schema.Literal(true)),
      fromSessionId: Schema.optional(Schema.String),
      toolCallId: Schema.optional(Schema.String),
      failed: Schema.optional(Schema.Boolean),
      originalBytes: Schema.optional(Schema.Number),
    },
    { ...InputText.fields, tool: Schema.optional(Schema.String), arguments: Schema.optional(Schema.String) },
  ),
  "report.received": event(
    "Another session left a note, which goes before the next input.",
    { ...item, fromSessionId: Schema.String, bytes: Schema.Number, ...authority },
    InputText.fields,
  ),
}
