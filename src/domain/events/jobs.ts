import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { Strings } from "../values.ts"
import { event } from "./declare.ts"

export const jobEvents = {
  "jobs.running": event(
    "These are now the processes that the session's runs have left running.",
    { count: Schema.Number },
    { commands: Strings },
  ),
  "jobs.stopping": event("The session's jobs were asked to stop.", {}),
  "jobs.ended": event(
    "Jobs have ended. If others go on, `jobs.running` follows at once.",
    {
      reason: about(
        "They ended by themselves, Drover ended them, or their keeper died",
        Schema.Literal("finished", "stopped", "host_lost"),
      ),
    },
    { commands: about("Those that Drover ended", Strings) },
  ),
}
