import type { SearchMode } from "../../src/domain/operations/search.ts"
import { searchModes } from "../../src/domain/vocabulary.ts"
import { labelled } from "./labelled.ts"
import { openWithModel } from "./model-home.ts"

export interface Quality {
  readonly mode: SearchMode
  readonly queries: number
  readonly recallAt10: number
  /** A query whose session is not among the first ten counts as 0. */
  readonly mrr: number
}

/** How well each mode finds the sessions of the model-labelled set, with the real model. */
export const measureQuality = async (): Promise<ReadonlyArray<Quality>> => {
  const drover = await openWithModel()
  const queries: Array<{ readonly query: string; readonly sessionId: string }> = []
  for (const [title, text, ...typed] of labelled) {
    const { sessionId } = await drover.api("create", { directory: drover.work, agent: "shell", title })
    await drover.api("start", { sessionId, message: { text } })
    // The shell agent asks before it runs anything, so the text is stored and never run.
    await drover.api("interrupt", { sessionId })
    queries.push(...typed.map((query) => ({ query, sessionId })))
  }
  const results: Array<Quality> = []
  for (const mode of searchModes) {
    const ranks: Array<number> = []
    for (const { query, sessionId } of queries) {
      const { sessions, semanticReadiness } = await drover.api("search", { query, mode, limit: 10, requireFresh: true })
      if (semanticReadiness.status === "unavailable") throw new Error(semanticReadiness.message)
      ranks.push(sessions.findIndex((session) => session.sessionId === sessionId) + 1)
    }
    const mean = (score: (rank: number) => number): number =>
      ranks.reduce((sum, rank) => sum + (rank && score(rank)), 0) / ranks.length
    results.push({ mode, queries: ranks.length, recallAt10: mean(() => 1), mrr: mean((rank) => 1 / rank) })
  }
  return results
}
