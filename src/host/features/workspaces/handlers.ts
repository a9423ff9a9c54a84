import * as Effect from "effect/Effect"
import type { MergePlan } from "../../../domain/decisions/command.ts"
import { requireIdleWorktree } from "../../../domain/decisions/worktrees.ts"
import { attempt, type Refusal } from "../../../domain/refusal.ts"
import type { Session } from "../../../domain/session.ts"
import type { WorktreeOwner } from "../../../domain/worktree.ts"
import { onSession } from "../../core/session-commands.ts"
import { diff } from "./diff.ts"
import { checkDiscard } from "./discarding.ts"
import { planMerge } from "./merges.ts"
import { type Locating, locate } from "./relocation.ts"

export const idleWorktreeOf = (
  session: Session,
  verb: "merge" | "discard",
): Effect.Effect<WorktreeOwner, Refusal, Locating> =>
  Effect.flatMap(locate(session), (located) => attempt(() => requireIdleWorktree(located, verb)))

export const prepareMerge = (session: Session): Effect.Effect<MergePlan, Refusal, Locating> =>
  Effect.flatMap(idleWorktreeOf(session, "merge"), planMerge)

export const workspaceHandlers = {
  diff,
  merge: onSession("merge", (input, { session }) => Effect.map(prepareMerge(session), (plan) => ({ ...input, plan }))),
  discard: onSession("discard", (input, { session }) =>
    Effect.flatMap(idleWorktreeOf(session, "discard"), (owner) =>
      Effect.as(checkDiscard(owner, input.force === true), input),
    ),
  ),
}
