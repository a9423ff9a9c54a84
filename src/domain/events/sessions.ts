import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { AgentDefinition, KeptEnvironment, Mode, SessionSetup, Thinking } from "../values.ts"
import { event } from "./declare.ts"

export const sessionEvents = {
  "session.created": event(
    "A session was created.",
    {
      ...SessionSetup.fields,
      titled: about("The caller gave the title", Schema.Boolean),
      imported: Schema.optional(Schema.Literal(true)),
    },
    { title: Schema.String, definition: AgentDefinition },
  ),
  "session.renamed": event("The title changed.", {}, { title: Schema.String }),
  "session.archived": event("The session left the default listings.", {}),
  "session.unarchived": event("The session came back to the default listings.", {}),
  "session.thinking_changed": event("The thinking level changed.", { thinking: Thinking }),
  "session.authorization_changed": event("The saved mode was set, or cleared.", { mode: Schema.NullOr(Mode) }),
  "session.environment_changed": event("The kept part of the environment changed.", KeptEnvironment.fields),
  "session.context_saved": event("The agent named its own conversation.", {
    contextId: about("The agent's own name for the conversation", Schema.String),
    resumable: Schema.Boolean,
  }),
  "session.context_lost": event("A resume failed under 0.1.0. Later versions do not write it, and try again.", {}),
  "session.erased": event("The session is gone. Its earlier events stay, and lose their text.", {}),
  "session.purged": event("An erased session's text is in no file of the home any more.", {}),
}
