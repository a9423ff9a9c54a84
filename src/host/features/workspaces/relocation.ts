import { basename, dirname } from "node:path"
import * as Effect from "effect/Effect"
import { host, isInside } from "../../../domain/authority.ts"
import type { SessionId } from "../../../domain/ids.ts"
import type { Refusal } from "../../../domain/refusal.ts"
import type { Session } from "../../../domain/session.ts"
import { type Move, ownsWorktree, type WorktreeOwner } from "../../../domain/worktree.ts"
import { LogDatabase } from "../../../eventlog/database.ts"
import { Writer } from "../../../eventlog/writer.ts"
import { Projections } from "../../../projections/projections.ts"
import { SessionStates, type SessionStatesService } from "../../../projections/session-states.ts"
import { sessions, sessionsWorkingIn } from "../../../projections/sessions.ts"
import { Pipeline } from "../../core/pipeline.ts"
import { Home } from "../../os/home.ts"
import { homeMoveOf, repairRecord, repositoryMoveOf, unlinkedWorktrees } from "./location.ts"
import { storeOf } from "./store.ts"
import { discardedNoteIn } from "./work.ts"

export type Locating = Home | SessionStates | LogDatabase | Projections | Pipeline | Writer

/** The session whose worktree a session works in: itself, one above it, or one in whose folder it was started. */
export const worktreeOwnerOf = (states: SessionStatesService, session: Session): WorktreeOwner | undefined => {
  if (ownsWorktree(session)) return session
  const { path } = session.setup.workspace
  return path
    .split("/")
    .flatMap((name) => (name.startsWith("dr_") && states.getUnlessQuarantined(name as SessionId)) || [])
    .filter(ownsWorktree)
    .find(({ setup }) => isInside(setup.worktree.path, path))
}

/** The other sessions that work in a worktree. */
export const sharersOf = Effect.fnUntraced(function* ({
  id,
  setup,
}: WorktreeOwner): Effect.fn.Return<ReadonlyArray<SessionId>, Refusal, LogDatabase | Projections> {
  yield* (yield* Projections).ready([sessions])
  return sessionsWorkingIn(yield* LogDatabase, setup.worktree.path).filter((other) => other !== id)
})

/** The sessions whose worktrees merge into this one. */
export const branchersOf = Effect.fnUntraced(function* ({
  setup: { worktree, projectPath },
}: WorktreeOwner): Effect.fn.Return<ReadonlyArray<Session>, Refusal, LogDatabase | Projections | SessionStates> {
  yield* (yield* Projections).ready([sessions])
  const states = yield* SessionStates
  return sessionsWorkingIn(yield* LogDatabase, dirname(worktree.path), projectPath)
    .flatMap((id) => states.getUnlessQuarantined(id) ?? [])
    .filter(({ setup }) => setup.worktree?.origin === worktree.path)
})

const recordMove = Effect.fnUntraced(function* (
  owner: WorktreeOwner,
  move: Move | undefined,
): Effect.fn.Return<WorktreeOwner, Refusal, Locating> {
  if (move === undefined) return owner
  const pipeline = yield* Pipeline
  const sharers = yield* sharersOf(owner)
  return yield* (yield* Writer).transact(() => {
    const verdict = pipeline.begin({ caller: host, key: "" })
    const decision = verdict.onOther(owner.id)
    const isNews = JSON.stringify(decision?.session.setup) === JSON.stringify(owner.setup)
    for (const id of isNews ? [owner.id, ...sharers] : [])
      verdict.onOther(id)?.record({ type: "session.moved", data: move })
    pipeline.commit(verdict)
    return decision && ownsWorktree(decision.session) ? decision.session : owner
  })
})

/** A session with its folders as they are today. It first follows a move of the home, or of its worktree's repository. */
export const locate = Effect.fnUntraced(function* (session: Session): Effect.fn.Return<Session, Refusal, Locating> {
  const home = yield* Home
  const states = yield* SessionStates
  const known = worktreeOwnerOf(states, session)
  if (known === undefined) return session
  const hasKeptFiles = discardedNoteIn(storeOf(home, known.id)).exists()
  const inHome = yield* recordMove(known, homeMoveOf(home, known.setup.worktree, hasKeptFiles))
  const owner = yield* recordMove(inHome, repositoryMoveOf(home, inHome.setup.worktree))
  yield* repairRecord(home, owner.setup.worktree)
  return owner === known ? session : (states.getUnlessQuarantined(session.id) ?? session)
})

/** After `mv`, git is told at once, since it would prune the records of worktrees that it cannot find. */
export const followMovedHome: Effect.Effect<void, never, Locating> = Effect.gen(function* () {
  const states = yield* SessionStates
  for (const { folder, named } of unlinkedWorktrees(yield* Home)) {
    const session = named === undefined ? undefined : states.getUnlessQuarantined(basename(folder) as SessionId)
    if (session !== undefined) yield* Effect.catchAll(locate(session), ({ message }) => Effect.logWarning(message))
  }
})
