import { randomUUID } from "node:crypto"
import { readUntil, recordsOf, send, textOf } from "../../bench/http.ts"

// The least code that takes a turn with each program. Each client resolves to a function from a prompt to its reply.

const speakTo = (sandbox, command) => {
  const { stdin, stdout } = sandbox.start(command.split(" "), ["pipe", "pipe", "ignore"])
  const messages = recordsOf(stdout)
  const write = (message) => stdin.write(`${JSON.stringify(message)}\n`)
  const exchange = (message, isLast) => {
    write(message)
    return readUntil(messages, isLast)
  }
  return { write, exchange }
}

const claude = (sandbox) => {
  const flags = "--print --input-format=stream-json --output-format=stream-json --verbose --include-partial-messages"
  const { exchange } = speakTo(sandbox, `claude ${flags} --permission-prompt-tool=stdio --permission-mode=manual`)
  return async (content) => {
    const message = { type: "user", uuid: randomUUID(), parent_tool_use_id: null, message: { role: "user", content } }
    return (await exchange(message, ({ type }) => type === "result")).result
  }
}

const codex = async (sandbox) => {
  const { write, exchange } = speakTo(sandbox, "codex app-server")
  const call = (method, params, isLast = ({ id }) => id === method) => exchange({ id: method, method, params }, isLast)
  await call("initialize", { clientInfo: { name: "direct", version: "1" } })
  write({ method: "initialized" })
  const { result } = await call("thread/start", { approvalPolicy: "untrusted", sandbox: "workspace-write" })
  return async (text) => {
    const turn = { threadId: result.thread.id, input: [{ type: "text", text, text_elements: [] }] }
    const { params } = await call("turn/start", turn, ({ method }) => method === "turn/completed")
    return params.turn.items.at(-1).text
  }
}

const opencode = async (sandbox) => {
  sandbox.env.OPENCODE_SERVER_PASSWORD = randomUUID()
  const server = sandbox.start(["opencode", "serve", "--hostname=127.0.0.1", "--port=0"], ["ignore", "pipe", "ignore"])
  const port = await new Promise((resolve) =>
    server.stdout.on("data", (chunk) => /listening on .*:(\d+)/.exec(chunk)?.slice(1).map(resolve)),
  )
  const auth = `opencode:${sandbox.env.OPENCODE_SERVER_PASSWORD}`
  const target = { host: "127.0.0.1", port, auth, headers: { "content-type": "application/json" } }
  const post = async (path, body) => JSON.parse(await textOf(await send(target, path, body)))
  // Like the other clients, it is sent the reply as it streams.
  const events = await send(target, "/event")
  events.on("error", () => {}).resume()
  const { id } = await post("/session", { title: "Direct" })
  return async (text) => {
    const { parts } = await post(`/session/${id}/message`, { parts: [{ type: "text", text }] })
    return parts.findLast(({ type }) => type === "text").text
  }
}

const pi = (sandbox) => {
  const { exchange } = speakTo(sandbox, "pi --mode rpc")
  return async (message) => {
    let reply = ""
    await exchange({ type: "prompt", message }, ({ type, assistantMessageEvent: event }) => {
      if (event?.type === "text_delta") reply += event.delta
      return type === "agent_settled"
    })
    return reply
  }
}

export const directClients = { claude, codex, opencode, pi }
