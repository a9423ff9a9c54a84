import { KiB } from "../../domain/limits.ts"
import type { Delta } from "../../domain/operations/views.ts"

/** What a watcher that has stopped reading may hold in deltas. Later ones are dropped. */
const BACKLOG_BYTES = 256 * KiB
const OVERHEAD_BYTES = 64

/** The deltas that one watcher has not taken yet. Those that follow each other in an item are joined. */
export class DeltaBacklog {
  readonly #entries: Array<{ readonly first: Delta; readonly head: number; text: string }> = []
  #bytes = 0

  get isEmpty(): boolean {
    return this.#entries.length === 0
  }

  /** `head` is the log's, so that the delta is not shown before the events that came before it. */
  add(delta: Delta, head: number): void {
    if (this.#bytes > BACKLOG_BYTES) return
    const last = this.#entries.at(-1)
    const joins = last?.first.itemId === delta.itemId && last.first.offset + last.text.length === delta.offset
    if (joins) last.text += delta.text
    else this.#entries.push({ first: delta, head, text: delta.text })
    this.#bytes += delta.text.length + (joins ? 0 : OVERHEAD_BYTES)
  }

  take(position: number): ReadonlyArray<Delta> {
    const due = this.#entries.splice(0, this.#entries.findLastIndex(({ head }) => head <= position) + 1)
    for (const { text } of due) this.#bytes -= text.length + OVERHEAD_BYTES
    return due.map(({ first, text }) => ({ ...first, text }))
  }
}
