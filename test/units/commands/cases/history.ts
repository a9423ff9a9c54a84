import { created, event, MAIN, queued } from "../fixtures.ts"

const chosen = { sessionId: MAIN, revision: 1 }
const erases = { events: ["session.erased"], outcome: true }
const spares = { events: [], outcome: false }
const itemAt = (position) => ({
  runId: "dr_old",
  timestampMs: position * 100,
  data: { nodeId: `nd_${position}`, kind: "user_message", position },
  text: { text: `Item ${position}` },
})
const importedAs = (createdOrder, position) => {
  const { runId, timestampMs, data, text } = itemAt(position)
  return event("item.imported", { ...data, createdOrder }, { runId, timestamp: timestampMs, text })
}

export const history = {
  clean: {
    "erases a session that is as it was chosen, once": { when: chosen, ...erases, again: spares },
    "spares one that has been used since": { given: queued("a"), when: chosen, ...spares },
    "erases one that cannot be read": { when: { sessionId: MAIN }, facts: { session: () => undefined }, ...erases },
    "spares one that can be read again": { when: { sessionId: MAIN }, ...spares },
  },
  "clean, after the vacuum": {
    "notes that the text is gone": {
      given: [event("session.erased")],
      events: ["session.purged"],
      again: { events: ["session.purged"] },
    },
  },
  import: {
    "adds items once, at their own times": {
      given: [created({ imported: true })],
      when: { items: [itemAt(1), itemAt(2)] },
      events: [importedAs(1, 1), importedAs(2, 2)],
      outcome: 2,
      again: { events: [], outcome: 0 },
    },
    "goes on after those that it has": {
      given: [created({ imported: true }), importedAs(1, 2)],
      when: { items: [itemAt(1), itemAt(2), itemAt(5)] },
      events: [importedAs(2, 5)],
      outcome: 1,
    },
  },
}
