import { createHash } from "node:crypto"
import * as Schema from "effect/Schema"
import { expect } from "vitest"
import { owner } from "../../../src/domain/authority.ts"
import { Verdict } from "../../../src/domain/decisions/decision.ts"
import { eventDeclarations } from "../../../src/domain/events/index.ts"
import { idsFrom } from "../../../src/domain/ids.ts"
import { evolve, initialSession } from "../../../src/domain/session.ts"
import { capacity, created, FIRST, MAIN } from "./fixtures.ts"

// A case reads from top to bottom:
//
//   given     the events so far. They are those of the session MAIN, unless they name another.
//   facts     what the host knows, where that is not the default or what follows from those events
//   when      the command
//   events    all that it records, in order: each a type, or an event with the fields that matter
//   outcome   all that it answers
//   pending   its receipt waits for an effect
//   settles   the receipts that it completes
//   refusal   in place of those four, the code that it throws
//   again     the same five, for the command sent once more under another key
//
// The ids that a command makes count from 1 for each prefix, and its events from the sequence FIRST.

const requireOnly = (fields, object) => expect(fields).toEqual(expect.arrayContaining(Object.keys(object)))
const thenFields = ["events", "outcome", "pending", "settles", "refusal"]

const validate = (schema, value) => Schema.validateSync(schema)(value, { onExcessProperty: "error" })

const validateEvent = ({ type, data, text }) => {
  expect(eventDeclarations).toHaveProperty([type])
  const declaration = eventDeclarations[type]
  for (const [schema, value] of [[declaration.data, data], ...(text ? [[declaration.text, text]] : [])]) {
    validate(schema, value)
    // A struct without fields takes any.
    requireOnly(Object.keys(schema.fields), value)
  }
}

const logOf = (given) => {
  const events = given.flat(Number.POSITIVE_INFINITY).map((event) => ({ sessionId: MAIN, ...event }))
  const isCreated = events.some(({ type, sessionId }) => type === "session.created" && sessionId === MAIN)
  if (!isCreated) events.unshift({ sessionId: MAIN, ...created() })
  const inputTexts = new Map()
  return events.map((event, index) => {
    validateEvent(event)
    const sequence = index + 1
    if (event.type === "input.accepted") inputTexts.set(event.data.inputId, sequence)
    const textAt = event.text === undefined ? inputTexts.get(event.data.inputId) : sequence
    return { caller: owner.id, timestamp: 0, ...event, sequence, textAt }
  })
}

const sessionsIn = (log) => {
  const sessions = new Map()
  for (const event of log) {
    const { type, sessionId } = event
    if (type === "session.created") sessions.set(sessionId, initialSession(event))
    else if (type === "session.erased") sessions.delete(sessionId)
    else if (sessions.has(sessionId)) sessions.set(sessionId, evolve(sessions.get(sessionId), event))
  }
  return sessions
}

const factsOf = (log) => {
  const sessions = sessionsIn(log)
  const textAt = (sequence) => log.find((event) => event.sequence === sequence).text
  return {
    caller: owner,
    nowMs: 0,
    nextSequence: Math.max(FIRST, log.at(-1).sequence + 1),
    draining: false,
    capacity,
    activeRuns: [...sessions.values()]
      .filter(({ run }) => run !== undefined)
      .map(({ id, run, setup }) => ({ sessionId: id, runId: run.runId, ancestors: setup.ancestors })),
    session: (sessionId) => sessions.get(sessionId),
    missingVariables: () => [],
    isEnvironmentLost: () => false,
    capOf: () => "ask-for-approval",
    textDigest: (sequence) => createHash("sha256").update(textAt(sequence).text).digest("hex"),
    questionsAt: (sequence) => textAt(sequence).details.questions,
    isFolder: () => true,
    hadRequest: (_, prefix) => log.some(({ data }) => data.requestId?.startsWith(prefix)),
  }
}

const countingIds = () => {
  const counts = {}
  const withoutBody = idsFrom(() => "")
  return (kind) => {
    const prefix = withoutBody(kind)
    counts[prefix] = (counts[prefix] ?? 0) + 1
    return `${prefix}${counts[prefix]}`
  }
}

const pick = (object, model) => Object.fromEntries(Object.keys(model).map((key) => [key, object[key]]))

const expectEvents = (recorded, events, sessionId) => {
  const expected = events.map((one) => ({ sessionId, data: {}, ...(typeof one === "string" ? { type: one } : one) }))
  expect(recorded.map(({ type }) => type)).toEqual(expected.map(({ type }) => type))
  const relevant = expected.map((model, index) => ({
    ...pick(recorded[index], model),
    data: pick(recorded[index].data, model.data),
  }))
  expect(relevant).toEqual(expected)
  for (const event of recorded) validateEvent(event)
}

const expectResult = (decider, verdict, act, then) => {
  const { events, outcome, pending = false, settles = [], refusal } = then
  if (refusal !== undefined) {
    expect(act).toThrow(expect.objectContaining({ _tag: "Refusal", code: refusal }))
    return
  }
  const answered = act()
  expectEvents(verdict.events, events, decider.sessionId)
  expect(verdict.pending).toBe(pending)
  expect(verdict.settlements).toEqual(settles)
  if (decider.outcome === undefined) {
    expect(answered).toEqual(outcome)
    return
  }
  validate(decider.outcome, answered)
  expect(answered).toEqual({ sessionId: decider.sessionId, afterSequence: verdict.facts.nextSequence - 1, ...outcome })
}

export const check = (decider, { given = [], facts, when = {}, again, ...then }) => {
  const log = logOf(given)
  const newId = countingIds()
  const send = (idempotencyKey, expected) => {
    requireOnly(thenFields, expected)
    const verdict = new Verdict({ ...factsOf(log), idempotencyKey, newId, ...facts })
    expectResult(decider, verdict, () => decider.act(verdict, when, log), expected)
    log.push(...verdict.events)
  }
  send("key", then)
  if (again !== undefined) send("another key", again)
}
