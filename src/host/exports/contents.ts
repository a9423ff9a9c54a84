import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { MiB } from "../../domain/limits.ts"
import {
  EXPORT_SCHEMA_VERSION,
  type ExportedSession,
  type ExportLine,
  type Manifest,
} from "../../domain/operations/portability.ts"
import type { Item } from "../../domain/operations/views.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { parentOf } from "../../domain/session.ts"
import type { Read } from "../../eventlog/reader.ts"
import { letOthersIn } from "../../projections/pace.ts"
import { sessions, sessionTree } from "../../projections/sessions.ts"
import { itemsIn, lastOrderWithin, transcript } from "../../projections/transcript.ts"
import { lineOf } from "../api/handler.ts"
import { fromSnapshot, type Snapshot } from "../queries/snapshot.ts"
import { followUpViews } from "../queries/views.ts"
import type { Services } from "../services.ts"
import { itemMarkdown, sessionMarkdown } from "./markdown.ts"

/** Commands wait while a page is read and written, so it takes only a few milliseconds. */
const PAGE_ITEMS = 250
const PAGE_BYTES = 1 * MiB

export interface Selection {
  readonly sessionId: string
  readonly scope: Manifest["scope"]
  readonly includeQueueBodies: boolean
  readonly sequence: number
}

/** All of it is read as of one sequence, so the same selection always gives the same bytes. */
export const manifestOf = (
  { sessionId, scope, includeQueueBodies, sequence }: Selection,
  snapshot: Snapshot,
): Read<Manifest> =>
  Effect.gen(function* () {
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

export const readManifest = (selection: Selection): Effect.Effect<Manifest, Refusal, Services> =>
  Effect.map(
    fromSnapshot([sessions], (snapshot) => Effect.map(manifestOf(selection, snapshot), (manifest) => ({ manifest }))),
    ({ manifest }) => manifest,
  )

/** A session's items a page at a time, with a rest between pages so that commands get through. */
const pagesOf = (
  { sessionId, itemCount }: ExportedSession,
  through: number,
): Stream.Stream<ReadonlyArray<Item>, Refusal, Services> =>
  itemCount === 0
    ? Stream.empty
    : Stream.paginateEffect(1, (from) =>
        Effect.gen(function* () {
          yield* letOthersIn
          const span = { sessionId, from, to: Math.min(itemCount, from + PAGE_ITEMS - 1), through }
          const { to, items } = yield* fromSnapshot([transcript], () =>
            Effect.flatMap(lastOrderWithin(span, PAGE_BYTES, "oldest"), (to) =>
              Effect.map(itemsIn({ ...span, to }), (items) => ({ to, items })),
            ),
          )
          if (items.length <= to - from)
            return yield* refusal("session_not_found", `Session ${sessionId} was erased while it was being exported.`)
          return [items, to < itemCount ? Option.some(to + 1) : Option.none()] as const
        }),
      )

const line: (record: ExportLine) => string = lineOf

/** The text of an export, in pieces. `onItems` sees each page as it goes by. */
export const exportText = (
  manifest: Manifest,
  format: "markdown" | "jsonl",
  onItems: (items: ReadonlyArray<Item>) => void = () => {},
): Stream.Stream<string, Refusal, Services> => {
  const ofSession = (session: ExportedSession): Stream.Stream<string, Refusal, Services> => {
    const { sessionId } = session
    const render =
      format === "markdown"
        ? itemMarkdown
        : (item: Item): string => line({ record: "node", schemaVersion: EXPORT_SCHEMA_VERSION, sessionId, ...item })
    const body = Stream.map(pagesOf(session, manifest.sequence), (items) => {
      onItems(items)
      return items.map(render).join("")
    })
    return format === "markdown"
      ? Stream.concat(Stream.succeed(sessionMarkdown(session, sessionId === manifest.rootSessionId)), body)
      : body
  }
  const all = Stream.flatMap(Stream.fromIterable(manifest.sessions), ofSession)
  if (format === "markdown") return all
  const nodes = manifest.sessions.reduce((sum, { itemCount }) => sum + itemCount, 0)
  return Stream.succeed(line({ record: "manifest", manifest })).pipe(
    Stream.concat(all),
    Stream.concat(Stream.succeed(line({ record: "end", nodes }))),
  )
}
