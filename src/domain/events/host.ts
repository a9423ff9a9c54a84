import * as Schema from "effect/Schema"
import { event } from "./declare.ts"

export const hostEvents = {
  "host.started": event("A host instance took over the log.", {
    hostInstanceId: Schema.String,
    version: Schema.String,
  }),
}
