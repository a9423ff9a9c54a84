import * as Effect from "effect/Effect"
import { type Caller, inScope, isOwner } from "../../../domain/authority.ts"
import { eventDeclarations } from "../../../domain/events/index.ts"
import type { SessionId } from "../../../domain/ids.ts"
import type { InputOf } from "../../../domain/operations/index.ts"
import type { ResyncReason, WatchRecord } from "../../../domain/operations/views.ts"
import { refusal } from "../../../domain/refusal.ts"
import type { Session } from "../../../domain/session.ts"
import type { Cursor } from "../../../domain/values.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import { Lineage } from "../../../eventlog/lineage.ts"
import { Reader } from "../../../eventlog/reader.ts"
import type { ReplayFilter } from "../../../eventlog/replay.ts"
import { hasErasureAfter, prepareReplay, REPLAY_PAGE_EVENTS } from "../../../eventlog/replay.ts"
import { letOthersIn } from "../../../projections/pace.ts"
import { Projections } from "../../../projections/projections.ts"
import { sessionWithinScope } from "../../../projections/scope.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import { sessions } from "../../../projections/sessions.ts"
import { Agents } from "../../core/agents.ts"
import { Changes, type Subscription } from "../../core/changes.ts"
import { type Handler, type Lines, lineOf } from "../../core/handler.ts"
import { resolveSession, resolveSessionId } from "../../core/resolve.ts"
import type { Querying } from "../../core/snapshot.ts"
import { Config } from "../../os/config.ts"
import { writeEvents } from "./event-lines.ts"
import { visibleTypes } from "./visibility.ts"

/** A scope has no index, so one page looks at no more of the log than this, and others get their turn. */
const SCANNED_PER_PAGE = 10_000

interface Watch extends InputOf<"watch"> {
  readonly sessionIds: ReadonlyArray<SessionId> | undefined
  readonly caller: Caller
  readonly from: number
  readonly subscription: Subscription
}

const line: (record: WatchRecord) => string = lineOf

const resync = (reason: ResyncReason, cursor: Cursor): string => line({ kind: "resync-required", reason, cursor })

/** All that a caller may not see is left out by the query itself. */
const filterOf = ({ sessionIds, types, caller }: Watch): ReplayFilter => {
  const visible = visibleTypes(caller)
  if (visible === undefined) return { sessionIds, types }
  return {
    sessionIds,
    types,
    also: (sql) =>
      sql`+type IN ${sql.in(visible)} AND (sessionId IS NULL OR ${sessionWithinScope(sql, caller.scope, "events")})`,
  }
}

/** One loop serves replay and live alike: read a page after the cursor, write it, and wait for the head to move. */
const follow = (watch: Watch): Lines<Config | EventLog | Lineage | Reader> =>
  Effect.fnUntraced(function* (write) {
    const log = yield* EventLog
    const lineage = yield* Lineage
    const reader = yield* Reader
    const { subscription, caller } = watch
    const filter = filterOf(watch)
    const end = watch.follow === false ? log.head() : Number.POSITIVE_INFINITY
    const checkpoint = (sequence: number): string => line({ kind: "cursor", cursor: lineage.cursorAt(sequence) })

    const canExpire = !watch.pastErasures && watch.afterSequence !== 0
    const expire = Effect.suspend(() => write(resync("cursor-expired", lineage.cursorAt(log.head()))))
    if (canExpire && watch.from < log.head() && (yield* reader.read(hasErasureAfter(filter, watch.from))))
      return yield* expire

    const replay = yield* reader.read(prepareReplay(filter))
    let position = watch.from
    let isIdle = false
    const sendEvents = Effect.gen(function* () {
      while (position < end) {
        isIdle = true
        if (position >= log.head()) yield* subscription.next(position)
        isIdle = false
        const deltas = subscription.takeDeltas(position)
        const through = Math.min(log.head(), end, filter.also ? position + SCANNED_PER_PAGE : end)
        const rows = through > position ? replay(position, through) : []
        const lostText = rows.some(({ textAt, textBytes }) => textAt !== null && textBytes === null)
        if (lostText && canExpire) return yield* expire
        const printed = rows.at(-1)?.sequence ?? position
        position = rows.length === REPLAY_PAGE_EVENTS ? printed : through
        if (deltas.length > 0) yield* write(deltas.map(line).join(""))
        yield* writeEvents(rows, caller, write)
        if (position > printed && position < end) yield* write(checkpoint(position))
        if (position < log.head()) yield* letOthersIn
      }
      yield* write(checkpoint(position))
    })
    // Clients give up on a silent stream. Only an idle loop has written all that lies before its position.
    const heartbeat = Effect.flatMap(Effect.sleep((yield* Config).current().heartbeatSeconds * 1000), () =>
      isIdle ? write(checkpoint(position)) : Effect.void,
    )
    yield* write(checkpoint(position))
    yield* Effect.raceFirst(sendEvents, Effect.forever(heartbeat))
  })

export const watch: Handler<"watch", Querying | Agents | Changes | Config> = Effect.fnUntraced(
  function* (input, caller) {
    const log = yield* EventLog
    const lineage = yield* Lineage
    const changes = yield* Changes
    const states = yield* SessionStates
    const unknown = input.types?.find((type) => !Object.hasOwn(eventDeclarations, type))
    if (unknown !== undefined) {
      const family = unknown.replace(/\..*/s, "")
      const akin = Object.keys(eventDeclarations).filter((type) => type.startsWith(family))
      return yield* refusal(
        "invalid_request",
        `There is no event type "${unknown}".${akin.length > 0 ? ` There are: ${akin.join(", ")}.` : ""}`,
      )
    }
    const reason = input.after && lineage.staleness(input.after)
    if (reason) return (write) => write(resync(reason, lineage.cursorAt(log.head())))
    const sessionIds =
      input.sessionIds &&
      (yield* Effect.forEach(input.sessionIds, (id) =>
        resolveSession(caller, id).pipe(
          Effect.map((session) => session.id),
          // A watcher that comes back to an erased session must hear of that, rather than that there never was one.
          Effect.catchIf(
            (error) => error.is("session_not_found") && input.after !== undefined,
            () => resolveSessionId(caller, id, true),
          ),
        ),
      ))
    const from = input.after?.sequence ?? input.afterSequence ?? log.head()
    if (from > log.head()) return yield* refusal("invalid_cursor", `The log has not reached sequence ${from}.`)
    if (!isOwner(caller)) yield* (yield* Projections).ready([sessions])
    const isInScope = (session: Session | undefined): boolean =>
      session !== undefined && inScope(caller.scope, session.id, session.setup)
    const wants = (id: SessionId): boolean => sessionIds?.includes(id) ?? isInScope(states.getUnlessQuarantined(id))
    const subscription = yield* changes.subscribe(sessionIds, input.deltas ? wants : undefined)
    // A watcher that comes in the middle of a piece would otherwise hear nothing until that is stored.
    if (input.deltas) (yield* Agents).storeText(wants)
    return follow({ ...input, sessionIds, caller, from, subscription })
  },
)
