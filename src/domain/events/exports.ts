import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { ExportId } from "../id-schemas.ts"
import { ExportFormat, ExportScope, Strings } from "../values.ts"
import { event, failure } from "./declare.ts"

export const exportEvents = {
  "export.requested": event("The session, as of this event, is to be written to a file.", {
    exportOperationId: ExportId,
    destination: Schema.String,
    format: ExportFormat,
    scope: ExportScope,
    overwrite: Schema.Boolean,
    includeQueueBodies: Schema.Boolean,
    roots: about("The folders that a profile's export must stay inside", Strings),
  }),
  "export.completed": event("The file is in place.", {
    exportOperationId: ExportId,
    bytes: Schema.Number,
    sha256: Schema.String,
  }),
  "export.failed": event("The file was not written.", { exportOperationId: ExportId, ...failure[0] }, failure[1]),
  "export.cancelled": event("The export was stopped.", { exportOperationId: ExportId }),
}
