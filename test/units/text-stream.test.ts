import fc from "fast-check"
import { expect, test } from "vitest"
import { limits } from "../../src/domain/limits.ts"
import { TextStream } from "../../src/host/keeper/recorder/text-stream.ts"

const record = (chunks) => {
  const [live, stored] = [[], []]
  let count = 0
  const stream = new TextStream({
    newNodeId: () => `item${++count}`,
    live: (position, text) => live.push({ ...position, text }),
    store: (position, text) => stored.push({ ...position, text }),
  })
  for (const chunk of chunks) chunk === null ? stream.flush() : stream.add("assistant_message", undefined, chunk)
  stream.end()
  return { live, stored }
}

const itemsOf = (pieces) => {
  const items = new Map()
  for (const { nodeId, offset, text } of pieces) {
    expect(offset).toBe((items.get(nodeId) ?? "").length)
    items.set(nodeId, (items.get(nodeId) ?? "") + text)
  }
  return [...items.values()]
}

test("however text is cut and flushed, it is stored once, whole and well-formed", () => {
  const chunk = fc.oneof(
    fc.constantFrom(null, "\ud83d", "\ude00", "\u2028", "😀é".repeat(7000)),
    fc.string({ unit: "binary" }),
  )
  fc.assert(
    fc.property(fc.array(chunk, { minLength: 1 }), (chunks) => {
      const { live, stored } = record(chunks)
      expect(itemsOf(stored).join("")).toBe(chunks.join("").toWellFormed())
      expect(itemsOf(live)).toEqual(itemsOf(stored))
      expect(stored.every(({ text }) => text.isWellFormed() && Buffer.byteLength(text) <= 32 * 1024)).toBe(true)
    }),
    { seed: 1, numRuns: 300 },
  )
})

test("a reply past the size of an item continues in the next", () => {
  const fitting = "x".repeat(limits.itemBytes - 1)
  expect(itemsOf(record([fitting, "y"]).stored)).toHaveLength(1)
  const { stored } = record([fitting, "😀z"])
  expect(itemsOf(stored).map((text) => text.length)).toEqual([fitting.length, 3])
  expect(stored.at(-1)).toMatchObject({ continues: true, text: "😀z" })
})
