import {
  asCi,
  asked,
  byCi,
  closed,
  created,
  draining,
  event,
  inSession,
  mode,
  PARENT,
  question,
  running,
  started,
  worker,
} from "../fixtures.ts"

const renames = {
  events: [event("session.renamed", {}, { text: { title: "New" } })],
  outcome: { effect: "session-renamed" },
}
const modeIs = (name) => ({ effect: "authorization-changed", mode: name })
const clears = { events: [mode(null)], outcome: modeIs("ask-for-approval") }
const belowCeiling = worker({ ceiling: "ask-for-approval" })

export const settings = {
  rename: {
    "renames, also while draining": { facts: draining, when: { title: "New" }, ...renames, again: renames },
  },
  archive: {
    "archives once": {
      events: ["session.archived"],
      outcome: { effect: "session-archived" },
      again: { events: [], outcome: { effect: "session-archived" } },
    },
  },
  unarchive: {
    "brings a session back once": {
      given: [event("session.archived")],
      events: ["session.unarchived"],
      outcome: { effect: "session-unarchived" },
      again: { events: [], outcome: { effect: "session-unarchived" } },
    },
  },
  "authorization-set": {
    "decides pending permissions, and no question": {
      given: [running, asked("a"), question],
      when: { mode: "yolo" },
      events: [mode("yolo"), closed("a", "allowed")],
      outcome: modeIs("yolo"),
      again: { events: [mode("yolo")], outcome: modeIs("yolo") },
    },
    "stays within the run's cap": {
      given: [started("run", byCi), asked("a")],
      when: { mode: "yolo" },
      events: [mode("yolo")],
      outcome: modeIs("yolo"),
    },
    "overrides the mode that the run was given": {
      given: [started("run", { authorization: "accept-edits" }), asked("a")],
      when: { mode: "deny-unapproved" },
      events: [mode("deny-unapproved"), closed("a", "denied")],
      outcome: modeIs("deny-unapproved"),
    },
    "raises a Worker to what its parent has now": {
      given: [belowCeiling, inSession(PARENT, mode("yolo"))],
      when: { mode: "yolo" },
      events: [mode("yolo")],
      outcome: modeIs("yolo"),
    },
    "cannot raise it further": { given: belowCeiling, when: { mode: "yolo" }, refusal: "authorization_above_cap" },
    "is refused above the caller's cap": { facts: asCi(), when: { mode: "yolo" }, refusal: "authorization_above_cap" },
  },
  "authorization-clear": {
    "goes back to the agent's mode": { given: [mode("yolo")], ...clears, again: clears },
    "is refused if that is above the caller's cap": {
      given: [created({ authorization: "yolo" }), mode("deny-unapproved")],
      facts: asCi(),
      refusal: "authorization_above_cap",
    },
  },
}
