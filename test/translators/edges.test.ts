import { expect, test } from "vitest"
import { translateTurnUsage } from "../../src/host/keeper/runners/acp/translate.ts"
import * as claude from "../../src/host/keeper/runners/claude/translate.ts"
import * as codex from "../../src/host/keeper/runners/codex/translate.ts"
import { guardRedirection } from "../../src/host/keeper/runners/opencode/plugin.ts"
import * as opencode from "../../src/host/keeper/runners/opencode/translate.ts"
import * as pi from "../../src/host/keeper/runners/pi/translate.ts"
import { recording, translatorMaker } from "./replay.ts"

// Orders and shapes of messages that a real program gives only now and then.

const translatorOf = (agent) => translatorMaker(agent)()

test("claude: going idle ends no turn while a steer is on its way", () => {
  const state = claude.initialState(false)
  state.steers.add("steer").key = "uuid"
  const idle = { type: "system", subtype: "session_state_changed", state: "idle" }
  expect(claude.translate(state, idle)).toEqual([])
  claude.translate(state, { type: "command_lifecycle", command_uuid: "uuid", state: "started" })
  expect(claude.translate(state, idle)).toEqual([{ type: "turn.end", ending: "completed" }])
})

test.each([
  [true, "dynamic", "send"],
  [true, "project", "ask"],
  [false, "dynamic", "ask"],
])("claude: with the host's server given (%s), a %s server named drover gives %s", (isGiven, source, type) => {
  const request = { subtype: "can_use_tool", tool_name: "mcp__drover__x", mcp_server: { name: "drover", source } }
  expect(claude.translate(claude.initialState(isGiven), { type: "control_request", request })).toMatchObject([{ type }])
})

test.each([
  ["claude", { type: "control_request", request_id: "7", request: { subtype: "new" } }],
  ["codex", { id: "7", method: "new" }],
])("%s: an unknown request gets an error, so that the program does not wait for ever", (agent, message) => {
  const [signal] = translatorOf(agent)(message)
  expect([signal.type, JSON.stringify(signal.message)]).toEqual(["send", expect.stringMatching(/"7".*"error"/)])
})

test("claude: an edit says when it replaces every occurrence", () => {
  const titleWith = (replace_all) => {
    const input = { file_path: "/a", old_string: "x", new_string: "y", replace_all }
    const request = { subtype: "can_use_tool", tool_name: "Edit", input }
    return translatorOf("claude")({ type: "control_request", request })[0].request.details.title
  }
  expect([false, true].map(titleWith)).toEqual(["Edit: /a", "Edit: /a (every occurrence)"])
})

test.each([
  ["pi", /"stopReason":"stop"/g, '"stopReason":"length"'],
  ["opencode", /"finish":"stop"/g, '"finish":"length"'],
])("%s: a reply that is cut at the output limit fails the turn", (agent, whole, cut) => {
  const signals = translatorOf(agent)(...JSON.parse(JSON.stringify(recording(agent)).replace(whole, cut)))
  expect(signals.find(({ type }) => type === "turn.end").ending.message).toContain("output limit")
})

test.each([
  [114, 14],
  [110, 10],
])("acp: with a total of %i, 10 tokens of output and 4 of thought count as %i", (totalTokens, output_tokens) => {
  const usage = { inputTokens: 95, cachedReadTokens: 5, outputTokens: 10, thoughtTokens: 4, totalTokens }
  expect(translateTurnUsage({ usage })).toMatchObject([{ usage: { output_tokens } }])
})

test("codex: an edit names the file that it moves to", () => {
  const changes = [{ path: "/work/a", kind: { type: "update", move_path: "/elsewhere/b" }, diff: "" }]
  const [, { request }] = translatorOf("codex")(
    { method: "item/started", params: { item: { type: "fileChange", id: "1", changes } } },
    { id: 0, method: "item/fileChange/requestApproval", params: { itemId: "1" } },
  )
  expect(request.details.paths).toEqual(["/work/a", "/elsewhere/b"])
})

test("codex: an MCP server's form becomes questions, and the answers get their types back", () => {
  const properties = { size: { oneOf: [{ const: "s", title: "Small" }] }, count: { type: "integer" } }
  const params = { message: "Order", requestedSchema: { properties } }
  const [{ request, reply }] = translatorOf("codex")({ id: 0, method: "mcpServer/elicitation/request", params })
  expect(request.details.questions.map(({ options }) => options)).toEqual([["Small"], undefined])
  expect(reply({ resolution: "answered", answers: [["Small"], ["3"]] }).result.content).toEqual({ size: "s", count: 3 })
})

test("opencode: a permission that comes before its call waits for the call's arguments", () => {
  const translate = translatorOf("opencode")
  const asked = { id: "p", permission: "shop_buy", patterns: ["*"], metadata: {}, tool: { callID: "c" } }
  expect(translate({ type: "permission.asked", properties: asked })).toEqual([])
  const part = { type: "tool", callID: "c", tool: "shop_buy", state: { status: "running", input: { item: "hat" } } }
  expect(translate({ type: "message.part.updated", properties: { part } })).toMatchObject([
    { type: "tool.started" },
    { type: "ask", request: { details: { arguments: '{"item":"hat"}' } } },
  ])
})

test("opencode: only a line that could write with no program is changed", async () => {
  const isChanged = async (command) => {
    const args = { command }
    await guardRedirection({ tool: "bash" }, { args })
    return args.command !== command
  }
  for (const line of ["> a", "cd . >> a", "X=1 > a", "export X=1 >a", "(cd .) > a", "cd . >&a", "cd . >/dev/null2"])
    expect([line, await isChanged(line)]).toEqual([line, true])
  for (const line of ["ls", "echo hi > a", "cd a && npm test 2>&1", "cd a >/dev/null && ls"])
    expect([line, await isChanged(line)]).toEqual([line, false])
})

test.each(["@/etc/hosts", "file:///etc/hosts"])("pi: a write to %s is not an edit in the workspace", (path) => {
  const placeholder = JSON.stringify({ tool: "write", input: { path, content: "" } })
  const dialog = { type: "extension_ui_request", method: "input", title: "drover:permission", placeholder }
  const [{ request }] = translatorOf("pi")(dialog)
  expect([request.edit, request.details.arguments]).toEqual([undefined, expect.stringContaining(path)])
})

test("pi: a steer is known by its expanded text, and is not taken for a prompt with the same text", () => {
  const translate = translatorOf("pi")
  const heard = { type: "message_end", message: { role: "user", content: [{ type: "text", text: "Expanded" }] } }
  expect(translate({ type: "queue_update", steering: ["Expanded"] }, heard)).toEqual([])
  expect(translate(heard)).toEqual([{ type: "steer", inputId: "steer", progress: "read" }])
})

const codexTurn = (method, id) => ({ method, params: { threadId: "main", turn: { id, status: "completed" } } })
const opencodeStatus = (type) => ({ type: "session.status", properties: { sessionID: "main", status: { type } } })

test.each([
  {
    name: "codex",
    translator: codex,
    prompting: { threadId: "main", isPrompting: true },
    turn: (id) => [codexTurn("turn/started", id), codexTurn("turn/completed", id)],
    acceptance: { id: 1, result: { turn: { id: "prompted" } } },
  },
  {
    name: "opencode",
    translator: opencode,
    prompting: { sessionId: "main", isPrompting: true },
    turn: () => [opencodeStatus("busy"), opencodeStatus("idle")],
    acceptance: {
      type: "message.part.updated",
      properties: { part: { type: "text", text: "The prompt" } },
    },
  },
  {
    name: "pi",
    translator: pi,
    prompting: { isPrompting: true },
    turn: () => [{ type: "agent_start" }, { type: "agent_settled" }],
    acceptance: { type: "response", command: "prompt", success: true },
  },
])("$name: a turn of its own that ends as a prompt is sent does not end the prompt's", (agent) => {
  const state = { ...agent.translator.initialState(), ...agent.prompting }
  const typesOf = (messages) =>
    messages.flatMap((one) => agent.translator.translate(state, one)).map(({ type }) => type)
  expect(typesOf([...agent.turn("own"), agent.acceptance])).not.toContain("turn.end")
  expect(typesOf(agent.turn("prompted"))).toContain("turn.end")
})

test("codex: a prompt's turn ends if the one that it joined is over before the prompt is accepted", () => {
  const state = { ...codex.initialState(), threadId: "main", isPrompting: true }
  for (const method of ["turn/started", "turn/completed"]) codex.translate(state, codexTurn(method, "own"))
  const signals = codex.translate(state, { id: 1, result: { turn: { id: "own" } } })
  expect(signals.at(-1)).toEqual({ type: "turn.end", ending: "completed" })
})
