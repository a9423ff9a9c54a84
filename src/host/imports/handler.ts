import * as Effect from "effect/Effect"
import type { InputOf } from "../../domain/operations/index.ts"
import { hostDraining, type Refusal, refusal } from "../../domain/refusal.ts"
import { type Handler, withProgress } from "../api/handler.ts"
import { Lifetime } from "../lifetime.ts"
import type { Services } from "../services.ts"
import { importHistory } from "./agent-history.ts"
import { historyReaders } from "./histories/catalog.ts"
import { Progress } from "./importer.ts"
import { importExport } from "./own-exports.ts"

const importAll = (
  { from, paths, variables = {} }: InputOf<"import">,
  progress: Progress,
): Effect.Effect<unknown, Refusal, Services> => {
  if (from !== undefined) {
    return Effect.forEach(paths.length > 0 ? paths : [undefined], (path) =>
      importHistory(from, historyReaders[from], path, variables, progress),
    )
  }
  return paths.length > 0
    ? Effect.forEach(paths, (path) => importExport(path, progress))
    : refusal("invalid_request", "Give an export's file, or an agent with --from.")
}

export const importHandler: Handler<"import"> = Effect.fnUntraced(function* (input) {
  if ((yield* Lifetime).isDraining()) return yield* hostDraining()
  const progress = new Progress()
  const { tally, sessionIds, skipped } = progress
  return withProgress(
    () => tally,
    Effect.map(importAll(input, progress), () => ({ ...tally, sessionIds, skipped })),
  )
})
