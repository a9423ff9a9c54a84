import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { agents, recording, translatorMaker } from "./replay.ts"

const SEED = 20_270_102
const RUNS = 150

const oddValue = fc.oneof(
  fc.constantFrom(undefined, null, -1, "", "\ud800", "__proto__", [null], [{}], { toString: 1, valueOf: 1 }),
  fc.jsonValue({ maxDepth: 2 }),
)

/** Follows the choices down into a value, and puts the replacement where they end. */
const damaged = (value, [choice, ...rest], replacement) => {
  const keys = typeof value === "object" && value !== null ? Object.keys(value) : []
  if (choice === undefined || keys.length === 0) return replacement
  const key = keys[choice % keys.length]
  return Object.assign(Array.isArray(value) ? [] : {}, value, { [key]: damaged(value[key], rest, replacement) })
}

const damage = fc.tuple(fc.array(fc.nat(), { minLength: 1, maxLength: 5 }), oddValue)

/** Requests that the recordings lack. */
const form = {
  properties: { a: { type: "array", items: { anyOf: [{ const: "x", title: "X" }] } }, b: { enum: ["y"] } },
}
const rarer = {
  claude: [{ type: "control_request", request: { subtype: "elicitation", message: "Pick", requested_schema: form } }],
  codex: [
    { id: 1, method: "mcpServer/elicitation/request", params: { message: "Pick", requestedSchema: form } },
    { id: 2, method: "item/permissions/requestApproval", params: { permissions: { network: { enabled: true } } } },
  ],
  opencode: [],
  pi: [{ type: "extension_ui_request", id: "1", method: "confirm", title: "Go on?", message: "Sure?" }],
}

const textFields = {
  text: ["text"],
  "tool.started": ["callId", "tool", "title"],
  "tool.completed": ["callId", "output"],
}

const isSound = (signal) => {
  for (const resolution of signal.type === "ask" ? ["allowed", "denied", "answered", "cancelled"] : [])
    JSON.stringify(signal.reply({ resolution, answers: resolution === "answered" ? [["X"], []] : undefined }))
  const isCount = (value) => value === null || (Number.isFinite(value) && value >= 0)
  return (
    (textFields[signal.type] ?? []).every((field) => typeof signal[field] === "string") &&
    Object.values(signal.usage ?? {}).every(isCount)
  )
}

describe.each(agents)("%s", (agent) => {
  const [newTranslator, messages] = [translatorMaker(agent), [...recording(agent), ...rarer[agent]]]

  test("no damaged message makes the translator throw, or give a signal of the wrong shape", () => {
    const damages = fc.array(fc.option(damage, { freq: 2 }), { minLength: messages.length, maxLength: messages.length })
    const holds = (changes) =>
      newTranslator()(
        ...messages.map((message, index) => (changes[index] ? damaged(message, ...changes[index]) : message)),
      ).every(isSound)
    fc.assert(fc.property(damages, holds), { seed: SEED, numRuns: RUNS })
  })

  test("unknown messages change nothing", () => {
    const translated = (given) => JSON.stringify(newTranslator()(...given))
    const expected = translated(messages)
    const unknown = fc.record({ name: fc.string().map((name) => `new/${name}`), content: fc.jsonValue() })
    const holds = ({ name, content }) => {
      const stranger = { type: name, method: name, params: content, properties: content, message: content }
      expect(translated(messages.flatMap((message) => [stranger, message]))).toBe(expected)
    }
    fc.assert(fc.property(unknown, holds), { seed: SEED, numRuns: 20 })
  })
})
