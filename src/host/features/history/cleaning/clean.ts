import { rm } from "node:fs/promises"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { owner } from "../../../../domain/authority.ts"
import { erase } from "../../../../domain/decisions/erasing.ts"
import type { SessionId } from "../../../../domain/ids.ts"
import type { OutcomeOf } from "../../../../domain/operations/index.ts"
import type { Amounts } from "../../../../domain/operations/portability.ts"
import { attempt, type Refusal, refusal } from "../../../../domain/refusal.ts"
import { LogDatabase } from "../../../../eventlog/database.ts"
import { EventLog } from "../../../../eventlog/event-log.ts"
import { requireRoomToPurge } from "../../../../eventlog/purge-room.ts"
import { Writer } from "../../../../eventlog/writer.ts"
import { delegations } from "../../../../projections/delegations.ts"
import { Projections } from "../../../../projections/projections.ts"
import { SessionStates } from "../../../../projections/session-states.ts"
import { sessions } from "../../../../projections/sessions.ts"
import { Agents } from "../../../core/agents.ts"
import type { Handler } from "../../../core/handler.ts"
import { type Attempt, actOnceInSteps } from "../../../core/idempotency.ts"
import { Lifetime } from "../../../core/lifetime.ts"
import { Pipeline } from "../../../core/pipeline.ts"
import { resolveSessionId } from "../../../core/resolve.ts"
import type { Commanding } from "../../../core/session-commands.ts"
import type { Querying } from "../../../core/snapshot.ts"
import { removeLeftovers } from "../../../keeper/runtimes/leftovers.ts"
import type { Runtimes } from "../../../keeper/runtimes/runtime.ts"
import type { Search } from "../../search/search.ts"
import type { Locating } from "../../workspaces/relocation.ts"
import { removeWorktree } from "../../workspaces/worktrees.ts"
import { copiesOf } from "./copies.ts"
import { amountsOfWorktrees, discardAll, planWorktrees } from "./merged-worktrees.ts"
import type { CleanRequest } from "./plan.ts"
import { amountsOf, type Doomed, makePlan, type Plan } from "./plan.ts"
import { purgeErased } from "./purge.ts"
import type { Judging } from "./selection.ts"
import { fitnessOf } from "./selection.ts"

/** Erases one session, unless it has been used since it was chosen. */
const eraseOne = Effect.fnUntraced(function* (
  { id, session }: Doomed,
  isNamed: boolean,
): Effect.fn.Return<boolean, Refusal, Querying | Locating | Agents | Lifetime> {
  const writer = yield* Writer
  const pipeline = yield* Pipeline
  const states = yield* SessionStates
  const agents = yield* Agents
  const isUntouched = (): boolean => states.getUnlessQuarantined(id)?.revision === session?.revision
  if (!isUntouched()) return false
  yield* agents.dismiss(id)
  const worktree = session?.setup.worktree
  if (session !== undefined && worktree !== undefined) {
    // The plan may be minutes old by now, and the agent lived until a moment ago.
    const { removes } = yield* fitnessOf(session, new Set(), isNamed)
    if (removes === undefined || !isUntouched()) return false
    if (removes !== "nothing") yield* removeWorktree(worktree, removes === "worktree and branch")
  }
  return yield* writer.transact(() => {
    const verdict = pipeline.begin({ caller: owner, key: "" })
    if (!erase(verdict, { sessionId: id, revision: session?.revision })) return false
    pipeline.commit(verdict)
    states.forget(id)
    return true
  })
})

type Cleaning = Commanding | Querying | Judging | Agents | Runtimes | Search

type Outcome = OutcomeOf<"clean">

/** The titles of the sessions that an outcome names. They must be read before the erasure. */
const titlesOf = Effect.fnUntraced(function* (
  names: ReadonlyArray<string>,
): Effect.fn.Return<Outcome["titles"], never, LogDatabase> {
  const select = (yield* LogDatabase)
    .prepare<[string], string>("SELECT title FROM sessions WHERE sessionId = ? AND NOT erased")
    .pluck()
  const ids = new Set(names.flatMap((name) => name.match(/\bdr_\w+/g) ?? []))
  return Object.fromEntries([...ids].map((id) => [id, select.get(id)]).filter(([, title]) => title))
})

const survey = Effect.fnUntraced(function* (
  input: CleanRequest,
  among?: ReadonlySet<SessionId>,
): Effect.fn.Return<
  { readonly plan: Plan; readonly preview: Outcome },
  Refusal,
  Querying | Locating | Agents | Lifetime | Runtimes
> {
  const plan = yield* makePlan(input, among)
  const eligible = amountsOf(plan)
  const copies = yield* copiesOf(plan.doomed)
  const titles = yield* titlesOf([...eligible.sessionIds, ...plan.protected.map(({ id }) => id), ...copies])
  const unmergedIds = plan.doomed.flatMap(({ id, isUnmerged }) => (isUnmerged ? id : []))
  return { plan, preview: { mode: "preview", eligible, unmergedIds, protected: plan.protected, copies, titles } }
})

/** What a key is bound to, so that a repeat after a crash erases nothing that has become eligible since. */
interface Undertaking extends Pick<Outcome, "eligible" | "copies"> {
  readonly afterSequence: number
}

const withSessions = (amounts: Amounts, sessionIds: ReadonlyArray<SessionId>): Amounts => ({
  ...amounts,
  sessions: amounts.sessions + sessionIds.length,
  sessionIds: [...sessionIds, ...amounts.sessionIds],
})

const apply = Effect.fnUntraced(function* (
  input: CleanRequest,
  { earlierPlan, commitTo }: Attempt<Undertaking>,
): Effect.fn.Return<Outcome, Refusal, Querying | Locating | Agents | Lifetime | Runtimes | Search> {
  const db = yield* LogDatabase
  const log = yield* EventLog
  const lifetime = yield* Lifetime
  // An erased session's name served to find the key, and no new key may use it.
  if (input.sessionId !== undefined && earlierPlan === undefined) yield* resolveSessionId(owner, input.sessionId)
  const isGone = (id: SessionId): boolean => earlierPlan !== undefined && log.erasedAt(id) > earlierPlan.afterSequence
  const chosen = earlierPlan?.eligible.sessionIds
  const { plan, preview } = yield* survey(input, chosen && new Set(chosen.filter((id) => !isGone(id))))
  const { eligible, copies } = earlierPlan ?? preview
  const goneEarlier = eligible.sessionIds.filter(isGone)
  if (plan.doomed.length > 0) yield* attempt(() => requireRoomToPurge(db, plan.doomed.length))
  if (plan.doomed.length > 0 && earlierPlan === undefined)
    yield* commitTo({ eligible, copies, afterSequence: log.head() })

  const applying = Effect.gen(function* () {
    const doomed = yield* Effect.filter(plan.doomed, (one) => eraseOne(one, input.sessionId !== undefined))
    yield* Effect.forEach(plan.scratch, ({ path }) => Effect.promise(() => rm(path, { recursive: true, force: true })))
    const spared = [...plan.protected]
    const erased = doomed.map(({ id }) => id)
    const strays = yield* removeLeftovers(plan.strays, erased, (one) => spared.push(one))
    yield* purgeErased
    const removed = withSessions(amountsOf({ ...plan, doomed, strays }), goneEarlier)
    return { ...preview, mode: "apply" as const, eligible, copies, protected: spared, removed }
  })
  return yield* lifetime.hold(Effect.uninterruptible(applying))
})

const cleanWorktrees = Effect.fnUntraced(function* (
  input: CleanRequest,
  key: string | undefined,
): Effect.fn.Return<Outcome, Refusal, Commanding | Judging | Scope> {
  const plan = yield* planWorktrees(input)
  const titles = yield* titlesOf([...plan.merged, ...plan.protected].map(({ id }) => id))
  const preview = { eligible: amountsOfWorktrees(plan), protected: plan.protected, copies: [], titles }
  if (key === undefined) return { ...preview, mode: "preview" }
  const done = yield* discardAll(plan, key)
  return { ...preview, mode: "apply", protected: done.protected, removed: amountsOfWorktrees(done) }
})

/** A repeat names a session that its first attempt erased. A prefix still prefers one that is there. */
const resolveNamed = (prefix: string, mayBeErased = false): ReturnType<typeof resolveSessionId> =>
  Effect.catchIf(
    resolveSessionId(owner, prefix),
    (error) => mayBeErased && error.is("session_not_found"),
    () => resolveSessionId(owner, prefix, true),
  )

export const clean: Handler<"clean", Cleaning> = Effect.fnUntraced(function* (given, caller, key) {
  yield* (yield* Projections).ready([sessions, delegations])
  const { olderThanMs, includeSessions = false, worktrees } = given
  if (worktrees && includeSessions)
    return yield* refusal(
      "invalid_request",
      "--worktrees erases no session, so it does not go with --include-sessions.",
    )
  const sessionId = given.sessionId === undefined ? undefined : yield* resolveNamed(given.sessionId, given.apply)
  const input = { olderThanMs, includeSessions, sessionId, worktrees: worktrees || undefined }
  if (!given.apply) return worktrees ? yield* cleanWorktrees(input, undefined) : (yield* survey(input)).preview
  const { outcome, replayed } = yield* actOnceInSteps(
    { caller: caller.id, key },
    ["clean", input],
    (attempt: Attempt<Undertaking>): Effect.Effect<Outcome, Refusal, Cleaning | Scope> =>
      worktrees ? cleanWorktrees(input, key) : apply(input, attempt),
    (outcome) => ({ ...outcome, titles: {}, protected: [] }),
  )
  return { ...outcome, replayed }
})
