import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { SessionId } from "../id-schemas.ts"
import { Strings } from "../values.ts"
import { event, failure, revision } from "./declare.ts"

const checkpoint = about("Its name in the session's folder under `checkpoints/` in the home", Schema.String)

export const mergeFindings = {
  branch: about("The branch that the checkout was on, if any", Schema.optional(Schema.String)),
  broughtAgain: about("The files that an earlier merge brought, and that were backed out", Schema.optional(Strings)),
  leftAsEdited: about("The files whose lines from an earlier merge have been edited since", Schema.optional(Strings)),
}

export const workspaceEvents = {
  "worktree.requested": event("The session's worktree is to be made.", { idempotencyKey: Schema.String }),
  "worktree.created": event("The worktree is whole.", {}),
  "worktree.failed": event("The worktree could not be made, and nothing of it is left.", ...failure),
  "worktree.restoring": event(
    "A run needs the worktree that was discarded. It ends as one that is requested does.",
    {},
  ),
  "discard.requested": event("The worktree is to be removed, and its commits and changes kept.", {
    idempotencyKey: Schema.String,
    force: about("Ignored files, and work in nested repositories, may go with it", Schema.Boolean),
  }),
  "discard.completed": event("The worktree's folder is gone.", {}),
  "discard.failed": event("The worktree stays.", ...failure),
  "session.moved": event("The home or the repository was moved, and the session's paths follow it.", {
    from: Schema.String,
    to: Schema.String,
  }),
  "checkpoint.taken": event("The files of a shared checkout were recorded before the session's first run.", {
    checkpoint,
  }),
  "merge.requested": event("The worktree, as this git tree, is to be merged.", {
    tree: Schema.String,
    checkpoint: Schema.optional(Schema.String),
    idempotencyKey: Schema.String,
    acceptRevision: about("The submission that is accepted if the merge succeeds", Schema.optional(revision)),
    askSessionId: about("The hosted agent whose run must allow it first", Schema.optional(SessionId)),
  }),
  "merge.approved": event("The merge was allowed.", {}),
  "merge.completed": event("The changes are in the checkout.", { tree: Schema.String }, mergeFindings),
  "merge.failed": event("Nothing was merged.", ...failure),
}
