import { noUsage } from "../../../../src/domain/usage.ts"
import { ended, event, running, started, unchanged } from "../fixtures.ts"

const item = (type, when) => (createdOrder, runId) => ({
  events: [event(type, { ...when.data, createdOrder }, { runId, text: when.text })],
})
const piece = { data: { nodeId: "nd_a", kind: "assistant_message", offset: 0 }, text: { text: "Hello" } }
const call = { data: { nodeId: "nd_c", kind: "tool_call", toolCallId: "t" }, text: { tool: "bash", text: "make" } }
const result = {
  data: { nodeId: "nd_r", kind: "tool_result", toolCallId: "t", failed: true },
  text: { tool: "bash", text: "No rule" },
}
const pieceAt = item("output.text", piece)
const callAt = item("tool.started", call)
const resultAt = item("tool.completed", result)
const adds = (input_tokens, cost_usd) => ({ events: [event("usage.updated", { input_tokens, cost_usd })] })
const usage = { input_tokens: 7, cost_usd: 0.3 }
const totalled = (totals) => event("usage.updated", { ...noUsage, ...totals, totals: { ...noUsage, ...totals } })
const context = { contextId: "c", resumable: true }

export const transcript = {
  "output.text": {
    "opens an item, and adds to it": {
      given: running,
      when: piece,
      ...pieceAt(2, "dr_run"),
      again: pieceAt(2, "dr_run"),
    },
    "is kept between runs, in none of them": { given: ended, when: piece, ...pieceAt(2, undefined) },
    "does not join a later run": { given: [ended, started("b")], when: piece, ...pieceAt(2, undefined) },
  },
  "tool.started": {
    "is an item each time": { given: running, when: call, ...callAt(2, "dr_run"), again: callAt(3, "dr_run") },
  },
  "tool.completed": {
    "is an item each time": { given: running, when: result, ...resultAt(2, "dr_run"), again: resultAt(3, "dr_run") },
  },
  "usage.add": {
    "adds an amount each time": {
      given: running,
      when: { usage, cumulative: false },
      ...adds(7, 0.3),
      again: adds(7, 0.3),
    },
    "adds only what a total has grown by": {
      given: [running, totalled({ input_tokens: 5, cost_usd: 0.1 })],
      when: { usage, cumulative: true },
      ...adds(2, 0.2),
      again: adds(0, 0),
    },
    "adds all of a total that was reset": {
      given: [running, totalled({ input_tokens: 50, cost_usd: 1 })],
      when: { usage, cumulative: true },
      ...adds(7, 0.3),
    },
  },
  "context.save": {
    "saves a context once": { when: context, events: [event("session.context_saved", context)], again: unchanged },
    "saves that it has become resumable": {
      given: [event("session.context_saved", { ...context, resumable: false })],
      when: context,
      events: [event("session.context_saved", context)],
    },
  },
}
