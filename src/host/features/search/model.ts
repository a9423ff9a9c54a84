import { join } from "node:path"
import type { SemanticReadiness } from "../../../domain/operations/search.ts"
import { messageOf } from "../../../domain/refusal.ts"
import { ChildService } from "./child-service.ts"
import type { Embedding } from "./sentence-model.ts"
import type { ModelSettings } from "./settings.ts"

/** More than fills the tokens that the model reads. */
const TEXT_CHARACTERS = 2000

/** After a failure, searches are told of it for this long before the model is tried again. */
const RETRY_AFTER_MS = 30_000

/** How long a search waits for the model unasked. One that is on disk is worth a moment, and a silent network is not. */
const PATIENCE_MS = { loading: 8000, connecting: 700, downloading: 0 }

export type ModelPhase =
  | { readonly phase: "loading" | "connecting"; readonly download?: undefined }
  | { readonly phase: "downloading"; readonly download: SemanticReadiness["download"] }

export type EmbedderApi = { readonly embed: (text: string) => Promise<Embedding> }

/** The sentence model as the indexer sees it: a child process, what that is doing, and why it last failed. */
export class Model {
  readonly #embedder: ChildService<EmbedderApi, ModelPhase>
  #phase: ModelPhase = { phase: "loading" }
  #phaseSince = 0
  #failure: { readonly message: string; readonly at: number } | undefined

  constructor(
    readonly settings: ModelSettings,
    onChange: () => void,
  ) {
    this.#embedder = new ChildService(
      () => join(__dirname, "drover-embedder.mjs"),
      settings,
      (phase: ModelPhase) => {
        if (phase.phase !== this.#phase.phase) this.#phaseSince = performance.now()
        this.#phase = phase
        onChange()
      },
    )
  }

  get phase(): ModelPhase {
    return this.#phase
  }

  get failure(): string | undefined {
    return this.#failure && performance.now() < this.#failure.at + RETRY_AFTER_MS ? this.#failure.message : undefined
  }

  forgetFailure(): void {
    this.#failure = undefined
  }

  /** The time, as `performance.now()` tells it, at which a search that began to wait at `since` goes on without it. */
  patienceEnds(since: number): number {
    const { phase } = this.#phase
    return (phase === "loading" ? since : this.#phaseSince) + PATIENCE_MS[phase]
  }

  /** It downloads the model if need be. Undefined means that `failure` says why there is no vector. */
  async embed(text: string): Promise<Embedding | undefined> {
    if (this.failure !== undefined) return undefined
    try {
      return await this.#embedder.call("embed", text.slice(0, TEXT_CHARACTERS).toWellFormed())
    } catch (cause) {
      this.#failure = { message: messageOf(cause), at: performance.now() }
      this.#phase = { phase: "loading" }
      return undefined
    }
  }

  stop(): Promise<void> {
    return this.#embedder.stop()
  }
}
