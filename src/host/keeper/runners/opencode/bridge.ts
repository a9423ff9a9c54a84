import type * as ChildProcess from "node:child_process"
import type * as Crypto from "node:crypto"

/**
 * It runs from its source text, so it can use nothing but its arguments and globals.
 * A line `{id, method: "VERB /path", params}` is answered by `{id, status, body}`, and each event is a line too.
 */
const bridge = async ({ spawn }: typeof ChildProcess, { randomUUID }: typeof Crypto): Promise<void> => {
  const [program = "", ...args] = process.argv.slice(2)
  const { BUN_BE_BUN: _, ...inherited } = process.env
  const password = randomUUID()
  const env = { ...inherited, OPENCODE_SERVER_USERNAME: "drover", OPENCODE_SERVER_PASSWORD: password }
  const server = spawn(program, args, { env, stdio: ["ignore", "pipe", "inherit"] })
  server.on("exit", (code) => process.exit(code ?? 1))

  const lines = async function* (stream: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
    const decoder = new TextDecoder()
    let partial = ""
    for await (const chunk of stream) {
      const parts = decoder.decode(chunk, { stream: true }).split("\n")
      parts[0] = partial + parts[0]
      partial = parts.pop() ?? ""
      yield* parts
    }
  }

  const url = await new Promise<string>((resolve) => {
    let printed = ""
    server.stdout.on("data", function findAddress(chunk) {
      printed += chunk
      const address = /listening on (http:\S+)\s/.exec(printed)?.[1]
      if (address === undefined) return
      server.stdout.off("data", findAddress).resume()
      resolve(address)
    })
  })

  const headers = { authorization: `Basic ${btoa(`drover:${password}`)}`, "content-type": "application/json" }
  const call = (method: string, path: string, params?: unknown): Promise<Response> => {
    // Bun would give up after five minutes, and a turn can take longer.
    const options = { method, headers, body: JSON.stringify(params), timeout: false }
    return fetch(url + path, options)
  }

  const relay = async ({ id, method, params }: { id: string; method: string; params: unknown }): Promise<void> => {
    const [verb = "", path = ""] = method.split(" ")
    const response = await call(verb, path, params)
    process.stdout.write(`${JSON.stringify({ id, status: response.status, body: await response.text() })}\n`)
  }

  // Requests wait for the first event, so that none of their own is missed.
  const serveRequests = async (): Promise<void> => {
    for await (const line of lines(process.stdin)) void relay(JSON.parse(line))
    server.kill()
  }
  let isServing = false
  const events = await call("GET", "/event")
  if (!events.ok || events.body === null) throw new Error(`OpenCode cannot start: ${await events.text()}`)
  for await (const line of lines(events.body)) {
    if (line.startsWith("data: ")) process.stdout.write(`${line.slice("data: ".length)}\n`)
    if (!isServing) void serveRequests()
    isServing = true
  }
  server.kill()
}

/**
 * OpenCode speaks HTTP on a port that the host may not be able to reach, as in a container. This script starts the
 * server, keeps its password, and turns it into JSON lines on stdin and stdout. It ends the server when stdin closes.
 */
export const bridgeSource = `process.on("unhandledRejection", (cause) => {
  console.error(String(cause))
  process.exit(1)
})
;(${bridge})(require("node:child_process"), require("node:crypto"))
`

/** OpenCode's executable holds Bun, and runs a script as Bun does. The flags keep the workspace's own Bun settings out. */
export const asBun = { variables: { BUN_BE_BUN: "1" }, flags: ["--config=/dev/null", "--no-env-file"] }
