import * as Effect from "effect/Effect"
import type { Caller } from "../../../../domain/authority.ts"
import type { SessionId } from "../../../../domain/ids.ts"
import { ambiguousId } from "../../../../domain/ids.ts"
import type { InputOf } from "../../../../domain/operations/index.ts"
import type { ExportView } from "../../../../domain/operations/portability.ts"
import { refusal } from "../../../../domain/refusal.ts"
import { EventLog } from "../../../../eventlog/event-log.ts"
import type { Read } from "../../../../eventlog/reader.ts"
import { type ExportRow, exportOperations, exportsBefore } from "../../../../projections/exports.ts"
import { sessions } from "../../../../projections/sessions.ts"
import type { Changes } from "../../../core/changes.ts"
import { type Handler, lineOf } from "../../../core/handler.ts"
import { newestFirst } from "../../../core/pages.ts"
import { resolveSession } from "../../../core/resolve.ts"
import type { Queried, Querying } from "../../../core/snapshot.ts"
import { fromSession, type Snapshot } from "../../../core/snapshot.ts"
import { lookUntilAnswered } from "../../sessions/waits.ts"
import { manifestOf, readManifest, writeExportText } from "./contents.ts"

export const exportStream: Handler<"export", Querying> = Effect.fnUntraced(function* (
  { sessionId, format, scope = "session", includeQueueBodies = false },
  caller,
) {
  const { id } = yield* resolveSession(caller, sessionId)
  const sequence = (yield* EventLog).head()
  const manifest = yield* readManifest({ sessionId: id, scope, includeQueueBodies, sequence })
  return (write) =>
    writeExportText(manifest, format, format === "markdown" ? (markdown) => write(lineOf({ markdown })) : write)
})

const reads = [exportOperations, sessions]

interface Detail {
  readonly includeQueueBodies?: boolean | undefined
  readonly withManifest?: boolean
}

/** Queue bodies are in the manifest, so asking for them brings it too. */
const viewOf = (
  row: ExportRow,
  { includeQueueBodies = false, withManifest = includeQueueBodies }: Detail,
  snapshot: Snapshot,
): Read<ExportView> => {
  const { sessionId, status, createdAt, sequence, endedAt, request, result } = row
  const { exportOperationId, format, scope, destination } = request
  const error =
    result.code === undefined
      ? undefined
      : { code: result.code, message: snapshot.text<"export.failed">(endedAt ?? 0)?.message ?? "" }
  const view = {
    exportOperationId,
    sessionId,
    status,
    format,
    scope,
    destination,
    createdAt,
    bytes: result.bytes,
    sha256: result.sha256,
    error,
  }
  return withManifest
    ? Effect.map(manifestOf({ sessionId, scope, includeQueueBodies, sequence }, snapshot), (manifest) => ({
        ...view,
        manifest,
      }))
    : Effect.succeed(view)
}

const findExport = (sessionId: SessionId, prefix: string): Read<ExportRow> =>
  Effect.flatMap(exportsBefore(sessionId, prefix, Number.MAX_SAFE_INTEGER, 11), ([row, ...others]) => {
    if (row === undefined)
      return refusal(
        "export_not_found",
        `The session has no export "${prefix}". See: drover sessions export list ${sessionId}`,
      )
    return others.length === 0
      ? Effect.succeed(row)
      : ambiguousId(
          prefix,
          [row, ...others].map(({ request }) => request.exportOperationId),
        )
  })

export const exportList: Handler<"export-list", Querying> = (input, caller) =>
  fromSession(caller, input.sessionId, reads, ({ id }, snapshot) =>
    newestFirst(input, {
      name: `exports:${id}`,
      rowsBefore: (before, limit) => exportsBefore(id, "", before, limit),
      positionOf: ({ sequence }) => sequence,
      views: (rows) => Effect.forEach(rows, (row) => viewOf(row, input, snapshot)),
    }).pipe(Effect.map(({ records, nextCursor }) => ({ exports: records, nextCursor }))),
  )

const show = (input: InputOf<"export-status">, caller: Caller, detail: Detail): Queried<ExportView> =>
  fromSession(caller, input.sessionId, reads, ({ id }, snapshot) =>
    Effect.flatMap(findExport(id, input.exportOperationId), (row) => viewOf(row, detail, snapshot)),
  )

export const exportStatus: Handler<"export-status", Querying> = (input, caller) => show(input, caller, input)
export const exportRead: Handler<"export-read", Querying> = (input, caller) =>
  show(input, caller, { ...input, withManifest: true })

export const exportWait: Handler<"export-wait", Querying | Changes> = (input, caller) =>
  Effect.flatMap(resolveSession(caller, input.sessionId), ({ id }) =>
    lookUntilAnswered({
      sessionIds: [id],
      reads,
      timeoutMs: input.timeoutMs,
      look: Effect.fnUntraced(function* (snapshot, isTimeUp) {
        const row = yield* findExport(id, input.exportOperationId)
        const timedOut = row.status === "running"
        return timedOut && !isTimeUp ? undefined : { ...(yield* viewOf(row, input, snapshot)), timedOut }
      }),
    }),
  )
