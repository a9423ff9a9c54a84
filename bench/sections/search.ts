import assert from "node:assert/strict"
import { corpus } from "../corpus.ts"
import { measureQuality } from "../search/quality.ts"
import { measureSpeed } from "../search/speed.ts"
import type { Section } from "../section.ts"
import { capped, kibibytes, ms } from "../table.ts"

const goalsMs = { lexical: [50, 10], phrase: [125, 50], hybrid: [125, 50] } as const

export const search: Section = async ({ sessions, seed }) => {
  const quality = await measureQuality()
  const hybrid = quality.find(({ mode }) => mode === "hybrid")
  assert(hybrid && quality.every(({ recallAt10, mrr }) => hybrid.recallAt10 >= recallAt10 && hybrid.mrr >= mrr))
  const written = await corpus(sessions, seed)
  const speed = await measureSpeed(written)
  return [
    quality.map(({ mode, queries, recallAt10, mrr }) => ({
      Mode: mode,
      "Model-labelled queries": String(queries),
      "Recall@10": recallAt10.toFixed(3),
      MRR: mrr.toFixed(3),
    })),
    [
      ...speed.latencies.map(({ work, kind, p95Ms }) =>
        capped(`${work}, p95`, p95Ms, ms, goalsMs[kind][0], goalsMs[kind][1]),
      ),
      capped("command p99 while embedding", speed.commandP99WhileEmbeddingMs, ms, 50, 20),
      capped("building the index", written.indexMs, ms),
      capped("index and vectors for each message", speed.indexBytesPerMessage, kibibytes),
    ],
  ]
}
