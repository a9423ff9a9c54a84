import type { Delta, Item, LogEvent } from "../shapes.ts"
import { roleOfItemKind } from "../vocabulary.ts"
import { outcomeOf } from "./standing.ts"
import { get, put, type Tree, valuesOf } from "./tree.ts"

/** A session's items from `firstOrder` on, with the text that is still streaming. Read it with `itemsOf`. */
export interface Transcript {
  /** The `createdOrder` of the earliest item that is here. Above 1, there are earlier ones to add. */
  readonly firstOrder: number
  readonly storedCount: number
  readonly stored: Tree<number, Item>
  readonly orderOfNode: Tree<string, number>
  /** For each item that is streaming, the text past what is stored. */
  readonly tails: ReadonlyArray<Delta>
  /** The time of the last event, which stands in for that of an item that is not stored yet. */
  readonly timestampMs: number
}

export const emptyTranscript = (storedCount: number, timestampMs: number): Transcript => ({
  firstOrder: storedCount + 1,
  storedCount,
  stored: undefined,
  orderOfNode: undefined,
  tails: [],
  timestampMs,
})

const withItem = (transcript: Transcript, item: Item): Transcript => ({
  ...transcript,
  firstOrder: Math.min(transcript.firstOrder, item.createdOrder),
  storedCount: Math.max(transcript.storedCount, item.createdOrder),
  stored: put(transcript.stored, item.createdOrder, item),
  orderOfNode: put(transcript.orderOfNode, item.nodeId, item.createdOrder),
})

/** Takes those of a page's items that lead up to the first one here, so that there is never a gap. */
export const withEarlier = (transcript: Transcript, items: ReadonlyArray<Item>): Transcript =>
  items.reduceRight(
    (later, item) => (item.createdOrder === later.firstOrder - 1 ? withItem(later, item) : later),
    transcript,
  )

/** The part of a piece that goes on from `length`. There is none if it was heard before, or would leave a gap. */
const freshPart = (length: number, offset: number, text: string): string =>
  offset > length ? "" : text.slice(length - offset)

/** Only the fields that an item has are taken from whichever event begins it. */
const itemOf = ({ data, runId, timestamp }: LogEvent): Item | undefined => {
  if (!("nodeId" in data)) return undefined
  const fields: Partial<Item> = data
  const { nodeId, createdOrder, kind } = fields
  if (nodeId === undefined || createdOrder === undefined || kind === undefined) return undefined
  const { text = "", attachments, tool, continues, fromSessionId, toolCallId, failed, originalBytes } = fields
  const place = { nodeId, runId, createdOrder, role: roleOfItemKind[kind], kind, timestampMs: timestamp }
  const ofTool = { tool, toolCallId, arguments: fields.arguments, failed, originalBytes }
  return { ...place, ...ofTool, text, attachments, continues, fromSessionId }
}

const tailsPast = (tails: Transcript["tails"], { nodeId, text }: Item): Transcript["tails"] =>
  tails.flatMap((tail) => {
    if (tail.itemId !== nodeId) return tail
    const rest = freshPart(text.length, tail.offset, tail.text)
    return rest === "" ? [] : { ...tail, offset: text.length, text: rest }
  })

export const transcriptAfter = (transcript: Transcript, event: LogEvent): Transcript => {
  // Text that was streamed and never stored went with its run.
  if (outcomeOf(event) && transcript.tails.length > 0) return { ...transcript, tails: [] }
  const piece = itemOf(event)
  if (piece === undefined || piece.createdOrder < transcript.firstOrder) return transcript
  const known = get(transcript.stored, piece.createdOrder)
  const offset = event.type === "output.text" ? event.data.offset : 0
  const item = known ? { ...known, text: known.text + freshPart(known.text.length, offset, piece.text) } : piece
  return { ...withItem(transcript, item), tails: tailsPast(transcript.tails, item), timestampMs: event.timestamp }
}

const storedItem = ({ stored, orderOfNode }: Transcript, nodeId: string): Item | undefined => {
  const order = get(orderOfNode, nodeId)
  return order === undefined ? undefined : get(stored, order)
}

/** Deltas may be late or missing, and the stored pieces repeat them. Offsets sort that out. */
export const transcriptWith = (transcript: Transcript, delta: Delta): Transcript => {
  const tail = transcript.tails.find(({ itemId }) => itemId === delta.itemId)
  const length = tail ? tail.offset + tail.text.length : (storedItem(transcript, delta.itemId)?.text.length ?? 0)
  const fresh = freshPart(length, delta.offset, delta.text)
  if (fresh === "") return transcript
  const tails = tail
    ? transcript.tails.map((other) => (other === tail ? { ...tail, text: tail.text + fresh } : other))
    : [...transcript.tails, { ...delta, offset: length, text: fresh }]
  return { ...transcript, tails }
}

const unstoredItems = ({ tails, storedCount, timestampMs }: Transcript): ReadonlyArray<Item> =>
  tails
    .filter(({ offset }) => offset === 0)
    .map(({ itemId, runId, itemKind, continues, text }, index) => ({
      nodeId: itemId,
      runId,
      createdOrder: storedCount + index + 1,
      role: roleOfItemKind[itemKind],
      kind: itemKind,
      timestampMs,
      text,
      continues,
    }))

/** The `createdOrder` of the last item, which may be streaming. It is 0 if there is none. */
export const lastOrderOf = (transcript: Transcript): number => transcript.storedCount + unstoredItems(transcript).length

/**
 * The items with a `createdOrder` from `from` to `to`, both included, with their streaming text.
 * An item that has not changed is the same object. One that is not stored yet may still move, so key it by `nodeId`.
 */
export const itemsOf = (transcript: Transcript, from: number = 1, to: number = Infinity): Array<Item> => {
  const stored = valuesOf(transcript.stored, from, to).map((item) => {
    const tail = transcript.tails.find(({ itemId }) => itemId === item.nodeId)
    return tail ? { ...item, text: item.text + tail.text } : item
  })
  return [
    ...stored,
    ...unstoredItems(transcript).filter(({ createdOrder }) => createdOrder >= from && createdOrder <= to),
  ]
}
