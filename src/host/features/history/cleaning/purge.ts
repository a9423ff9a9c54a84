import { rm } from "node:fs/promises"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { host } from "../../../../domain/authority.ts"
import { finishErasure } from "../../../../domain/decisions/erasing.ts"
import { attempt, type Refusal } from "../../../../domain/refusal.ts"
import { LogDatabase } from "../../../../eventlog/database.ts"
import { purgeTexts } from "../../../../eventlog/erasure.ts"
import { requireRoomToPurge } from "../../../../eventlog/purge-room.ts"
import { Writer } from "../../../../eventlog/writer.ts"
import { Projections } from "../../../../projections/projections.ts"
import { sessionsWithUnsettled } from "../../../../projections/unsettled.ts"
import { Lifetime } from "../../../core/lifetime.ts"
import { Pipeline } from "../../../core/pipeline.ts"
import { scratchFolder } from "../../../keeper/runtimes/scratch.ts"
import { removeUnusedAttachments } from "../../../os/attachments.ts"
import { Home } from "../../../os/home.ts"
import { Search } from "../../search/search.ts"
import { storeOf } from "../../workspaces/store.ts"

/** Takes the text of every erased session out of the home's files. It may be cut and run again at any point. */
export const purgeErased: Effect.Effect<void, Refusal, Home | LogDatabase | Pipeline | Projections | Search | Writer> =
  Effect.gen(function* () {
    const db = yield* LogDatabase
    const writer = yield* Writer
    const pipeline = yield* Pipeline
    const projections = yield* Projections
    const home = yield* Home
    const sessionIds = sessionsWithUnsettled(db, "erasure")
    if (sessionIds.length === 0) return
    for (const folder of sessionIds.flatMap((id) => [scratchFolder(home, id), storeOf(home, id)]))
      yield* Effect.promise(() => rm(folder, { recursive: true, force: true }))
    yield* attempt(() => requireRoomToPurge(db, 0))
    // A table that is half rebuilt, or half dropped, may still hold a title.
    yield* projections.alone(
      writer.hold(Effect.map(purgeTexts(db.name, sessionIds), (used) => removeUnusedAttachments(home, used))),
    )
    yield* (yield* Search).purge
    yield* writer.transact(() => {
      const verdict = pipeline.begin({ caller: host, key: "" })
      for (const sessionId of sessionIds) finishErasure(verdict, sessionId)
      pipeline.commit(verdict)
    })
  })

/** Finishes an erasure that a crash cut short. */
export const resumePurge: Effect.Effect<
  void,
  never,
  Home | Lifetime | LogDatabase | Pipeline | Projections | Search | Writer | Scope
> = Effect.flatMap(Lifetime, ({ hold }) =>
  Effect.asVoid(Effect.forkScoped(hold(Effect.catchAll(purgeErased, ({ message }) => Effect.logError(message))))),
)
