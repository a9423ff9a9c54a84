import * as Effect from "effect/Effect"
import type { SessionId } from "../../../../domain/ids.ts"
import type { InputOf } from "../../../../domain/operations/index.ts"
import { hostDraining, type Refusal, refusal } from "../../../../domain/refusal.ts"
import { EventLog } from "../../../../eventlog/event-log.ts"
import type { Receipts } from "../../../../eventlog/receipts.ts"
import { SessionStates } from "../../../../projections/session-states.ts"
import { type Handler, withProgress } from "../../../core/handler.ts"
import { actOnceInSteps, erasedSince } from "../../../core/idempotency.ts"
import { Lifetime } from "../../../core/lifetime.ts"
import type { Querying } from "../../../core/snapshot.ts"
import type { Runners } from "../../../keeper/runners/runner.ts"
import type { Config } from "../../../os/config.ts"
import type { Locating } from "../../workspaces/relocation.ts"
import { importHistory } from "./agent-history.ts"
import { historyReaders } from "./histories/catalog.ts"
import { Progress } from "./importer.ts"
import { importExport } from "./own-exports.ts"

const importAll = (
  { from, paths, variables = {} }: InputOf<"import">,
  progress: Progress,
): Effect.Effect<unknown, Refusal, Querying | Locating | Config | Runners> => {
  if (from !== undefined) {
    return Effect.forEach(paths.length > 0 ? paths : [undefined], (path) =>
      importHistory(from, historyReaders[from], path, variables, progress),
    )
  }
  return paths.length > 0
    ? Effect.forEach(paths, (path) => importExport(path, progress))
    : refusal("invalid_request", "Give an export's file, or an agent with --from.")
}

export const importHandler: Handler<"import", Querying | Locating | Config | Lifetime | Receipts | Runners> =
  Effect.fnUntraced(function* (input, caller, key) {
    const lifetime = yield* Lifetime
    const log = yield* EventLog
    const states = yield* SessionStates
    if (lifetime.isDraining()) return yield* hostDraining()
    const progress = new Progress(log.head())
    const { tally, sessionIds, skipped } = progress
    const isErased = (id: SessionId): boolean => log.erasedAt(id) > 0 && states.getUnlessQuarantined(id) === undefined
    const importing = Effect.gen(function* () {
      const { outcome, replayed } = yield* actOnceInSteps(
        { caller: caller.id, key },
        ["import", input.from, input.paths],
        () => Effect.map(importAll(input, progress), () => ({ ...tally, sessionIds, skipped })),
      )
      const erased = replayed ? outcome.sessionIds.find(isErased) : undefined
      return erased === undefined ? { ...outcome, replayed } : yield* erasedSince(erased)
    })
    return withProgress(() => tally, importing)
  })
