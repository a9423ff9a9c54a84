import { execFile, spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { createServer } from "node:http"
import { buffer } from "node:stream/consumers"
import { promisify } from "node:util"
import { onTestFinished } from "vitest"

// E2B's two protocols, as the SDK's own definitions give them: a REST API for sandboxes, and in each sandbox the
// `process.Process` service over Connect with JSON. A sandbox is a container of the tests' own engine.

const KEY = "e2b_0000000000000000000000000000000000000000"
const PAGE_SIZE = 2
const END_OF_STREAM = 2

const envelope = (message, flags = 0) => {
  const body = Buffer.from(JSON.stringify(message))
  const head = Buffer.of(flags, 0, 0, 0, 0)
  head.writeUInt32BE(body.length, 1)
  return Buffer.concat([head, body])
}

const answer = (response, status, body, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(body && JSON.stringify(body))

const refuse = (response, code, message) => answer(response, code, { code, message })

export class StandIn {
  sandboxes = new Map()
  /** Each request as `METHOD /path`, with its body. */
  requests = []
  #limits = []
  #streams = new Set()
  #engine
  #server = createServer((request, response) =>
    this.#serve(request, response).catch(({ message }) =>
      response.headersSent ? response.destroy() : refuse(response, 500, message),
    ),
  )

  /** Without an engine it can list and remove sandboxes, and run nothing. */
  static async start(engine = undefined) {
    const service = new StandIn()
    service.#engine = engine
    await once(service.#server.listen(0, "127.0.0.1"), "listening")
    onTestFinished(async () => {
      service.#server.close().closeAllConnections()
      await Promise.all([...service.sandboxes.keys()].map((id) => service.expire(id)))
    })
    return service
  }

  get variables() {
    const url = `http://127.0.0.1:${this.#server.address().port}`
    return { E2B_API_KEY: KEY, E2B_API_URL: url, E2B_SANDBOX_URL: url }
  }

  get only() {
    if (this.sandboxes.size !== 1) throw new Error(`There are ${this.sandboxes.size} sandboxes.`)
    return [...this.sandboxes.values()][0]
  }

  /** Adds a paused sandbox with nothing in it. */
  add(metadata) {
    const sandboxID = `i${randomUUID().slice(0, 18).replaceAll("-", "")}`
    const [envdAccessToken, processes] = [randomUUID(), new Map()]
    const sandbox = {
      sandboxID,
      templateID: "base",
      envdVersion: "0.6.2",
      envdAccessToken,
      state: "paused",
      metadata,
      processes,
    }
    this.sandboxes.set(sandboxID, sandbox)
    return sandbox
  }

  /** Answers the next requests whose path matches with 429. */
  limit(pattern, times, headers = {}) {
    this.#limits.push(...Array.from({ length: times }, () => ({ pattern, headers })))
  }

  get limitsLeft() {
    return this.#limits.length
  }

  /** Cuts every stream. The processes go on, and what they write meanwhile is not replayed. */
  dropStreams() {
    for (const response of this.#streams) response.destroy()
  }

  async expire(id) {
    const { hasMachine } = this.sandboxes.get(id)
    this.sandboxes.delete(id)
    for (const response of this.#streams) if (response.sandboxID === id) response.destroy()
    if (hasMachine) await this.#podman("rm", "--force", "--time=0", id)
  }

  /** Runs a command in a sandbox behind Drover's back, and gives its output. */
  async exec({ sandboxID }, command) {
    return (await this.#podman("exec", "--user=user", sandboxID, "sh", "-c", command)).stdout
  }

  #podman(...args) {
    return promisify(execFile)(this.#engine, args)
  }

  async #serve(request, response) {
    const url = new URL(request.url, "http://stand-in")
    const bytes = await buffer(request)
    const isStreaming = request.headers["content-type"] === "application/connect+json"
    const body = bytes.length === 0 ? undefined : JSON.parse(bytes.subarray(isStreaming ? 5 : 0))
    const route = `${request.method} ${url.pathname}`
    this.requests.push({ route, body })
    const limit = this.#limits.findIndex(({ pattern }) => pattern.test(route))
    const sandboxID = request.headers["e2b-sandbox-id"]
    if (limit >= 0) {
      const code = sandboxID === undefined ? 429 : "resource_exhausted"
      return answer(response, 429, { code, message: "Too many requests" }, this.#limits.splice(limit, 1)[0].headers)
    }
    if (sandboxID !== undefined || url.pathname === "/health")
      return this.#envd(this.sandboxes.get(sandboxID), request, url, body, response)
    if (request.headers["x-api-key"] !== KEY) return refuse(response, 401, "Invalid API key")
    if (route === "GET /v2/sandboxes") return this.#list(url.searchParams, response)
    if (route === "POST /v2/sandboxes") return this.#create(body, response)
    const [, id, verb] = /sandboxes\/(\w+)\/?(\w*)$/.exec(url.pathname) ?? []
    const sandbox = this.sandboxes.get(id)
    if (sandbox === undefined) return refuse(response, 404, `Sandbox ${id} not found`)
    return this.#change(sandbox, request.method === "DELETE" ? "delete" : verb, body, response)
  }

  #list(query, response) {
    const wanted = [...new URLSearchParams(query.get("metadata") ?? "")].map((pair) => pair.map(decodeURIComponent))
    const matches = [...this.sandboxes.values()].filter(({ metadata }) =>
      wanted.every(([key, value]) => metadata[key] === value),
    )
    const from = Number(query.get("nextToken"))
    const to = from + Math.min(PAGE_SIZE, query.get("limit") ?? PAGE_SIZE)
    answer(response, 200, matches.slice(from, to), to < matches.length ? { "x-next-token": to } : {})
  }

  async #create(body, response) {
    if (body.templateID !== "base") return refuse(response, 404, `template '${body.templateID}' not found`)
    const sandbox = Object.assign(this.add(body.metadata), { hasMachine: true, state: "running" })
    const network = body.allow_internet_access === false ? "none" : "host"
    const init = ["sh", "-c", "sleep infinity; :"]
    await this.#podman(
      "run",
      "--detach",
      `--network=${network}`,
      `--name=${sandbox.sandboxID}`,
      "drover-agents",
      ...init,
    )
    answer(response, 201, sandbox)
  }

  async #change(sandbox, verb, body, response) {
    const { sandboxID, state } = sandbox
    if (verb === "connect") {
      if (state === "paused") await this.#podman("start", sandboxID)
      return answer(response, state === "paused" ? 201 : 200, Object.assign(sandbox, { state: "running" }))
    }
    if (verb === "delete") await this.expire(sandboxID)
    else if (state === "paused") return refuse(response, verb === "pause" ? 409 : 404, "The sandbox is paused")
    else if (verb === "pause" && body.memory === false) {
      await this.#podman("stop", "--time=0", sandboxID)
      sandbox.state = "paused"
    } else if (verb !== "timeout") return refuse(response, 400, `The stand-in cannot ${verb} in this way`)
    answer(response, 204)
  }

  async #envd(sandbox, request, { pathname }, body, response) {
    if (sandbox?.state !== "running") return refuse(response, 502, "The sandbox was not found")
    if (request.headers["x-access-token"] !== sandbox.envdAccessToken)
      return answer(response, 401, { code: "unauthenticated" })
    if (pathname === "/health") return answer(response, 204)
    if (pathname === "/process.Process/Start") return this.#start(sandbox, request, body, response)
    const child = sandbox.processes.get(body.process.pid)
    if (child === undefined) return answer(response, 404, { code: "not_found", message: "process not found" })
    const methods = {
      "/process.Process/SendInput": () =>
        new Promise((resolve) => child.stdin.write(Buffer.from(body.input.stdin, "base64"), resolve)),
      "/process.Process/CloseStdin": () => child.stdin.end(),
      "/process.Process/SendSignal": () =>
        this.#podman("exec", sandbox.sandboxID, "sh", "-c", `kill -KILL ${body.process.pid} || :`),
    }
    await methods[pathname]()
    answer(response, 200, {})
  }

  #start({ sandboxID, processes }, request, { process: { cmd, args }, stdin }, response) {
    const user = atob(request.headers.authorization?.slice("Basic ".length) ?? btoa("user:")).slice(0, -1)
    // A real template keeps its programs where a login shell finds them. This image names them in its PATH.
    const command = ["sh", "-c", 'echo $$; exec "$@"', "sh", cmd, ...args.filter((arg) => arg !== "-l")]
    const flags = [`--user=${user}`, "--detach-keys=", ...(stdin ? ["--interactive"] : [])]
    const child = spawn(this.#engine, ["exec", ...flags, sandboxID, ...command])
    const send = (event) => response.write(envelope({ event }))
    const relay = (name) => (bytes) => bytes.length > 0 && send({ data: { [name]: bytes.toString("base64") } })
    response.writeHead(200, { "content-type": "application/connect+json" })
    this.#streams.add(Object.assign(response, { sandboxID }))
    response.on("close", () => this.#streams.delete(response))
    child.stdin.on("error", () => {})
    child.stdout.once("data", (first) => {
      const pid = Number.parseInt(first, 10)
      processes.set(pid, child)
      child.once("close", () => processes.delete(pid))
      send({ start: { pid } })
      relay("stdout")(first.subarray(first.indexOf("\n") + 1))
      for (const name of ["stdout", "stderr"]) child[name].on("data", relay(name))
    })
    child.on("close", (exitCode) => {
      send({ end: { exitCode, exited: true, status: `exit status ${exitCode}` } })
      response.end(envelope({}, END_OF_STREAM))
    })
  }
}
