import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { type Caller, inScope } from "../../domain/authority.ts"
import type { InputOf } from "../../domain/operations/index.ts"
import type { WatchRecord } from "../../domain/operations/views.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { EventLog } from "../../eventlog/event-log.ts"
import { Lineage } from "../../eventlog/lineage.ts"
import { Reader } from "../../eventlog/reader.ts"
import { REPLAY_PAGE_EVENTS, replayPage } from "../../eventlog/replay.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { type Handler, type Lines, lineOf } from "../api/handler.ts"
import { Changes, type DeltaFeed } from "../changes.ts"
import type { Services } from "../services.ts"
import { eventLines, type Part, partsToBytes } from "./event-lines.ts"
import { resolveSession } from "./resolve.ts"

/** How long a filtered watch lets other sessions' events gather before it prints a checkpoint past them. */
const CHECKPOINT_DELAY_MS = 200

interface Watch extends InputOf<"watch"> {
  readonly caller: Caller
  readonly from: number
  readonly deltaFeed: DeltaFeed | undefined
}

const line: (record: WatchRecord) => string = lineOf

/** One loop serves replay and live alike: read a page after the cursor, write it, and wait for the head to move. */
const follow = (watch: Watch): Effect.Effect<Lines, never, Services> =>
  Effect.gen(function* () {
    const [log, lineage, reader, changes] = yield* Effect.all([EventLog, Lineage, Reader, Changes])
    const { sessionIds, types, deltaFeed } = watch
    const end = watch.follow === false ? log.head() : Number.POSITIVE_INFINITY
    const checkpoint = (sequence: number): string => line({ kind: "cursor", cursor: lineage.cursorAt(sequence) })

    const movement = (position: number): Effect.Effect<void, Refusal> => {
      const causes = [changes.after(position, sessionIds)]
      if (sessionIds) causes.push(Effect.zipRight(changes.after(position), Effect.sleep(CHECKPOINT_DELAY_MS)))
      if (deltaFeed) causes.push(deltaFeed.arrival)
      return causes.reduce((first, second) => Effect.raceFirst(first, second))
    }

    const step = (position: number): Effect.Effect<readonly [ReadonlyArray<Part>, Option.Option<number>], Refusal> =>
      Effect.gen(function* () {
        if (position >= end) return [[checkpoint(position)], Option.none()]
        if (position >= log.head()) yield* movement(position)
        const deltas = deltaFeed?.take(position).map(line) ?? []
        const through = Math.min(log.head(), end)
        const rows = through > position ? yield* reader.read(replayPage({ sessionIds, types }, position, through)) : []
        const printed = rows.at(-1)?.sequence ?? position
        const reached = rows.length === REPLAY_PAGE_EVENTS ? printed : through
        const passedOver = reached > printed && reached < end ? [checkpoint(reached)] : []
        return [[...deltas, ...eventLines(rows, lineage), ...passedOver], Option.some(reached)]
      })

    const pages = Stream.flatMap(Stream.paginateEffect(watch.from, step), (parts) => partsToBytes(parts, reader))
    return Stream.concat(Stream.succeed(checkpoint(watch.from)), pages)
  })

export const watch: Handler<"watch"> = (input, caller) =>
  Effect.gen(function* () {
    const [log, lineage, changes, states] = yield* Effect.all([EventLog, Lineage, Changes, SessionStates])
    const reason = input.after && lineage.staleness(input.after)
    if (reason) return Stream.succeed(line({ kind: "resync-required", reason, cursor: lineage.cursorAt(log.head()) }))
    const sessionIds =
      input.sessionIds &&
      (yield* Effect.forEach(input.sessionIds, (id) => Effect.map(resolveSession(caller, id), (session) => session.id)))
    const from = input.after?.sequence ?? input.afterSequence ?? log.head()
    if (from > log.head()) return yield* refusal("invalid_cursor", `The log has not reached sequence ${from}.`)
    const wants = (id: string): boolean =>
      sessionIds?.includes(id) ?? inScope(caller.scope, id, states.get(id)?.setup.projectPath ?? "")
    const deltaFeed = input.deltas ? yield* changes.deltas(wants) : undefined
    return yield* follow({ ...input, sessionIds, caller, from, deltaFeed })
  })
