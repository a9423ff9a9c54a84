import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { owner } from "../../../../domain/authority.ts"
import type { Blueprint } from "../../../../domain/decisions/decision.ts"
import { type ImportedItem, importItems } from "../../../../domain/decisions/importing.ts"
import type { NewId, SessionId } from "../../../../domain/ids.ts"
import { limits, MiB } from "../../../../domain/limits.ts"
import type { ImportTally, Skipped } from "../../../../domain/operations/portability.ts"
import { asRefusal, type Refusal, refusal } from "../../../../domain/refusal.ts"
import { EventLog } from "../../../../eventlog/event-log.ts"
import { Writer } from "../../../../eventlog/writer.ts"
import { Pipeline } from "../../../core/pipeline.ts"
import { boundedToolText, leadingBytes } from "../../../os/bounded-text.ts"
import { Ids } from "../../../os/ids.ts"
import type { SourceItem } from "./source.ts"

const ITEMS_PER_COMMIT = 400
const CHARACTERS_PER_COMMIT = 2 * MiB
const NAMES_KEPT = 1000

/** What an import has done so far. */
export class Progress {
  readonly tally: { -readonly [Name in keyof ImportTally]: number } = {
    sessionsAdded: 0,
    sessionsExtended: 0,
    sessionsUnchanged: 0,
    itemsAdded: 0,
    skippedCount: 0,
  }
  readonly sessionIds: Array<SessionId> = []
  readonly skipped: Array<Skipped> = []

  /** `startedAfter` is the last sequence before the import. */
  constructor(readonly startedAfter: number) {}

  readonly skip = (skipped: Skipped): void => {
    this.tally.skippedCount += 1
    if (this.skipped.length < NAMES_KEPT) this.skipped.push(skipped)
  }

  count(sessionId: SessionId, outcome: "sessionsAdded" | "sessionsExtended" | "sessionsUnchanged"): void {
    this.tally[outcome] += 1
    if (outcome !== "sessionsUnchanged" && this.sessionIds.length < NAMES_KEPT) this.sessionIds.push(sessionId)
  }
}

/** One session on its way in. Its id comes from its source, so that importing it again finds it. */
export interface Arrival {
  readonly sessionId: SessionId
  readonly createdAtMs: number
  /** It is made with the first items, which may give it its title. */
  readonly blueprint: (firstItems: ReadonlyArray<ImportedItem>) => Blueprint
  readonly contextId: string | undefined
  /** An item is left out where it is undefined, and still has its place in the count. */
  readonly items: AsyncIterable<ReadonlyArray<SourceItem | undefined>>
  readonly isKeptIfEmpty: boolean
  /** Runs in each commit, before its items are added. */
  readonly beforeCommit?: (items: ReadonlyArray<ImportedItem>) => void
}

/** A tool's text is cut and a message is continued, as they are live. */
const withinLimits = (item: SourceItem, position: number, newId: NewId): ReadonlyArray<ImportedItem> => {
  const { nodeId, runId, timestampMs, kind, text, tool, attachments, continues, fromSessionId, toolCallId, failed } =
    item
  const data = {
    position,
    nodeId: nodeId ?? newId("item"),
    kind,
    continues,
    fromSessionId,
    toolCallId,
    failed,
    originalBytes: item.originalBytes,
  }
  if (tool !== undefined) {
    const kept = item.originalBytes === undefined ? boundedToolText(text) : { text, originalBytes: item.originalBytes }
    const given = item.arguments && (nodeId === undefined ? boundedToolText(item.arguments).text : item.arguments)
    return [
      {
        runId,
        timestampMs,
        data: { ...data, originalBytes: kept.originalBytes },
        text: { text: kept.text, tool, arguments: given },
      },
    ]
  }
  const first = leadingBytes(text, limits.itemBytes)
  const rest =
    first.length < text.length
      ? withinLimits({ kind, runId, timestampMs, text: text.slice(first.length), continues: true }, position, newId)
      : []
  return [{ runId, timestampMs, data, text: { text: first, attachments } }, ...rest]
}

/** Groups items into commits. An item's parts stay together, so that a cut import can go on from a count. */
async function* inCommits(source: Arrival["items"], newId: NewId): AsyncGenerator<ReadonlyArray<ImportedItem>> {
  let batch: Array<ImportedItem> = []
  let position = 0
  let characters = 0
  for await (const items of source) {
    for (const item of items) {
      position = Math.max(position + 1, item?.leastPosition ?? 0)
      if (item === undefined) continue
      batch.push(...withinLimits(item, position, newId))
      characters += item.text.length + (item.arguments?.length ?? 0)
      if (batch.length < ITEMS_PER_COMMIT && characters < CHARACTERS_PER_COMMIT) continue
      yield batch
      batch = []
      characters = 0
    }
  }
  yield batch
}

/** Adds what the log does not have of one session. It may be cut and run again at any point. */
export const importSession = Effect.fnUntraced(function* (
  arrival: Arrival,
  progress: Progress,
): Effect.fn.Return<void, Refusal, Writer | Pipeline | EventLog> {
  const writer = yield* Writer
  const pipeline = yield* Pipeline
  const newId = yield* Ids
  const log = yield* EventLog
  const { sessionId, contextId } = arrival
  let outcome: "sessionsAdded" | "sessionsExtended" | "sessionsUnchanged" = "sessionsUnchanged"

  const add = (items: ReadonlyArray<ImportedItem>): { readonly isNew: boolean; readonly added: number } => {
    const verdict = pipeline.begin({ caller: owner, key: "" })
    const present = verdict.onOther(sessionId)
    const isNative = present !== undefined && present.session.importedThrough === undefined
    const isErasedMeanwhile = present === undefined && log.erasedAt(sessionId) > progress.startedAfter
    if (isNative || isErasedMeanwhile || (items.length === 0 && !arrival.isKeptIfEmpty))
      return { isNew: false, added: 0 }
    const hasNews = (items.at(-1)?.data.position ?? 0) > (present?.session.importedThrough ?? 0)
    if (present?.session.run !== undefined && hasNews)
      throw refusal("session_not_idle", `Session ${sessionId} is running. Import it again afterwards.`)
    const decision = present ?? verdict.create(arrival.blueprint(items), { sessionId, atMs: arrival.createdAtMs })
    if (present === undefined) {
      decision.record(
        { type: "session.context_saved", data: { contextId: contextId ?? "", resumable: contextId !== undefined } },
        arrival.createdAtMs,
      )
    }
    if (hasNews) arrival.beforeCommit?.(items)
    const added = importItems(decision, items)
    pipeline.commit(verdict)
    return { isNew: present === undefined, added }
  }

  yield* Stream.runForEach(Stream.fromAsyncIterable(inCommits(arrival.items, newId), asRefusal), (items) =>
    Effect.map(
      writer.transact(() => add(items)),
      ({ isNew, added }) => {
        progress.tally.itemsAdded += added
        if (isNew) outcome = "sessionsAdded"
        else if (added > 0 && outcome === "sessionsUnchanged") outcome = "sessionsExtended"
      },
    ),
  )
  progress.count(sessionId, outcome)
})
