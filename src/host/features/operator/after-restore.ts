import * as Effect from "effect/Effect"
import { host } from "../../../domain/authority.ts"
import { finishExport } from "../../../domain/decisions/exporting.ts"
import { finishMerge } from "../../../domain/decisions/merging.ts"
import { finishDiscard, finishWorktree } from "../../../domain/decisions/worktrees.ts"
import type { Refusal } from "../../../domain/refusal.ts"
import { refusal } from "../../../domain/refusal.ts"
import { forgetBackupOrigin, isFreshFromBackup } from "../../../eventlog/backup.ts"
import { LogDatabase } from "../../../eventlog/database.ts"
import type { EventLog } from "../../../eventlog/event-log.ts"
import { Writer } from "../../../eventlog/writer.ts"
import { Profiles } from "../../../projections/profiles.ts"
import { Projections } from "../../../projections/projections.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import { sessions, sessionsWithWork } from "../../../projections/sessions.ts"
import { sessionsWithUnsettled } from "../../../projections/unsettled.ts"
import { Pipeline } from "../../core/pipeline.ts"
import { changer } from "../access/profile-commands.ts"

/** A backup may be older than a run, a rotation or a revocation, so neither its queues nor its credentials can be trusted. */
export const distrustRestoredLog: Effect.Effect<
  void,
  Refusal,
  EventLog | LogDatabase | Pipeline | Profiles | Projections | SessionStates | Writer
> = Effect.gen(function* () {
  const db = yield* LogDatabase
  const writer = yield* Writer
  const profiles = yield* Profiles
  const states = yield* SessionStates
  const pipeline = yield* Pipeline
  if (!isFreshFromBackup(db)) return
  const change = yield* changer(host)
  yield* (yield* Projections).ready([sessions])
  yield* writer.transact(() => {
    for (const { name, state } of profiles.all().values())
      if (state === "active") change({ type: "profile.disabled", data: { name } })
    const verdict = pipeline.begin({ caller: host, key: "" })
    for (const session of sessionsWithWork(db).flatMap((id) => states.getUnlessQuarantined(id) ?? [])) {
      const { entries, pausedFor } = session.queue
      if (entries.length > 0 && pausedFor === undefined)
        verdict.on(session).record({ type: "queue.paused", data: { reason: "host_lost" } })
    }
    // These may have been carried out after the backup, and doing them again could overwrite later work.
    const restored = refusal("host_stopped", "The home was restored from a backup before this was finished.").body
    for (const id of (["worktree", "merge", "export"] as const).flatMap((work) => sessionsWithUnsettled(db, work))) {
      const decision = verdict.onOther(id)
      if (decision === undefined) continue
      finishWorktree(decision, restored)
      finishDiscard(decision, restored)
      finishMerge(decision, restored)
      for (const { exportOperationId } of decision.session.exports) finishExport(decision, exportOperationId, restored)
    }
    pipeline.commit(verdict)
    forgetBackupOrigin(db)
  })
})
