import { join } from "node:path"
import type { Database } from "better-sqlite3"
import * as Effect from "effect/Effect"
import type { SessionId } from "../../../../domain/ids.ts"
import type { Refusal } from "../../../../domain/refusal.ts"
import { LogDatabase } from "../../../../eventlog/database.ts"
import { type Quotation, quotations } from "../../../../eventlog/erasure.ts"
import { EventLog, type EventLogService } from "../../../../eventlog/event-log.ts"
import { Reader } from "../../../../eventlog/reader.ts"
import { exportOperations, exportsBefore } from "../../../../projections/exports.ts"
import { Projections } from "../../../../projections/projections.ts"
import { namesIn } from "../../../os/folders.ts"
import { Home, REPLACED_PREFIX } from "../../../os/home.ts"
import type { Doomed } from "./plan.ts"

/** The items of sessions that stay which hold these sessions' text. A transcript passes on what had been copied into it. */
const copiesInSessions = (
  db: Database,
  log: EventLogService,
  leaving: ReadonlySet<SessionId>,
): ReadonlyArray<string> => {
  const originsIn = new Map<string, ReadonlySet<string>>()
  const originsOf = ({ fromSessionId, isTranscript }: Quotation): ReadonlyArray<string> => [
    ...(leaving.has(fromSessionId) ? [fromSessionId] : []),
    ...((isTranscript ? originsIn.get(fromSessionId) : undefined) ?? []),
  ]
  const copies: Array<string> = []
  for (const quotation of quotations(db)) {
    const { sequence, sessionId, fromSessionId, createdOrder, isTranscript } = quotation
    const origins = originsOf(quotation)
    if (origins.length === 0) continue
    originsIn.set(sessionId, new Set([...(originsIn.get(sessionId) ?? []), ...origins]))
    if (leaving.has(sessionId) || log.erasedAt(sessionId) > sequence) continue
    const what = isTranscript ? "the transcript of" : "a report from"
    const inner = leaving.has(fromSessionId) ? "" : `, which may quote ${origins.join(", ")}`
    copies.push(`Item ${createdOrder} of ${sessionId}: ${what} ${fromSessionId}${inner}`)
  }
  return copies
}

/** Where the text of these sessions outlives their erasure. */
export const copiesOf = Effect.fnUntraced(function* (
  doomed: ReadonlyArray<Doomed>,
): Effect.fn.Return<ReadonlyArray<string>, Refusal, Home | LogDatabase | EventLog | Reader | Projections> {
  if (doomed.length === 0) return []
  const home = yield* Home
  const db = yield* LogDatabase
  const log = yield* EventLog
  const reader = yield* Reader
  const projections = yield* Projections
  yield* projections.ready([exportOperations])
  const head = log.head()
  const exports = yield* reader.read(Effect.forEach(doomed, ({ id }) => exportsBefore(id, "", head + 1, head)))
  const written = exports.flat().filter(({ status }) => status === "completed")
  const setAside = namesIn(home.path).filter((name) => name.startsWith(REPLACED_PREFIX))
  const agents = new Set(doomed.flatMap(({ session }) => (session?.context?.contextId ? session.setup.agent : [])))
  return [
    "Any export or backup that you made",
    ...new Set(written.map(({ request }) => `The export ${request.destination}`)),
    ...setAside.map((name) => `The log that a restore set aside in ${join(home.path, name)}`),
    ...[...agents].map((agent) => `The history that ${agent} keeps itself`),
    ...copiesInSessions(db, log, new Set(doomed.map(({ id }) => id))),
  ]
})
