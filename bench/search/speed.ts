import assert from "node:assert/strict"
import { statSync } from "node:fs"
import type { InputOf } from "../../src/domain/operations/index.ts"
import { searchFiles } from "../../src/host/features/search/settings.ts"
import { discoveryBacklog } from "../../src/projections/search/backlog.ts"
import { openLogSource } from "../../src/projections/search/log-source.ts"
import { SearchIndex } from "../../src/projections/search/search-index.ts"
import { type Corpus, commonPhrases, commonWords } from "../corpus.ts"
import type { Drover } from "../drover.ts"
import { Prose, wordAt } from "../prose.ts"
import { interleave, percentile, timed, until } from "../timing.ts"
import { openWithModel } from "./model-home.ts"

const ROUNDS = 50
const COMMANDS = 500
const REAL_VECTORS = 20

export interface Latency {
  readonly work: string
  readonly kind: "lexical" | "phrase" | "hybrid"
  readonly p50Ms: number
  readonly p95Ms: number
}

export interface Speed {
  readonly sessions: number
  readonly messages: number
  readonly indexBytesPerMessage: number
  readonly commandP99WhileEmbeddingMs: number
  readonly latencies: ReadonlyArray<Latency>
}

const pick = <A>(list: ReadonlyArray<A>, turn: number): A => list[turn % list.length] as A

const commandsWhileEmbedding = async (drover: Drover): Promise<number> => {
  const embedded = async (): Promise<number> => {
    const { semanticReadiness } = await drover.api("search", { query: wordAt(0), timeoutMs: 500 })
    assert.equal(semanticReadiness.status, "preparing", semanticReadiness.message)
    return semanticReadiness.embedded ?? 0
  }
  await until("embedding is under way", async () => (await embedded()) >= REAL_VECTORS)
  const sessionId = await drover.create()
  const before = await embedded()
  const [samples] = await interleave(COMMANDS, [() => timed(() => drover.api("rename", { sessionId, title: "timed" }))])
  assert((await embedded()) > before)
  return percentile(samples, 99)
}

/**
 * Embedding a large corpus takes hours, so the texts that are left get vectors that the model made for others, with noise.
 * The queries are embedded by the real model, and compared with every one of these.
 */
const fillVectors = (drover: Drover, seed: number): void => {
  const files = searchFiles(drover.home)
  const index = SearchIndex.open(files.index, openLogSource(files.log))
  const real = index.sql<Buffer>("SELECT vector FROM discovery_vectors").pluck().all()
  const backlog = discoveryBacklog(index)
  const chance = new Prose(seed)
  index.db.transaction(() => {
    for (let id = backlog.next(); id !== undefined; id = backlog.next()) {
      const original = new Int8Array(pick(real, chance.integer(real.length)))
      index.vectors.discovery.put(
        id,
        Float32Array.from(original, (value) => value + 80 * (chance.number() - 0.5)),
      )
      backlog.done(id)
    }
  })()
  index.db.close()
}

type Work = readonly [work: string, kind: Latency["kind"], input: (turn: number) => InputOf<"search">]

const worksOn = ({ needles, projects, written }: Corpus): ReadonlyArray<Work> => {
  const whole = (query: string, more = {}): InputOf<"search"> => ({ query, fullTranscript: true, ...more })
  const common = (turn: number): string => pick(commonWords, turn)
  return [
    ["discovery, common word", "lexical", (turn) => ({ query: common(turn), mode: "lexical" })],
    ["transcript, rare word", "lexical", (turn) => whole(pick(needles, turn).word)],
    ["transcript, common word", "lexical", (turn) => whole(common(turn))],
    ["transcript, common word, one project", "lexical", (turn) => whole(common(turn), { project: projects.at(-1) })],
    [
      "transcript, common word, the longest session",
      "lexical",
      (turn) => whole(common(turn), { sessionId: written[0]?.id, limit: 20 }),
    ],
    ["transcript, four words", "lexical", (turn) => whole(pick(needles, turn).phrase)],
    ["transcript, rare phrase of ordinary words", "phrase", (turn) => whole(`"${pick(needles, turn).phrase}"`)],
    ["transcript, common phrase", "phrase", (turn) => whole(`"${pick(commonPhrases, turn)}"`)],
    ["hybrid, common word", "hybrid", (turn) => ({ query: common(turn) })],
    ["hybrid, four words", "hybrid", (turn) => ({ query: pick(needles, turn).phrase })],
  ]
}

/** Through the API, over every project, with pages of 20. */
export const measureSpeed = async (corpus: Corpus): Promise<Speed> => {
  const drover = await openWithModel(corpus)
  const caughtUp = (): Promise<unknown> =>
    drover.api("search", { query: wordAt(0), mode: "lexical", requireFresh: true })
  await caughtUp()
  for (const { word, sessionId } of corpus.needles) {
    const { sessions } = await drover.api("search", { query: word, fullTranscript: true, includeArchived: true })
    assert.deepEqual(
      sessions.map((session) => session.sessionId),
      [sessionId],
    )
  }
  const commandP99WhileEmbeddingMs = await commandsWhileEmbedding(drover)
  await caughtUp()
  await drover.stopHost()
  fillVectors(drover, corpus.seed)
  await drover.startHost()
  await drover.api("search", { query: wordAt(0), requireFresh: true })

  const works = worksOn(corpus)
  const trials = works.map(([work, , input]) => {
    let turn = 0
    return () =>
      timed(
        () => drover.api("search", input(turn++)),
        ({ sessions, degradation }) => assert(sessions.length > 0 && degradation === undefined, work),
      )
  })
  const samples = await interleave(ROUNDS, trials)
  return {
    sessions: corpus.sessions,
    messages: corpus.messages,
    indexBytesPerMessage: statSync(searchFiles(drover.home).index).size / corpus.messages,
    commandP99WhileEmbeddingMs,
    latencies: works.map(([work, kind], at) => {
      const p50Ms = percentile(pick(samples, at), 50)
      const p95Ms = percentile(pick(samples, at), 95)
      return { work, kind, p50Ms, p95Ms }
    }),
  }
}
