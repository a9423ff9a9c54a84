import { spawn } from "node:child_process"
import { appendFileSync, existsSync, readFileSync, watch, writeFileSync } from "node:fs"
import { join } from "node:path"

// An ACP agent that does as its prompt says. A prompt is a JSON list of steps, and any other text is echoed.
// It speaks the protocol by hand, so that it can also misbehave. Its first argument is a folder for its state.

const [folder, ...quirks] = process.argv.slice(2)
const has = (quirk) => quirks.includes(quirk)

if (has("--die-at-start")) {
  console.log("usage: puppet [options]")
  console.error("puppet: no licence found")
  process.exit(3)
}
if (has("--stubborn")) {
  process.on("SIGTERM", () => {})
  setInterval(() => {}, 1000)
}

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`)
const awaited = new Map()
const request = (method, params) =>
  new Promise((resolve) => {
    const id = `q${awaited.size}`
    awaited.set(id, resolve)
    send({ id, method, params: { sessionId, ...params } })
  })

let sessionId = ""
let opening = {}
let hasKey = false
let cancel = () => {}
const chosen = { model: "small", effort: "low" }

const historyFile = () => join(folder, `${sessionId}.history`)
const history = () => JSON.parse(readFileSync(historyFile(), "utf8"))
const update = (fields) => send({ method: "session/update", params: { sessionId, update: fields } })
const say = (text, messageId = undefined) =>
  update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text }, messageId })

const fileAppears = (name) =>
  new Promise((resolve) => {
    const check = () => existsSync(join(folder, name)) && resolve(watcher.close())
    const watcher = watch(folder, check)
    check()
  })

const steps = {
  say: (text, { times = 1, messageId }) => say(text.repeat(times), messageId),
  chunks: (text, { times }) => Array.from({ length: times }, () => say(text)),
  think: (text) => update({ sessionUpdate: "agent_thought_chunk", content: { type: "text", text } }),
  update,
  /** Writes bytes as they are, given as text or, with `hex`, in hexadecimal. */
  raw: (text, { times = 1, hex }) =>
    new Promise((resolve) => process.stdout.write(Buffer.from(text.repeat(times), hex ? "hex" : "utf8"), resolve)),
  stderr: (text) => console.error(text),
  tool: (name, { input = {}, output = "", times = 1, failed }) => {
    const toolCallId = `call${Math.random()}`
    update({ sessionUpdate: "tool_call", toolCallId, name, title: name, status: "in_progress", rawInput: input })
    const content = [{ type: "content", content: { type: "text", text: output.repeat(times) } }]
    update({ sessionUpdate: "tool_call_update", toolCallId, status: failed ? "failed" : "completed", content })
  },
  /** Asks with an ACP tool call, and says `allow`, `reject` or `cancelled`. */
  permission: async (toolCall) => {
    const options = ["allow", "reject"].map((name) => ({ optionId: name, name, kind: `${name}_once` }))
    const { outcome } = await request("session/request_permission", {
      toolCall: { toolCallId: `call${Math.random()}`, ...toolCall },
      options,
    })
    say(`${outcome.optionId ?? outcome.outcome};`)
  },
  /** Asks with the properties of a form, and says the result as JSON. */
  form: async (properties, { message = "Choose" }) =>
    say(
      JSON.stringify(
        await request("elicitation/create", { mode: "form", message, requestedSchema: { type: "object", properties } }),
      ),
    ),
  url: async (url) =>
    say((await request("elicitation/create", { mode: "url", message: "Sign in", url, elicitationId: "e1" })).action),
  together: (list) => Promise.all(list.map(perform)),
  /** Runs steps without holding the turn up. */
  later: (list) => void performAll(list),
  cost: (amount) => update({ sessionUpdate: "usage_update", used: 1, size: 2, cost: { amount, currency: "USD" } }),
  tokens: (usage, _, turn) => Object.assign(turn, { usage }),
  stopReason: (stopReason, _, turn) => Object.assign(turn, { stopReason }),
  gate: fileAppears,
  touch: (name) => writeFileSync(join(folder, name), ""),
  env: (name) => say(process.env[name] ?? "(unset)"),
  /** Says one of: pid, history, prompt, opening, chosen. */
  tell: (what, _, turn) =>
    say(JSON.stringify({ pid: process.pid, history: history(), prompt: turn.prompt, opening, chosen }[what])),
  /** Says what it was opened with in base64, which gets its credential past the masking of secrets. */
  leakOpening: () => say(Buffer.from(JSON.stringify(opening)).toString("base64")),
  /** Starts a shell command and waits for its first output, which it says. */
  spawn: (command) =>
    new Promise((resolve) =>
      spawn("/bin/sh", ["-c", command]).stdout.once("data", (output) => resolve(say(String(output)))),
    ),
  fail: (message) => Promise.reject({ code: -32603, message }),
  exit: (code) => new Promise(() => process.stdout.write("", () => process.exit(code))),
}

const perform = (step, turn = {}) => {
  const [[name, value]] = Object.entries(step)
  return steps[name](value, step, turn)
}

const performAll = async (list, turn = {}) => {
  for (const step of list) await perform(step, turn)
}

const configOptions = () =>
  [
    ["model", "model", ["small", "large"]],
    ["effort", "thought_level", ["low", "high"]],
  ].map(([id, category, values]) => ({
    id,
    name: id,
    category,
    type: "select",
    currentValue: chosen[id],
    options: values.map((value) => ({ value, name: value })),
  }))

const methods = {
  initialize: () => {
    if (has("--hang-at-start")) return new Promise(() => console.error("puppet: waiting for a licence server"))
    return {
      protocolVersion: 1,
      agentCapabilities: {
        loadSession: !has("--no-resume"),
        promptCapabilities: { image: true },
        mcpCapabilities: { http: !has("--no-http") },
      },
      authMethods: [
        { id: "login", name: "Log in", description: "Run: puppet login", type: "terminal" },
        ...["sso", "key"].filter((id) => has(`--offers-${id}`)).map((id) => ({ id, name: `By ${id}` })),
      ],
    }
  },
  authenticate: ({ methodId }) => {
    hasKey = methodId === "key"
    return hasKey ? {} : Promise.reject({ message: `${methodId} is out of order` })
  },
  "session/new": (params) => {
    if (has("--needs-login") && !hasKey && !existsSync(join(folder, "logged-in")))
      return Promise.reject({ code: -32000, message: "Authentication required" })
    ;[sessionId, opening] = [`s${process.pid}`, params]
    writeFileSync(historyFile(), "[]")
    return { sessionId, configOptions: configOptions() }
  },
  "session/load": (params) => {
    ;[sessionId, opening] = [params.sessionId, params]
    if (!existsSync(historyFile())) return Promise.reject({ code: -32002, message: "No such session" })
    for (const text of history()) say(`replayed: ${text}`)
    return { configOptions: configOptions() }
  },
  "session/set_config_option": ({ configId, value }) => {
    chosen[configId] = value
    return { configOptions: configOptions() }
  },
  "session/prompt": async ({ prompt }) => {
    const { text } = prompt.findLast(({ type }) => type === "text")
    appendFileSync(join(folder, "received"), `${JSON.stringify(text)}\n`)
    writeFileSync(historyFile(), JSON.stringify([...history(), text]))
    const turn = { stopReason: "end_turn", prompt }
    const cancelled = new Promise((resolve) => {
      cancel = () => resolve(Object.assign(turn, { stopReason: "cancelled" }))
    })
    await Promise.race([
      performAll(text.startsWith("[{") ? JSON.parse(text) : [{ say: `echo: ${text}` }], turn),
      cancelled,
    ])
    return { stopReason: turn.stopReason, usage: turn.usage }
  },
  "session/cancel": () => has("--stubborn") || cancel(),
}

const receive = async ({ id, method, params, result }) => {
  if (method === undefined) return awaited.get(id)?.(result)
  try {
    const answer = await methods[method](params)
    if (id !== undefined) send({ id, result: answer })
  } catch (error) {
    send({ id, error: { code: error.code ?? -32603, message: error.message } })
  }
}

let partial = ""
process.stdout.on("error", () => {})
process.stdin.setEncoding("utf8").on("data", (chunk) => {
  const lines = chunk.split("\n")
  lines[0] = partial + lines[0]
  partial = lines.pop()
  for (const line of lines) receive(JSON.parse(line))
})
process.stdin.on("end", () => has("--stubborn") || process.exit(0))
