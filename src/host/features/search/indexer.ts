import { renameSync, statfsSync, statSync } from "node:fs"
import { setImmediate as breathe } from "node:timers/promises"
import { isDeepStrictEqual } from "node:util"
import { MiB } from "../../../domain/limits.ts"
import type { Difference } from "../../../domain/operations/administration.ts"
import type { Verification } from "../../../projections/projections.ts"
import type { Reach } from "../../../projections/search/documents.ts"
import { purge } from "../../../projections/search/erase.ts"
import { feed } from "../../../projections/search/feed.ts"
import { removeIndex } from "../../../projections/search/index-file.ts"
import { type LogSource, openLogSource } from "../../../projections/search/log-source.ts"
import { SearchIndex } from "../../../projections/search/search-index.ts"
import { indexComparison } from "../../../projections/search/verify.ts"
import { answer, type Findings, type Inquiry, reachOf } from "./answer.ts"
import { type Meaning, type Patience, Semantics } from "./semantics.ts"
import type { ModelSettings, SearchFiles } from "./settings.ts"

/** How long a search waits unasked for an index that is behind. */
const INDEX_PATIENCE_MS = 2000
const DIFFERENCES_KEPT = 100

/** With less than this free, the index takes none of it. */
const LEAST_FREE_BYTES = 2 * MiB

export interface SearchRequest extends Inquiry {
  readonly model: ModelSettings | undefined
  /** Infinite for a caller who waits until all is fresh. */
  readonly waitMs: number | undefined
  readonly retriesModel: boolean
}

export type IndexerApi = {
  readonly search: (request: SearchRequest, signal: AbortSignal) => Promise<Findings>
  readonly settle: (model: ModelSettings | undefined) => Promise<void>
  readonly purge: (input: undefined) => Promise<void>
  readonly rebuild: (input: undefined) => Promise<void>
  readonly verify: (input: undefined) => Promise<Verification>
}

const notRequested: Meaning = { readiness: { status: "not_requested" }, neighbours: [] }
const disabled: Meaning = {
  readiness: { status: "disabled", reason: "disabled", message: "semantic.enabled is false in config.json." },
  neighbours: [],
}

const inodeOf = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.ino

const isDiskFull = ({ log }: SearchFiles): boolean => {
  const { bavail, bsize } = statfsSync(log)
  return bavail * bsize < LEAST_FREE_BYTES
}

/** All that the indexer's process does. Its work comes in steps, between which searches are answered. */
export class Indexer {
  readonly #log: LogSource
  readonly #isUnsaved: boolean
  #live: SearchIndex
  #openedInode: number | undefined
  #aside: SearchIndex | undefined
  #semantics: Semantics | undefined
  #catchingUp: Promise<void> | undefined

  constructor(private readonly files: SearchFiles) {
    removeIndex(files.aside)
    this.#log = openLogSource(files.log)
    this.#isUnsaved = isDiskFull(files)
    this.#live = this.#isUnsaved
      ? SearchIndex.openUnsaved(files.index, this.#log)
      : SearchIndex.open(files.index, this.#log)
    this.#openedInode = inodeOf(this.files.index)
  }

  /** False once someone has deleted or replaced the file, or the disk has filled up or has room again. */
  get isAsOpened(): boolean {
    return inodeOf(this.files.index) === this.#openedInode && isDiskFull(this.files) === this.#isUnsaved
  }

  async search(request: SearchRequest, signal: AbortSignal): Promise<Findings> {
    const deadline = request.waitMs === undefined ? undefined : performance.now() + request.waitMs
    const indexDeadline = deadline ?? performance.now() + INDEX_PATIENCE_MS
    for (let { model } = request; ; model = this.#semantics?.model.settings ?? model) {
      while (!feed(this.#live, request.through) && performance.now() < indexDeadline && !signal.aborted) await breathe()
      const index = this.#live
      const reach = reachOf(index, request)
      const meaning = await this.#meaning({ ...request, model }, reach, { deadline, signal })
      // A rebuild, or a change of model, may have come between.
      if (meaning !== undefined && index === this.#live) return answer(index, request, reach, meaning)
    }
  }

  /** Does all that is outstanding, embedding included. */
  async settle(model: ModelSettings | undefined): Promise<void> {
    // Memory is spent on an index that cannot be saved only for a search.
    if (this.#isUnsaved) return
    // Calls share one feed, since each feed takes a batch's time between any two answers.
    this.#catchingUp ??= this.#feedAll(() => this.#live).finally(() => {
      this.#catchingUp = undefined
    })
    await this.#catchingUp
    await this.#semanticsFor(model)?.settle()
  }

  purge(): void {
    this.#requireRoom()
    for (const index of [this.#live, this.#aside]) if (index !== undefined) purge(index)
  }

  /** The old index answers until the new one has caught up. The host asks for one rebuild or verification at a time. */
  async rebuild(): Promise<void> {
    const { index, aside } = this.files
    const rebuilt = await this.#buildAside()
    this.#semanticsFor(undefined)
    for (const { db } of [rebuilt, this.#live]) db.close()
    removeIndex(index)
    renameSync(aside, index)
    removeIndex(aside)
    this.#aside = undefined
    this.#live = SearchIndex.open(index, this.#log)
    this.#openedInode = inodeOf(this.files.index)
  }

  async verify(): Promise<Verification> {
    const rebuilt = await this.#buildAside()
    const live = this.#live
    await this.#feedAll(() => this.#live)
    const differences: Array<Difference> = []
    let differenceCount = 0
    live.db.prepare("ATTACH ? AS rebuilt").run(this.files.aside)
    const steps = indexComparison(live, (difference) => {
      if (++differenceCount <= DIFFERENCES_KEPT) differences.push(difference)
    })
    for (const step of steps) {
      do {
        await breathe()
        const head = this.#log.head()
        for (const index of [live, rebuilt]) while (!feed(index, head));
      } while (!step())
    }
    live.db.exec("DETACH rebuilt")
    rebuilt.db.close()
    removeIndex(this.files.aside)
    this.#aside = undefined
    return { differenceCount, differences }
  }

  async #feedAll(index: () => SearchIndex): Promise<void> {
    while (!feed(index(), this.#log.head())) await breathe()
  }

  #requireRoom(): void {
    if (this.#isUnsaved) throw new Error("the disk is full")
  }

  async #buildAside(): Promise<SearchIndex> {
    this.#requireRoom()
    const aside = SearchIndex.open(this.files.aside, this.#log)
    this.#aside = aside
    await this.#feedAll(() => aside)
    return aside
  }

  async #meaning(request: SearchRequest, reach: Reach, patience: Patience): Promise<Meaning | undefined> {
    if (request.mode === "lexical") return notRequested
    const semantics = this.#semanticsFor(request.model)
    if (request.retriesModel) semantics?.model.forgetFailure()
    return semantics === undefined ? disabled : semantics.near(request.text, reach, patience)
  }

  #semanticsFor(model: ModelSettings | undefined): Semantics | undefined {
    if (!isDeepStrictEqual(model, this.#semantics?.model.settings)) {
      void this.#semantics?.retire()
      this.#semantics = model && new Semantics(this.#live, model)
    }
    return this.#semantics
  }
}
