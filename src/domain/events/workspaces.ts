import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { event, failure, revision } from "./declare.ts"

export const workspaceEvents = {
  "worktree.requested": event("The session's worktree is to be made.", { idempotencyKey: Schema.String }),
  "worktree.created": event("The worktree is whole.", {}),
  "worktree.failed": event("The worktree could not be made, and nothing of it is left.", ...failure),
  "merge.requested": event("The worktree, as this git tree, is to be merged.", {
    tree: Schema.String,
    idempotencyKey: Schema.String,
    acceptRevision: about("The submission that is accepted if the merge succeeds", Schema.optional(revision)),
    askSessionId: about("The hosted agent whose run must allow it first", Schema.optional(Schema.String)),
  }),
  "merge.approved": event("The merge was allowed.", {}),
  "merge.completed": event("The changes are in the checkout.", { tree: Schema.String }),
  "merge.failed": event("Nothing was merged.", ...failure),
}
