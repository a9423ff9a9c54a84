import * as Effect from "effect/Effect"
import type { Caller } from "../../../domain/authority.ts"
import type { Handover } from "../../../domain/decisions/command.ts"
import { KiB, limits } from "../../../domain/limits.ts"
import type { Item } from "../../../domain/operations/views.ts"
import { itemsIn, transcript } from "../../../projections/transcript.ts"
import { fromSession, type Queried } from "../../core/snapshot.ts"
import { leadingBytes } from "../../os/bounded-text.ts"

/** About 100,000 tokens, which leaves most models room to work. */
const HANDOVER_BYTES = 400 * KiB
const TOOL_BYTES = 2 * KiB
const PREFACE_BYTES = 512

const abridged = (text: string, bytes: number): string => {
  const kept = leadingBytes(text, Math.max(0, bytes))
  return kept.length === text.length ? text : `${kept}\n[${text.length - kept.length} more characters left out]`
}

const entryOf = (item: Item, room: number): string => {
  if (item.kind === "reasoning") return ""
  const text =
    item.tool === undefined ? item.text : abridged(`${item.tool}: ${item.arguments ?? item.text}`, TOOL_BYTES)
  return `[${item.kind}]\n${abridged(text, room)}\n\n`
}

/** Another session's transcript for a new agent to read: its first input, and as many of its latest items as fit. */
export const handoverOf = (caller: Caller, prefix: string, messageBytes: number): Queried<Handover> =>
  fromSession(caller, prefix, [transcript], ({ id: sessionId, itemCount }, { head: through }) =>
    Effect.gen(function* () {
      const budget = Math.min(HANDOVER_BYTES, limits.inputBytes - messageBytes) - PREFACE_BYTES
      const opening = (yield* itemsIn({ sessionId, from: 1, to: 1, through }, 0))
        .map((item) => entryOf(item, budget / 4))
        .join("")
      const latest: Array<string> = []
      let room = budget - Buffer.byteLength(opening)
      let oldest = itemCount + 1
      while (oldest > 2 && room > 0) {
        const span = { sessionId, from: Math.max(2, oldest - limits.pageRecords), to: oldest - 1, through }
        const items = yield* itemsIn(span, limits.pageBytes, "newest")
        if (items.length === 0) break
        for (const item of items.toReversed()) {
          const entry = entryOf(item, budget / 2)
          room -= Buffer.byteLength(entry)
          if (room < 0) break
          latest.push(entry)
          oldest = item.createdOrder
        }
      }
      const leftOutItems = Math.max(0, oldest - 2)
      const preface = `This is the transcript of session ${sessionId}, whose work you take over. Reasoning is left out, and tool calls and results are shortened.\n\n`
      const gap = leftOutItems > 0 ? `[${leftOutItems} items left out: numbers 2 to ${oldest - 1}]\n\n` : ""
      const text = `${preface}${opening}${gap}${latest.reverse().join("")}`.trimEnd()
      return { fromSessionId: sessionId, text, bytes: Buffer.byteLength(text), leftOutItems }
    }),
  )
