import { lstat, readdir } from "node:fs/promises"
import { join } from "node:path"
import { setImmediate as nextTurn } from "node:timers/promises"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { SessionId } from "../../../../domain/ids.ts"
import type { InputOf } from "../../../../domain/operations/index.ts"
import type { Amounts } from "../../../../domain/operations/portability.ts"
import type { Refusal } from "../../../../domain/refusal.ts"
import type { Session } from "../../../../domain/session.ts"
import { LogDatabase } from "../../../../eventlog/database.ts"
import { textBytesOf } from "../../../../eventlog/erasure.ts"
import { SessionStates } from "../../../../projections/session-states.ts"
import { sessionsInactiveSince } from "../../../../projections/sessions.ts"
import { Agents } from "../../../core/agents.ts"
import type { Lifetime } from "../../../core/lifetime.ts"
import type { Querying } from "../../../core/snapshot.ts"
import { type Stray, selectLeftovers } from "../../../keeper/runtimes/leftovers.ts"
import type { Runtimes } from "../../../keeper/runtimes/runtime.ts"
import { keptFolder, scratchFolder } from "../../../keeper/runtimes/scratch.ts"
import { namesIn } from "../../../os/folders.ts"
import { Home } from "../../../os/home.ts"
import type { Locating } from "../../workspaces/relocation.ts"
import { storeOf } from "../../workspaces/store.ts"
import { fitnessOf } from "./selection.ts"

const DEFAULT_AGE_MS = 30 * 86_400_000

export type CleanRequest = InputOf<"clean"> & { readonly sessionId?: SessionId | undefined }

export interface Doomed {
  readonly id: SessionId
  /** It is undefined for a session that is quarantined. */
  readonly session: Session | undefined
  readonly hasWorktree: boolean
  /** Its discarded worktree has work that is nowhere else. */
  readonly isUnmerged: boolean
  readonly bytes: number
}

export interface Plan {
  readonly doomed: ReadonlyArray<Doomed>
  readonly scratch: ReadonlyArray<{ readonly path: string; readonly bytes: number }>
  readonly strays: ReadonlyArray<Stray>
  readonly protected: ReadonlyArray<{ readonly id: string; readonly reason: string }>
}

export const sizeOf = async (path: string): Promise<number> => {
  const stats = await lstat(path).catch(() => undefined)
  let bytes = stats?.isFile() ? stats.size : 0
  for (const name of stats?.isDirectory() ? await readdir(path) : []) bytes += await sizeOf(join(path, name))
  return bytes
}

/** With `among`, no other session is looked at. */
export const makePlan = Effect.fnUntraced(function* (
  { olderThanMs = DEFAULT_AGE_MS, includeSessions, sessionId: only }: CleanRequest,
  among?: ReadonlySet<SessionId>,
): Effect.fn.Return<Plan, Refusal, Querying | Locating | Agents | Lifetime | Runtimes> {
  const db = yield* LogDatabase
  const states = yield* SessionStates
  const home = yield* Home
  const agents = yield* Agents
  const candidates = only
    ? [{ sessionId: only, resumable: 0 }]
    : sessionsInactiveSince(db, (yield* Clock.currentTimeMillis) - olderThanMs)
  const rows = candidates.filter(({ sessionId }) => among?.has(sessionId) ?? true)
  const plan = {
    doomed: [] as Array<Doomed>,
    scratch: [] as Array<Plan["scratch"][number]>,
    protected: [] as Array<Plan["protected"][number]>,
  }
  const leaving = new Set<SessionId>()
  const withScratch = new Set(namesIn(home.file("scratch")))

  // Newest first, so that a Worker is judged before the parent whose worktree it uses.
  for (const [index, { sessionId: id, resumable }] of rows.entries()) {
    const isWanted = includeSessions || !resumable
    if (isWanted || index % 1000 === 0) yield* Effect.promise(() => nextTurn())
    const known = isWanted ? states.getUnlessQuarantined(id) : undefined
    const fitness = known && (yield* fitnessOf(known, leaving, only !== undefined))
    const unreadable = only ? undefined : "It is quarantined. To erase it, name it with --session."
    const unwanted = "It can be resumed. To erase it, add --include-sessions."
    const reason = fitness === undefined ? (isWanted ? unreadable : unwanted) : fitness.keptFor
    if (reason === undefined) {
      const session = fitness?.session
      const hasWorktree = fitness?.removes !== "nothing" && session?.worktree?.status === "ready"
      const folders = [scratchFolder(home, id), storeOf(home, id), join(home.file("worktrees"), id)]
      const sizes = yield* Effect.promise(() => Promise.all(folders.map(sizeOf)))
      plan.doomed.push({
        id,
        session,
        hasWorktree,
        isUnmerged: fitness?.removes === "worktree",
        bytes: sizes.reduce((sum, size) => sum + size, textBytesOf(db, id)),
      })
      leaving.add(id)
      continue
    }
    plan.protected.push({ id, reason })
    if (!withScratch.has(id) || agents.isAlive(id) || states.getUnlessQuarantined(id)?.run !== undefined) continue
    for (const name of namesIn(scratchFolder(home, id))) {
      const path = join(scratchFolder(home, id), name)
      if (path !== keptFolder(home, id)) plan.scratch.push({ path, bytes: yield* Effect.promise(() => sizeOf(path)) })
    }
  }
  for (const name of only ? [] : namesIn(home.file("worktrees"))) {
    if (states.getUnlessQuarantined(name as SessionId) !== undefined) continue
    plan.protected.push({
      id: join(home.file("worktrees"), name),
      reason: "This worktree has no session to say what it began from. Look at it, and remove it with git.",
    })
  }
  const strays = yield* selectLeftovers({ leaving, only, isAlive: agents.isAlive }, (one) => plan.protected.push(one))
  return { ...plan, strays }
})

export const amountsOf = ({ doomed, scratch, strays }: Omit<Plan, "protected">): Amounts => ({
  sessions: doomed.length,
  worktrees: doomed.filter(({ hasWorktree }) => hasWorktree).length,
  containers: strays.filter(({ runtime }) => runtime === "docker").length,
  sandboxes: strays.filter(({ runtime }) => runtime === "e2b").length,
  bytes: [...doomed, ...scratch].reduce((sum, { bytes }) => sum + bytes, 0),
  sessionIds: doomed.map(({ id }) => id),
})
