import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { titleFrom } from "../../../../domain/decisions/inputs.ts"
import type { SessionId } from "../../../../domain/ids.ts"
import { asRefusal, type Refusal } from "../../../../domain/refusal.ts"
import type { CodingAgent } from "../../../../domain/runner-names.ts"
import type { Session } from "../../../../domain/session.ts"
import type { Variables } from "../../../../domain/values.ts"
import { LogDatabase } from "../../../../eventlog/database.ts"
import { erasedContexts } from "../../../../eventlog/erasure.ts"
import { EventLog } from "../../../../eventlog/event-log.ts"
import { type RunRow, runs, runsBefore } from "../../../../projections/runs.ts"
import { SessionStates } from "../../../../projections/session-states.ts"
import { sessions, sessionsByContext } from "../../../../projections/sessions.ts"
import type { Querying } from "../../../core/snapshot.ts"
import { fromSnapshot } from "../../../core/snapshot.ts"
import type { Runners } from "../../../keeper/runners/runner.ts"
import type { Config } from "../../../os/config.ts"
import { resolveLinks } from "../../../os/folders.ts"
import { derivedSessionId } from "../../../os/ids.ts"
import { findAgent } from "../../definitions/catalog.ts"
import type { Locating } from "../../workspaces/relocation.ts"
import { importedBlueprint } from "./blueprint.ts"
import { type Arrival, importSession, type Progress } from "./importer.ts"
import type { Conversation, HistoryReader, SourceItem } from "./source.ts"

/** Once an imported session has been resumed, the agent's history has those turns too, and the log has them already. */
export async function* withoutOwnTurns(
  items: Conversation["items"],
  own: ReadonlyArray<Pick<RunRow, "createdAtMs" | "updatedAtMs" | "endedAt">>,
): AsyncGenerator<ReadonlyArray<SourceItem | undefined>> {
  let isOwnTurn = false
  for await (const batch of items) {
    yield batch.map((item) => {
      const isDuringRun = own.some(
        ({ createdAtMs, updatedAtMs, endedAt }) =>
          item.timestampMs >= createdAtMs && (endedAt === null || item.timestampMs <= updatedAtMs),
      )
      isOwnTurn = isDuringRun || (isOwnTurn && item.kind !== "user_message")
      return isOwnTurn ? undefined : item
    })
  }
}

/** Leaves out the first so many items. */
async function* after(count: number, items: Arrival["items"]): Arrival["items"] {
  let seen = 0
  for await (const batch of items) yield batch.map((item) => (++seen > count ? item : undefined))
}

/** A session that came by way of an export has its items by count, even where its agent's history gives positions. */
const countedItems = (session: Session | undefined): number =>
  session?.importedThrough !== undefined && session.importedThrough <= session.itemCount ? session.importedThrough : 0

export const importHistory = Effect.fnUntraced(function* (
  source: CodingAgent,
  read: HistoryReader,
  path: string | undefined,
  variables: Variables,
  progress: Progress,
): Effect.fn.Return<void, Refusal, Querying | Locating | Config | Runners> {
  const definition = yield* findAgent(source, undefined)
  const states = yield* SessionStates
  const { holders } = yield* fromSnapshot([sessions], () => Effect.map(sessionsByContext, (holders) => ({ holders })))
  const log = yield* EventLog
  const erased = erasedContexts(yield* LogDatabase)
  const isErased = (sessionId: SessionId, contextId: string): boolean =>
    (erased.has(contextId) || log.erasedAt(sessionId) > 0) && states.getUnlessQuarantined(sessionId) === undefined
  const importOne = ({
    file,
    isNamed,
    contextId,
    directory,
    title,
    createdAtMs,
    items,
  }: Conversation): Effect.Effect<void, Refusal, Querying | Locating | Config | Runners> =>
    Effect.gen(function* () {
      const sessionId = derivedSessionId(`${source} ${contextId}`)
      if ((holders.get(contextId) ?? sessionId) !== sessionId)
        return progress.skip({ file, reason: "It is the agent's copy of a session that Drover ran." })
      if (!isNamed && isErased(sessionId, contextId))
        return progress.skip({ file, reason: `The session of its conversation ${contextId} was erased.` })
      const { own } = yield* fromSnapshot([runs], ({ head }) =>
        Effect.map(runsBefore(sessionId, head + 1, head), (own) => ({ own })),
      )
      const blueprint = yield* importedBlueprint(definition, resolveLinks(directory), {})
      yield* importSession(
        {
          sessionId,
          createdAtMs,
          contextId,
          items: after(countedItems(states.getUnlessQuarantined(sessionId)), withoutOwnTurns(items, own)),
          isKeptIfEmpty: false,
          blueprint: (first) =>
            blueprint(
              title ||
                titleFrom((first.find(({ data }) => data.kind === "user_message") ?? first[0])?.text ?? { text: "" }),
            ),
        },
        progress,
      )
    }).pipe(
      // One bad file must not keep the rest of a history out.
      Effect.catchIf(
        ({ kind }) => kind === "usage" || kind === "conflict",
        ({ message }) => Effect.sync(() => progress.skip({ file, reason: message })),
      ),
    )
  yield* Stream.runForEach(
    Stream.fromAsyncIterable(read({ path, variables, skip: progress.skip }), asRefusal),
    importOne,
  )
})
