import * as Effect from "effect/Effect"
import { jsonLine } from "../../domain/json-line.ts"
import type { Delta, EventRecord, Item, WatchRecord } from "../../domain/operations/views.ts"
import { type OutputService, styled, type Text } from "../output/output.ts"
import { escaped, indent } from "../output/phrases.ts"
import { toolCall, toolResult } from "../output/transcript.ts"

export interface Printer {
  readonly print: (record: WatchRecord) => Effect.Effect<void>
  /** Ends an unfinished line, so that what follows starts on its own. */
  readonly endLine: Effect.Effect<void>
}

export const silentPrinter: Printer = { print: () => Effect.void, endLine: Effect.void }

/** A run's events, as flat records. */
export const jsonPrinter = ({ out }: OutputService): Printer => ({
  endLine: Effect.void,
  print: (record) => {
    if (record.kind !== "event") return Effect.void
    const { sessionId: session_id, runId: run_id, cursor, timestamp, type, data } = record
    return out.write(`${jsonLine({ session_id, run_id, sequence: cursor.sequence, timestamp, type, data })}\n`)
  },
})

type Piece = Pick<Delta, "itemId" | "itemKind" | "offset" | "text">

const activityOf = ({ type, data }: EventRecord, showsInput: boolean): Text => {
  const item = data as Pick<Item, "text" | "tool" | "failed">
  if (type === "tool.started") return toolCall(item)
  if (type === "tool.completed") return toolResult(item)
  if (type === "request.decided" && data.resolution === "denied")
    return styled("yellow", "A permission was denied by the authorization mode.")
  if (type === "output.text") return styled("dim", item.text ?? "")
  const isInput = data.kind === "user_message" && (showsInput || type === "input.delivered")
  return isInput ? styled("green", indent(item.text ?? "", "> ")) : undefined
}

/** The reply goes to stdout as it streams, and tool activity and notes to stderr. */
export const humanPrinter = ({ out, err }: OutputService, showsInput: boolean): Printer => {
  /** Text arrives twice, as a delta and then stored, and deltas may be late or missing. Offsets sort that out. */
  const printedLength = new Map<string, number>()
  let lastItemId: string | undefined
  let isMidLine = false

  const endLine = Effect.suspend(() => {
    if (!isMidLine) return Effect.void
    isMidLine = false
    return out.write("\n")
  })

  const printPiece = ({ itemId, itemKind, offset, text }: Piece, continues: boolean): Effect.Effect<void> =>
    Effect.gen(function* () {
      const printed = printedLength.get(itemId) ?? 0
      const fresh = text.slice(printed - offset)
      if (itemKind !== "assistant_message" || offset > printed || fresh === "") return
      if (itemId !== lastItemId && !continues) yield* endLine
      printedLength.set(itemId, offset + text.length)
      lastItemId = itemId
      isMidLine = !fresh.endsWith("\n")
      yield* out.write(fresh)
    })

  return {
    endLine,
    print: (record) => {
      if (record.kind === "delta") return printPiece(record, record.continues === true)
      if (record.kind !== "event") return Effect.void
      if (record.type === "output.text") {
        const {
          nodeId,
          kind,
          offset,
          text = "",
          continues,
        } = record.data as Partial<Item> & Pick<Item, "nodeId" | "kind"> & { offset: number }
        if (kind !== "system") return printPiece({ itemId: nodeId, itemKind: kind, offset, text }, continues === true)
      }
      const activity = activityOf(record, showsInput)
      return activity === undefined ? Effect.void : Effect.zipRight(endLine, err.write([escaped(activity), "\n"]))
    },
  }
}
