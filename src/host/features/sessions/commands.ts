import * as Effect from "effect/Effect"
import type { Caller } from "../../../domain/authority.ts"
import type { MergePlan, Prepared, PreparedMessage } from "../../../domain/decisions/command.ts"
import { requireIdleWorktree } from "../../../domain/decisions/worktrees.ts"
import type { InputOf } from "../../../domain/operations/index.ts"
import { attempt, type Refusal } from "../../../domain/refusal.ts"
import type { Session } from "../../../domain/session.ts"
import type { Variables } from "../../../domain/values.ts"
import type { WorktreeOwner } from "../../../domain/worktree.ts"
import type { Services } from "../../layers.ts"
import { checkDestination } from "../history/exports/destination.ts"
import { checkDiscard } from "../workspaces/discarding.ts"
import { planMerge } from "../workspaces/merges.ts"
import { locate } from "../workspaces/relocation.ts"
import { handoverOf } from "./handover.ts"
import { prepareSession } from "./setup.ts"

export interface Circumstances {
  readonly caller: Caller
  /** The session that the command names. One that creates a session names none. */
  readonly session: Session | undefined
  readonly variables: Variables | undefined
  readonly message: PreparedMessage | undefined
}

type Preparation<Name extends keyof Prepared> = (
  input: InputOf<Name>,
  circumstances: Circumstances,
) => Effect.Effect<Prepared[Name], Refusal, Services>

const creating = (input: InputOf<"create">, circumstances: Circumstances): ReturnType<Preparation<"create">> =>
  Effect.map(prepareSession({ ...input, ...circumstances }), (blueprint) => ({ blueprint }))

const idleWorktreeOf = (session: Session, verb: "merge" | "discard"): Effect.Effect<WorktreeOwner, Refusal, Services> =>
  Effect.flatMap(locate(session), (located) => attempt(() => requireIdleWorktree(located, verb)))

const merging = (session: Session): Effect.Effect<{ readonly plan: MergePlan }, Refusal, Services> =>
  idleWorktreeOf(session, "merge").pipe(
    Effect.flatMap(planMerge),
    Effect.map((plan) => ({ plan })),
  )

/** The few commands for which the host must read the world before the domain can decide. */
export const preparations: { readonly [Name in keyof Prepared]: Preparation<Name> } = {
  create: creating,
  launch: Effect.fnUntraced(function* (input, circumstances) {
    const { caller, message } = circumstances
    const handover =
      input.fromSessionId === undefined
        ? undefined
        : yield* handoverOf(caller, input.fromSessionId, message?.bytes ?? 0)
    return { ...(yield* creating(input, circumstances)), handover }
  }),
  "export-create": (input, { caller }) => Effect.as(checkDestination({ ...input, roots: caller.exportRoots }), {}),
  spawn: (input, circumstances) => {
    const parent = circumstances.session as Session
    const preparing = prepareSession({ ...input, ...circumstances, parent, directory: parent.setup.workspace.path })
    return Effect.map(preparing, (blueprint) => ({ blueprint }))
  },
  merge: (_, { session }) => merging(session as Session),
  discard: ({ force = false }, { session }) =>
    Effect.flatMap(idleWorktreeOf(session as Session, "discard"), (owner) => Effect.as(checkDiscard(owner, force), {})),
  "delegations-accept": ({ merge }, { session }) => (merge ? merging(session as Session) : Effect.succeed({})),
}
