import type { DataOf } from "../../../domain/events/index.ts"
import type { ItemId } from "../../../domain/ids.ts"
import { KiB, limits } from "../../../domain/limits.ts"
import { Secrets } from "../../../domain/secrets.ts"
import { leadingBytes } from "../../os/bounded-text.ts"
import type { TextKind } from "../runners/runner.ts"

const PIECE_BYTES = 32 * KiB

const endsInHighSurrogate = (text: string): boolean => (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800

export type PiecePosition = Omit<DataOf<"output.text">, "createdOrder">

export interface TextSink {
  readonly newNodeId: () => ItemId
  /** Hears text at once, before it is stored. */
  readonly live: (position: PiecePosition, text: string) => void
  readonly store: (position: PiecePosition, text: string) => void
}

interface OpenItem {
  readonly nodeId: ItemId
  readonly kind: TextKind
  readonly messageId: string | undefined
  readonly continues: true | undefined
  storedLength: number
  totalBytes: number
  unstored: string
  unstoredBytes: number
}

/** Gathers streamed text into items, and items into pieces large enough to be worth an event. */
export class TextStream {
  #item: OpenItem | undefined
  /** The first half of a character whose second half is still to come. */
  #half = ""
  /** The end of the text so far, while it could be the start of a secret. */
  #held = ""
  /** The start of `#held` that an item which was broken off has already shown. */
  #shown = ""

  constructor(
    private readonly sink: TextSink,
    private readonly secrets = new Secrets(),
  ) {}

  get hasUnstored(): boolean {
    return (this.#item?.unstored ?? "") !== ""
  }

  add(kind: TextKind, messageId: string | undefined, chunk: string): void {
    if (chunk === "") return
    if (this.#item !== undefined && (this.#item.kind !== kind || this.#item.messageId !== messageId)) this.end()
    this.#item ??= this.#open(kind, messageId, undefined)
    const { masked, held } = this.secrets.maskSoFar(this.#held + chunk)
    this.#held = held
    const text = this.#half + this.#unshown(masked)
    this.#half = endsInHighSurrogate(text) ? text.slice(-1) : ""
    this.#append(this.#item, text.slice(0, text.length - this.#half.length).toWellFormed())
  }

  flush(): void {
    const item = this.#item
    if (item === undefined || item.unstored === "") return
    const { nodeId, kind, continues, storedLength: offset, unstored } = item
    Object.assign(item, { storedLength: offset + unstored.length, unstored: "", unstoredBytes: 0 })
    this.sink.store({ nodeId, kind, offset, continues }, unstored)
  }

  end(): void {
    this.#close(this.secrets.mask(this.#held))
    this.#held = ""
    this.#shown = ""
  }

  /** Ends an item that is interrupted, perhaps in the middle of a secret whose rest begins the next item. */
  breakOff(): void {
    this.#close(this.secrets.maskExcerpt(this.#held))
    this.#shown = this.#held
  }

  #close(last: string): void {
    if (this.#item !== undefined) this.#append(this.#item, (this.#half + this.#unshown(last)).toWellFormed())
    this.flush()
    this.#item = undefined
    this.#half = ""
  }

  #unshown(masked: string): string {
    let length = 0
    while (length < this.#shown.length && masked[length] === this.#shown[length]) length++
    this.#shown = length === masked.length ? this.#shown.slice(length) : ""
    return masked.slice(length)
  }

  #open(kind: TextKind, messageId: string | undefined, continues: true | undefined): OpenItem {
    const nodeId = this.sink.newNodeId()
    return { nodeId, kind, messageId, continues, storedLength: 0, totalBytes: 0, unstored: "", unstoredBytes: 0 }
  }

  #append(first: OpenItem, text: string): void {
    for (let [item, rest] = [first, text]; rest !== ""; ) {
      const pieceRoom = PIECE_BYTES - item.unstoredBytes
      const itemRoom = limits.itemBytes - item.totalBytes
      const part = leadingBytes(rest, Math.min(pieceRoom, itemRoom))
      const bytes = Buffer.byteLength(part)
      const { nodeId, kind, continues } = item
      if (part !== "")
        this.sink.live({ nodeId, kind, continues, offset: item.storedLength + item.unstored.length }, part)
      item.unstored += part
      item.unstoredBytes += bytes
      item.totalBytes += bytes
      rest = rest.slice(part.length)
      if (rest === "" && item.unstoredBytes < PIECE_BYTES) return
      this.flush()
      if (rest !== "" && itemRoom <= pieceRoom) {
        item = this.#open(kind, item.messageId, true)
        this.#item = item
      }
    }
  }
}
