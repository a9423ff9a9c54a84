import * as Effect from "effect/Effect"
import type { SessionId } from "../../../../domain/ids.ts"
import { jsonLine } from "../../../../domain/json-line.ts"
import { MiB } from "../../../../domain/limits.ts"
import {
  EXPORT_SCHEMA_VERSION,
  type ExportedSession,
  type ExportLine,
  type Manifest,
} from "../../../../domain/operations/portability.ts"
import type { Item } from "../../../../domain/operations/views.ts"
import { type Refusal, refusal } from "../../../../domain/refusal.ts"
import { parentOf } from "../../../../domain/session.ts"
import type { Steps } from "../../../../domain/steps.ts"
import { type Read, Reader } from "../../../../eventlog/reader.ts"
import { letOthersIn } from "../../../../projections/pace.ts"
import { Projections } from "../../../../projections/projections.ts"
import { sessions, sessionTree } from "../../../../projections/sessions.ts"
import { itemsIn, transcript } from "../../../../projections/transcript.ts"
import type { Write } from "../../../core/handler.ts"
import type { Querying } from "../../../core/snapshot.ts"
import { fromSnapshot, type Snapshot } from "../../../core/snapshot.ts"
import { followUpViews } from "../../sessions/views.ts"
import { itemMarkdown, sessionMarkdown } from "./markdown.ts"

/** Commands wait while a page is read and written, so it takes only a few milliseconds. */
const PAGE_ITEMS = 500
const PAGE_BYTES = 1 * MiB

export interface Selection {
  readonly sessionId: SessionId
  readonly scope: Manifest["scope"]
  readonly includeQueueBodies: boolean
  readonly sequence: number
}

/** All of it is read as of one sequence, so the same selection always gives the same bytes. */
export const manifestOf = Effect.fnUntraced(function* (
  { sessionId, scope, includeQueueBodies, sequence }: Selection,
  snapshot: Snapshot,
): Steps<Read<Manifest>> {
  const rows = (yield* sessionTree(sessionId, scope === "tree")).filter((row) => row.sequence <= sequence)
  const describe = ({ sessionId: id, createdAt }: (typeof rows)[number]): Read<ExportedSession> =>
    Effect.map(snapshot.session(id, sequence), (session) => {
      const { agent, runner, model, runtime, projectPath, workspace } = session.setup
      return {
        sessionId: id,
        parentSessionId: parentOf(session),
        title: snapshot.text<"session.renamed">(session.titleAt)?.title ?? "",
        ...{ agent, runner, model, runtime, projectPath, workspace, createdAt },
        contextId: session.context?.resumable ? session.context.contextId : undefined,
        itemCount: session.itemCount,
        queue: followUpViews(session, includeQueueBodies ? snapshot.text : undefined),
      }
    })
  return {
    schemaVersion: EXPORT_SCHEMA_VERSION,
    rootSessionId: sessionId,
    scope,
    sequence,
    sessions: yield* Effect.forEach(rows, describe),
  }
})

export const readManifest = (selection: Selection): Effect.Effect<Manifest, Refusal, Querying> =>
  Effect.map(
    fromSnapshot([sessions], (snapshot) => Effect.map(manifestOf(selection, snapshot), (manifest) => ({ manifest }))),
    ({ manifest }) => manifest,
  )

/** The items from one order on that fill a page. */
const pageOf = Effect.fnUntraced(function* (
  { sessionId, itemCount }: ExportedSession,
  from: number,
  through: number,
): Effect.fn.Return<ReadonlyArray<Item>, Refusal, Projections | Reader> {
  const span = { sessionId, from, to: Math.min(itemCount, from + PAGE_ITEMS - 1), through }
  yield* (yield* Projections).ready([transcript])
  const items = yield* (yield* Reader).read(itemsIn(span, PAGE_BYTES))
  if (items.at(-1)?.createdOrder === from + items.length - 1) return items
  return yield* refusal("session_not_found", `Session ${sessionId} was erased while it was being exported.`)
})

const line = (record: ExportLine): string => `${jsonLine(record)}\n`

/** Writes the text of an export, a page at a time. `onItems` sees each page as it goes by. */
export const writeExportText = Effect.fnUntraced(function* (
  manifest: Manifest,
  format: "markdown" | "jsonl",
  write: Write<string>,
  onItems: (items: ReadonlyArray<Item>) => void = () => {},
): Effect.fn.Return<void, Refusal, Projections | Reader> {
  let nodes = 0
  if (format === "jsonl") yield* write(line({ record: "manifest", manifest }))
  for (const session of manifest.sessions) {
    const { sessionId, itemCount } = session
    const nodeLine = (item: Item): string =>
      line({ record: "node", schemaVersion: EXPORT_SCHEMA_VERSION, sessionId, ...item })
    if (format === "markdown") yield* write(sessionMarkdown(session, sessionId === manifest.rootSessionId))
    for (let written = 0; written < itemCount; ) {
      yield* letOthersIn
      const items = yield* pageOf(session, written + 1, manifest.sequence)
      onItems(items)
      yield* write(items.map(format === "markdown" ? itemMarkdown : nodeLine).join(""))
      written += items.length
    }
    nodes += itemCount
  }
  if (format === "jsonl") yield* write(line({ record: "end", nodes }))
})
