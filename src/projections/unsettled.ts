import type { Database } from "better-sqlite3"
import type { EventType } from "../domain/events/index.ts"
import type { SessionId } from "../domain/ids.ts"
import type { Projection } from "./projection.ts"

/** For each kind of work, the events that begin it and those that end it. */
const spans = {
  run: { begins: ["run.started"], ends: ["run.completed", "run.failed", "run.cancelled"] },
  jobs: { begins: ["jobs.running"], ends: ["jobs.ended"] },
  worktree: {
    begins: ["worktree.requested", "worktree.restoring", "discard.requested"],
    ends: ["worktree.created", "worktree.failed", "discard.completed", "discard.failed"],
  },
  merge: { begins: ["merge.requested"], ends: ["merge.completed", "merge.failed"] },
  export: { begins: ["export.requested"], ends: ["export.completed", "export.failed", "export.cancelled"] },
  erasure: { begins: ["session.erased"], ends: ["session.purged"] },
} as const satisfies Record<string, Record<"begins" | "ends", ReadonlyArray<EventType>>>

type UnsettledWork = keyof typeof spans

const roles = new Map<string, { readonly work: string; readonly begins: boolean }>()
for (const [work, { begins, ends }] of Object.entries(spans)) {
  for (const type of begins) roles.set(type, { work, begins: true })
  for (const type of ends) roles.set(type, { work, begins: false })
}

/** The work that has begun and not ended, which is where a new host finds what a crash left. */
export const unsettled: Projection = {
  name: "unsettled",
  version: 1,
  key: ["work", "sessionId", "id"],
  essentialTypes: Object.values(spans).flatMap(({ begins, ends }) => [...begins, ...ends]),
  schema: (table) =>
    `CREATE TABLE ${table} (work TEXT, sessionId TEXT, id TEXT, PRIMARY KEY (work, sessionId, id)) WITHOUT ROWID;`,
  apply: (db, table) => {
    const insert = db.prepare(`INSERT OR REPLACE INTO ${table} VALUES (?, ?, ?)`)
    const remove = db.prepare(`DELETE FROM ${table} WHERE work = ? AND sessionId = ? AND id = ?`)
    const clear = db.prepare(`DELETE FROM ${table} WHERE sessionId = ?`)
    return (events) => {
      for (const { type, sessionId, data } of events) {
        if (type === "session.erased") clear.run(sessionId)
        const role = roles.get(type)
        if (role !== undefined)
          (role.begins ? insert : remove).run(
            role.work,
            sessionId,
            "exportOperationId" in data ? data.exportOperationId : "",
          )
      }
    }
  },
}

export const sessionsWithUnsettled = (db: Database, work: UnsettledWork): ReadonlyArray<SessionId> =>
  db.prepare<[UnsettledWork], SessionId>("SELECT DISTINCT sessionId FROM unsettled WHERE work = ?").pluck().all(work)
