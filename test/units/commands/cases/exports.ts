import { limits } from "../../../../src/domain/limits.ts"
import { refusal } from "../../../../src/domain/refusal.ts"
import { asCi, digestOf, draining, event, many, unchanged } from "../fixtures.ts"

const file = { destination: "/out/a.md", format: "markdown" }
const defaults = { scope: "session", overwrite: false, includeQueueBodies: false, roots: ["/"] }
const requested = (name, more = {}) =>
  event("export.requested", { exportOperationId: `ex_${name}`, ...file, ...defaults, ...more })
const accepted = (name) => ({ effect: "export-accepted", exportOperationId: `ex_${name}` })
const chosen = { scope: "tree", overwrite: true, includeQueueBodies: true }
const exportOperationId = "ex_a"
const written = { bytes: 1, sha256: digestOf("x") }

export const exporting = {
  "export-create": {
    "begins another export each time": {
      when: file,
      events: [requested(1)],
      outcome: accepted(1),
      again: { events: [requested(2)], outcome: accepted(2) },
    },
    "keeps its options, and the caller's folders": {
      facts: asCi({ exportRoots: ["/out"] }),
      when: { ...file, ...chosen },
      events: [requested(1, { ...chosen, roots: ["/out"] })],
      outcome: accepted(1),
    },
    "takes the last place": {
      given: many(limits.runningExports - 1, requested),
      when: file,
      events: [requested(1)],
      outcome: accepted(1),
      again: { refusal: "capacity_reached" },
    },
    "is refused while draining": { facts: draining, when: file, refusal: "host_draining" },
  },
  "export-cancel": {
    "stops the export that a prefix names, once": {
      given: [requested("a"), requested("b1")],
      when: { exportOperationId: "ex_b" },
      events: [event("export.cancelled", { exportOperationId: "ex_b1" })],
      outcome: { effect: "export-cancelled", exportOperationId: "ex_b1" },
      again: { refusal: "export_not_running" },
    },
    "refuses an ambiguous prefix": {
      given: [requested("a1"), requested("a2")],
      when: { exportOperationId },
      refusal: "ambiguous_id",
    },
  },
  "export.finish": {
    "completes an export once": {
      given: [requested("a"), requested("b")],
      when: { exportOperationId, result: written },
      events: [event("export.completed", { exportOperationId, ...written })],
      again: unchanged,
    },
    "says why one failed": {
      given: [requested("a")],
      when: { exportOperationId, result: refusal("storage_full", "No room.").body },
      events: [event("export.failed", { exportOperationId, code: "storage_full" }, { text: { message: "No room." } })],
    },
    "changes nothing after a cancel": {
      given: [requested("a"), event("export.cancelled", { exportOperationId })],
      when: { exportOperationId, result: written },
      ...unchanged,
    },
  },
}
