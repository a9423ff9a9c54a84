import { describe, expect, test } from "vitest"
import { afterwork } from "./cases/afterwork.ts"
import { endings } from "./cases/endings.ts"
import { exporting } from "./cases/exports.ts"
import { history } from "./cases/history.ts"
import { profiles } from "./cases/profiles.ts"
import { queue } from "./cases/queue.ts"
import { requests } from "./cases/requests.ts"
import { reviews } from "./cases/reviews.ts"
import { settings } from "./cases/settings.ts"
import { starts } from "./cases/starts.ts"
import { steering } from "./cases/steering.ts"
import { transcript } from "./cases/transcript.ts"
import { workers } from "./cases/workers.ts"
import { worktrees } from "./cases/worktrees.ts"
import { commandNames, deciders } from "./deciders.ts"
import { event, running } from "./fixtures.ts"
import { check } from "./harness.ts"

const subjects = [
  ...[starts, steering, endings, queue, requests, settings, transcript],
  ...[workers, reviews, worktrees, exporting, profiles, history, afterwork],
]
const tables = subjects.flatMap(Object.entries)

describe.each(tables)("%s", (name, cases) => {
  test.for(Object.entries(cases))("%s", ([, one]) => check(deciders[name], one))
})

describe("the cases", () => {
  const casesOf = (name) => tables.flatMap(([subject, cases]) => (subject === name ? Object.values(cases) : []))
  const lacking = (names, isOfKind) => names.filter((name) => !casesOf(name).some(isOfKind))
  const all = Object.keys(deciders)

  test("reach every command that a caller can send", () => {
    expect(commandNames.filter((name) => !(name in deciders))).toEqual([])
  })

  test("try every command and bulletin where it is allowed", () => {
    expect(lacking(all, ({ events }) => events?.length > 0)).toEqual([])
  })

  test("send each of them a second time", () => {
    expect(lacking(all, ({ again }) => again !== undefined)).toEqual([])
  })

  test("try every command where it is refused", () => {
    const neverRefused = ["rename", "archive", "unarchive"]
    expect(lacking(commandNames, ({ refusal, again }) => refusal ?? again?.refusal)).toEqual(neverRefused)
  })
})

describe("the harness", () => {
  const archives = { events: ["session.archived"], outcome: { effect: "session-archived" } }

  test.for([
    ["a given event that lacks a field", { given: [event("queue.paused")] }, /reason/],
    ["a given event with a field too many", { given: [event("queue.resumed", { why: 1 })] }, /Containing/],
    ["a given event of no known type", { given: [event("queue.emptied")] }, /emptied/],
    ["a misspelt part of a case", { giben: running }, /Containing/],
    ["a case without its outcome", { outcome: undefined }, /to deeply equal/],
    ["an event in another session", { events: [event("session.archived", {}, { sessionId: "dr_x" })] }, /to deeply/],
  ])("refuses %s", ([, fault, error]) => {
    check(deciders.archive, archives)
    expect(() => check(deciders.archive, { ...archives, ...fault })).toThrow(error)
  })
})
