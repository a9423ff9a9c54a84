import { describe, expect, test } from "vitest"
import { agents, recording, translatorMaker } from "./replay.ts"

const ofType = (signals, type) => signals.filter((signal) => signal.type === type)

/** The transcript that signals make, with joined text, and with steers and the ends of turns in their places. */
const outline = (signals) => {
  const lines = []
  for (const { type, kind, text, failed, progress, ending } of signals) {
    if (type === "text" && lines.at(-1)?.[0] === kind) lines.at(-1)[1] += text
    else if (type === "text") lines.push([kind, text])
    else if (type === "tool.completed") lines.push(["tool", failed ? "failed" : "succeeded"])
    else if (progress === "read") lines.push(["steer", progress])
    else if (type === "turn.end") lines.push(["end", ending.code ?? ending])
  }
  return lines
}

const replies = {
  claude: { allowed: '"behavior":"allow"', denied: '"behavior":"deny"', answered: '{"Which colour?":"blue"}' },
  codex: { allowed: '"decision":"accept"', denied: '"decision":"decline"', answered: '{"q":{"answers":["blue"]}}' },
  opencode: { allowed: '"reply":"once"', denied: '"reply":"reject"', answered: '"answers":[["blue"]]' },
  pi: { allowed: '"value":"allow"', denied: "did not allow", answered: '"value":"blue"' },
}

/** Gives each recorded call 30 cached input tokens, which the scripted model cannot report. */
const withCache = {
  claude: (json) => json.replaceAll(/"cacheReadInputTokens":0/g, '"cacheReadInputTokens":150'),
  codex: (json) =>
    json.replaceAll(
      /"inputTokens":(\d+),"cachedInputTokens":0/g,
      (_, input) => `"inputTokens":${input * 1.3},"cachedInputTokens":${input * 0.3}`,
    ),
  opencode: (json) => json.replaceAll('"read":0', '"read":30'),
  pi: (json) => json.replaceAll('"cacheRead":0', '"cacheRead":30'),
}

describe.each(agents)("%s", (agent) => {
  const newTranslator = translatorMaker(agent)
  const signals = newTranslator()(...recording(agent))

  test("gives each text once, the steer where the model got it, and one end for each turn", () => {
    // Codex has no item for a question.
    const tools = Array(agent === "codex" ? 2 : 3).fill(["tool", "succeeded"])
    expect(outline(signals)).toEqual([
      ["reasoning", "A note will do."],
      ["assistant_message", "I will write a note."],
      ...tools,
      ["tool", "failed"],
      ["steer", "read"],
      ["assistant_message", "The note stays, and it is blue."],
      ["end", "completed"],
      ["end", "agent_error"],
    ])
    expect(ofType(signals, "turn.end")[1].ending.message).toContain("Out of order")
    expect(new Set(ofType(signals, "context").map(({ contextId }) => contextId)).size).toBe(
      agent === "opencode" ? 0 : 1,
    )
  })

  test("pairs each tool call with its result", () => {
    const [started, completed] = [ofType(signals, "tool.started"), ofType(signals, "tool.completed")]
    expect(completed.map(({ callId, tool }) => [callId, tool])).toEqual(
      started.map(({ callId, tool }) => [callId, tool]),
    )
    expect([started[1].title, completed[1].output.trim()]).toEqual([expect.stringContaining("cat note.txt"), "hello"])
  })

  test("describes each request, and takes only an allowance for one", () => {
    const [write, read, question, remove] = ofType(signals, "ask")
    expect([write, read, question, remove].map(({ request }) => request)).toMatchObject([
      { edit: true, details: { paths: ["/scratch/work/note.txt"], diff: expect.stringContaining("+hello") } },
      { kind: "permission", details: { command: expect.stringContaining("cat note.txt") } },
      { kind: "question", details: { questions: [{ text: "Which colour?", options: ["red", "blue"] }] } },
      { kind: "permission", details: { command: expect.stringContaining("rm note.txt") } },
    ])
    const replyTo = ({ reply }, resolution, answers) => JSON.stringify(reply({ resolution, answers }))
    expect(replyTo(write, "allowed")).toContain(replies[agent].allowed)
    expect(replyTo(question, "answered", [["blue"]])).toContain(replies[agent].answered)
    for (const resolution of ["denied", "cancelled"])
      expect(replyTo(remove, resolution)).toContain(replies[agent].denied)
  })

  test("counts five model calls, with cached tokens apart from the input", () => {
    const messages = JSON.parse(withCache[agent](JSON.stringify(recording(agent))))
    const reports = ofType(newTranslator()(...messages), "usage")
    const total = (field) =>
      reports.reduce((sum, { usage, cumulative }) => (cumulative ? 0 : sum) + (usage[field] ?? 0), 0)
    expect(["input_tokens", "output_tokens", "cache_read_tokens"].map(total)).toEqual([500, 50, 150])
    expect(total("cost_usd")).toBeCloseTo({ claude: 0.0015, codex: 0, opencode: 0.00225, pi: 0.00225 }[agent], 8)
  })
})
