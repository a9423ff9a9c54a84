import type { TimeoutException } from "effect/Cause"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { RunId } from "../../../domain/ids.ts"
import type { Refusal } from "../../../domain/refusal.ts"
import type { Session } from "../../../domain/session.ts"
import { isChanging, ownsWorktree, type WorktreeOwner } from "../../../domain/worktree.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import { Changes } from "../../core/changes.ts"
import { Pipeline } from "../../core/pipeline.ts"
import { type RunFailure, runFailure } from "../../keeper/run-failure.ts"
import { isFolder } from "../../os/folders.ts"
import { Home } from "../../os/home.ts"
import { inSurroundingsOf } from "../../os/sender.ts"
import { sharedCheckoutOf, takeBaseline } from "./baseline.ts"
import { foreignAdvice, isForeign } from "./location.ts"
import { type Locating, locate, worktreeOwnerOf } from "./relocation.ts"
import { storeOf } from "./store.ts"
import { discardedNoteIn } from "./work.ts"

// What must hold of a session's folders before a run begins in them.

const BASELINE_PATIENCE_MS = 10_000

export type Readying = Locating | EventLog | Changes

const unavailable = (message: string): RunFailure => runFailure("workspace_unavailable", message)

/** The owner's state once no git is at work on its worktree. */
const settled = Effect.fnUntraced(function* (owner: WorktreeOwner): Effect.fn.Return<WorktreeOwner, Refusal, Readying> {
  const states = yield* SessionStates
  const log = yield* EventLog
  const changes = yield* Changes
  while (isChanging(states.get(owner.id)?.worktree)) yield* changes.forHost(log.head(), owner.id)
  const session = states.get(owner.id)
  return session && ownsWorktree(session) ? session : owner
})

const readyWorktree = Effect.fnUntraced(function* (
  known: WorktreeOwner,
): Effect.fn.Return<void, Refusal | RunFailure, Readying> {
  const home = yield* Home
  let owner = yield* settled(known)
  const { worktree } = owner.setup
  if (owner.worktree.status !== "failed" && isForeign(home, worktree))
    return yield* unavailable(foreignAdvice(worktree))
  // A log that came back from a backup may not know of the discard.
  const isDiscarded = !isFolder(worktree.path) && discardedNoteIn(storeOf(home, owner.id)).exists()
  if (isDiscarded || owner.worktree.status === "discarded") {
    yield* (yield* Pipeline).post(owner.id, [{ type: "worktree.restore", runId: undefined }])
    owner = yield* settled(owner)
  }
  const { status, failedAt } = owner.worktree
  if (status === "ready") return
  const message = failedAt === undefined ? undefined : (yield* EventLog).text<"worktree.failed">(failedAt)?.message
  return yield* unavailable(message ?? `The worktree ${worktree.path} could not be made.`)
})

/** Waits for a session's worktree, brings a discarded one back, and gives the session with its folders as they are today. */
export const readyWorkspace = Effect.fnUntraced(
  function* (given: Session): Effect.fn.Return<Session, Refusal | RunFailure, Readying> {
    const session = { ...given, setup: (yield* locate(given)).setup }
    const owner = worktreeOwnerOf(yield* SessionStates, session)
    if (owner !== undefined) yield* readyWorktree(owner)
    const missing = [session.setup.workspace, ...session.setup.bindings].find(({ path }) => !isFolder(path))
    if (missing) return yield* unavailable(`The session's folder ${missing.path} is gone. Put it back, and send again.`)
    return session
  },
  Effect.catchTag("Refusal", ({ message }) => unavailable(message)),
)

/** Records a shared checkout before any run of a session has worked in it. A failure never fails the run. */
export const recordBaseline = Effect.fnUntraced(
  function* (session: Session, runId: RunId): Effect.fn.Return<void, Refusal | TimeoutException, Locating | Scope> {
    if (ownsWorktree(session) || session.baseline !== undefined || session.hasWorked) return
    const around = worktreeOwnerOf(yield* SessionStates, session)?.setup.worktree
    const checkout = yield* sharedCheckoutOf(session, around)
    if (checkout === undefined) return
    const checkpoint = yield* Effect.timeout(takeBaseline(session.id, checkout), BASELINE_PATIENCE_MS)
    yield* (yield* Pipeline).post(session.id, [{ type: "checkpoint.take", runId, checkpoint }])
  },
  Effect.scoped,
  (work, { environment }) => inSurroundingsOf(environment)(work),
  (work, { id }) => Effect.catchAll(work, ({ _tag }) => Effect.logWarning(`${id} has no checkpoint: ${_tag}`)),
)
