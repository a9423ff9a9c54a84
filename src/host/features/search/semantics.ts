import { EventEmitter } from "node:events"
import { formatBytes, limits } from "../../../domain/limits.ts"
import type { SemanticReadiness } from "../../../domain/operations/search.ts"
import { type Backlog, type Claim, discoveryBacklog } from "../../../projections/search/backlog.ts"
import { type Corpus, corpora, type Reach } from "../../../projections/search/documents.ts"
import type { SearchIndex } from "../../../projections/search/search-index.ts"
import { TranscriptCache } from "../../../projections/search/transcript-cache.ts"
import type { Neighbour } from "../../../projections/search/vectors.ts"
import { Model } from "./model.ts"
import { findModel } from "./model-files.ts"
import type { Embedding } from "./sentence-model.ts"
import type { ModelSettings } from "./settings.ts"

/** Texts that are less alike than this have nothing in common. */
const LEAST_SIMILARITY = 0.2

/** A search waits unasked for a few new texts, such as the reply that has just ended, and not for a history. */
const FEW_TEXTS = 40
const FEW_TEXTS_PATIENCE_MS = 3000

export interface Patience {
  /** As `performance.now()` tells it. Undefined where the caller named none. */
  readonly deadline: number | undefined
  readonly signal: AbortSignal
}

export interface Meaning {
  readonly readiness: SemanticReadiness
  readonly neighbours: ReadonlyArray<Neighbour>
}

interface Backlogs extends Readonly<Record<Corpus, Backlog>> {
  readonly transcript: TranscriptCache
}

const readinessOf = ({ total, admitted, limit, pending }: Claim): SemanticReadiness => {
  const waiting = pending()
  const counts = { total, embedded: admitted - waiting, pending: waiting }
  const progress = `${counts.embedded} of ${total} texts have a vector`
  if (limit !== undefined) {
    const message = `${progress}. This search is past the ${limit.replaceAll("_", " ")} of the vector cache.`
    return { status: "partial", ...counts, reason: limit, message }
  }
  return waiting > 0
    ? { status: "preparing", ...counts, reason: "embedding", message: `${progress} so far.` }
    : { status: "ready", ...counts }
}

/** Keeps one index's vectors in step with its texts, under one model, and finds those that are near a query. */
export class Semantics {
  readonly model: Model
  readonly #progress = new EventEmitter<{ made: [] }>().setMaxListeners(0)
  #backlogs: Backlogs | undefined
  #embedding: Promise<void> | undefined
  #isRetired = false
  /** The work that searches left running: a download, or the backlog. */
  readonly #unfinished = new Set<Promise<unknown>>()

  constructor(
    private readonly index: SearchIndex,
    settings: ModelSettings,
  ) {
    this.model = new Model(settings, () => this.#progress.emit("made"))
  }

  /** For when the index or the model is replaced. Nothing more is written. */
  retire(): Promise<void> {
    this.#isRetired = true
    this.#progress.emit("made")
    return this.model.stop()
  }

  /** Resolves once nothing is left to embed. A model that no search has used in this home is left alone. */
  async settle(): Promise<void> {
    await Promise.all(this.#unfinished)
    const { name } = this.model.settings
    if (this.#isRetired || this.index.state.model?.name !== name || findModel(name) === undefined) return
    this.#openBacklogs().transcript.expire(Date.now())
    await this.#embedBacklogs()
  }

  /** Undefined if it was retired meanwhile. */
  async near(text: string, reach: Reach, { deadline, signal }: Patience): Promise<Meaning | undefined> {
    const { model } = this
    const askedAt = performance.now()
    let asked: { readonly embedding: Embedding | undefined } | undefined
    const asking = model.embed(text).then((embedding) => {
      if (embedding !== undefined) this.#adopt(embedding)
      asked = { embedding }
      this.#unfinished.delete(asking)
      this.#progress.emit("made")
    })
    this.#unfinished.add(asking)
    await this.#until(
      () => asked !== undefined,
      () => deadline ?? model.patienceEnds(askedAt),
      signal,
    )
    if (this.#isRetired) return undefined
    if (asked?.embedding === undefined) return { readiness: this.#withoutModel(), neighbours: [] }

    const claim = this.#openBacklogs()[reach.corpus].claim(reach, Date.now())
    try {
      void this.#embedBacklogs()
      const until = deadline ?? (claim.pending() <= FEW_TEXTS ? performance.now() + FEW_TEXTS_PATIENCE_MS : 0)
      await this.#until(
        () => claim.pending() === 0 || model.failure !== undefined,
        () => until,
        signal,
      )
      if (this.#isRetired) return undefined
      if (model.failure !== undefined) return { readiness: this.#withoutModel(), neighbours: [] }
      const nearest = this.index.vectors[reach.corpus].nearest(asked.embedding.vector, claim.accepts)
      return {
        readiness: { model: model.settings.name, ...readinessOf(claim) },
        neighbours: nearest.filter(({ similarity }) => similarity >= LEAST_SIMILARITY),
      }
    } finally {
      claim.release()
    }
  }

  #withoutModel(): SemanticReadiness {
    const { failure, phase, settings } = this.model
    const model = settings.name
    if (failure !== undefined) {
      const message = `The model ${model} cannot be used, as ${failure}. Set semantic.model in config.json to another model or a folder, or semantic.enabled to false.`
      return { status: "unavailable", model, reason: "model_unavailable", message }
    }
    const { download } = phase
    const amount = download ? `: ${formatBytes(download.bytes)} of ${formatBytes(download.totalBytes)}` : ""
    const doing = { loading: "Loading", connecting: "Asking the hub for", downloading: "Downloading" }[phase.phase]
    const message = `${doing} the model ${model}${amount}.`
    return { status: "preparing", model, download, reason: `model_${phase.phase}`, message }
  }

  #openBacklogs(): Backlogs {
    const { index } = this
    this.#backlogs ??= {
      discovery: discoveryBacklog(index),
      transcript: new TranscriptCache(index, index.state.model?.dimensions ?? 1),
    }
    return this.#backlogs
  }

  /** Vectors of other weights are dropped only now that these work, so that a slip in config.json costs nothing. */
  #adopt({ digest, vector }: Embedding): void {
    const { index } = this
    const { name } = this.model.settings
    const known = index.state.model
    if (this.#isRetired || (known?.digest === digest && known.name === name)) return
    index.db.transaction(() => {
      if (known?.digest !== digest) for (const corpus of corpora) index.vectors[corpus].clear()
      index.saveState({ model: { name, digest, dimensions: vector.length } })
    })()
    this.#backlogs = undefined
  }

  #embedBacklogs(): Promise<void> {
    this.#embedding ??= this.#embedAll().finally(() => {
      this.#embedding = undefined
      this.#progress.emit("made")
    })
    return this.#embedding
  }

  /** The corpora take turns, so that a long backlog of one does not hold up searches of the other. */
  async #embedAll(): Promise<void> {
    for (let didSome = true; didSome; ) {
      didSome = false
      for (const corpus of corpora) {
        if (this.#isRetired || this.model.failure !== undefined) return
        const id = this.#openBacklogs()[corpus].next()
        if (id === undefined) continue
        await this.#embedOne(corpus, id)
        didSome = true
      }
    }
  }

  async #embedOne(corpus: Corpus, id: number): Promise<void> {
    const text = this.index.text(corpus, id)
    const embedding = await this.model.embed(text ?? "")
    if (embedding === undefined || this.#isRetired) return
    this.#adopt(embedding)
    // Meanwhile the text may have been replaced or erased.
    if (this.index.text(corpus, id) !== text) return
    if (text !== undefined) this.index.vectors[corpus].put(id, embedding.vector)
    this.#openBacklogs()[corpus].done(id)
    this.#progress.emit("made")
  }

  async #until(isDone: () => boolean, deadline: () => number, signal: AbortSignal): Promise<void> {
    while (!this.#isRetired && !isDone() && !signal.aborted && performance.now() < deadline()) {
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer)
          this.#progress.off("made", wake)
          resolve()
        }
        const timer = setTimeout(wake, Math.min(deadline() - performance.now(), limits.timerMs))
        this.#progress.on("made", wake)
      })
    }
  }
}
