import { rm } from "node:fs/promises"
import * as Effect from "effect/Effect"
import { owner } from "../../domain/authority.ts"
import type { Refusal } from "../../domain/refusal.ts"
import { Writer } from "../../eventlog/writer.ts"
import { delegations } from "../../projections/delegations.ts"
import { Projections } from "../../projections/projections.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { sessions } from "../../projections/sessions.ts"
import type { Handler } from "../api/handler.ts"
import { Pipeline } from "../commands/pipeline.ts"
import { Lifetime } from "../lifetime.ts"
import { AgentPool } from "../reactors/agent-pool.ts"
import { removeLeftovers } from "../runtimes/leftovers.ts"
import type { Services } from "../services.ts"
import { removeWorktree } from "../workspaces/worktrees.ts"
import { amountsOf, copiesOf, type Doomed, makePlan } from "./plan.ts"
import { purgeErased } from "./purge.ts"
import { protectionOf } from "./selection.ts"

/** Erases one session, unless it has been used since it was chosen. */
const erase = Effect.fnUntraced(function* ({ id, session }: Doomed): Effect.fn.Return<boolean, Refusal, Services> {
  const [writer, pipeline, states, pool] = yield* Effect.all([Writer, Pipeline, SessionStates, AgentPool])
  const isUntouched = (): boolean => states.getUnlessQuarantined(id)?.revision === session?.revision
  if (!isUntouched()) return false
  yield* pool.discard(id)
  const worktree = session?.setup.worktree
  if (session !== undefined && worktree !== undefined) {
    // The plan may be minutes old by now, and the agent lived until a moment ago.
    if ((yield* protectionOf(session, new Set())) !== undefined || !isUntouched()) return false
    yield* removeWorktree(worktree)
  }
  return yield* writer.transact(() => {
    if (!isUntouched()) return false
    const verdict = pipeline.begin({ caller: owner, key: "" })
    verdict.stamp(id, { type: "session.erased", data: {} })
    pipeline.commit(verdict)
    states.forget(id)
    return true
  })
})

export const clean: Handler<"clean"> = Effect.fnUntraced(function* (input) {
  yield* (yield* Projections).ready([sessions, delegations])
  const plan = yield* makePlan(input)
  const preview = { eligible: amountsOf(plan), protected: plan.protected, copies: yield* copiesOf(plan.doomed) }
  if (!input.apply) return { mode: "preview" as const, ...preview }
  const applying = Effect.gen(function* () {
    const doomed = yield* Effect.filter(plan.doomed, erase)
    yield* Effect.forEach(plan.scratch, ({ path }) => Effect.promise(() => rm(path, { recursive: true, force: true })))
    const [erased, spared] = [doomed.map(({ id }) => id), [...plan.protected]]
    const strays = yield* removeLeftovers(plan.strays, erased, (one) => spared.push(one))
    yield* purgeErased
    return { mode: "apply" as const, ...preview, protected: spared, removed: amountsOf({ ...plan, doomed, strays }) }
  })
  return yield* (yield* Lifetime).hold(Effect.uninterruptible(applying))
})
