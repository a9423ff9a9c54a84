import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import { onSession, stopping } from "../../core/session-commands.ts"
import { clean } from "./cleaning/clean.ts"
import { checkDestination } from "./exports/destination.ts"
import { exportList, exportRead, exportStatus, exportStream, exportWait } from "./exports/handlers.ts"
import type { importHandler } from "./imports/handler.ts"

/** The readers of agents' histories are large, and are loaded only for an import. */
const importLazily: typeof importHandler = (...call) =>
  Effect.flatMap(
    Effect.promise(() => import("./imports/handler.ts")),
    (loaded) => loaded.importHandler(...call),
  )

export const historyHandlers = {
  export: exportStream,
  "export-create": onSession("export-create", (input, { caller }) =>
    Effect.as(checkDestination({ ...input, roots: caller.exportRoots }), input),
  ),
  "export-cancel": stopping("export-cancel", identity),
  "export-list": exportList,
  "export-status": exportStatus,
  "export-read": exportRead,
  "export-wait": exportWait,
  import: importLazily,
  clean,
}
