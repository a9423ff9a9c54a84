import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { RequestId } from "../id-schemas.ts"
import { Answers, RequestDetails, RequestKind, Resolution } from "../values.ts"
import { event } from "./declare.ts"

export const requestEvents = {
  "request.opened": event(
    "The agent waits for a caller.",
    {
      requestId: RequestId,
      kind: RequestKind,
      questionCount: Schema.optional(Schema.Number),
      grant: about("A hash that equal permissions share", Schema.optional(Schema.String)),
      workspaceEdit: about(
        "It only edits ordinary files of the workspace, which `accept-edits` allows",
        Schema.optional(Schema.Boolean),
      ),
    },
    { details: RequestDetails },
  ),
  "request.closed": event(
    "A pending request was resolved.",
    { requestId: RequestId, resolution: Resolution, grant: Schema.optional(Schema.String) },
    { answers: Schema.optional(Answers) },
  ),
  "request.decided": event(
    "A request was resolved without a caller: by the mode, by a standing grant, or because its run is over.",
    { requestId: RequestId, kind: RequestKind, resolution: Resolution },
    { details: RequestDetails },
  ),
}
