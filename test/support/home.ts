import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { request } from "node:http"
import { tmpdir } from "node:os"
import { dirname, join, resolve } from "node:path"
import { text } from "node:stream/consumers"
import { onTestFinished } from "vitest"
import { namesIn } from "../../src/host/folders.ts"
import { program, repository } from "./build-programs.ts"
import { eventually, isAlive, Running } from "./processes.ts"

export const builtCli = join(repository, "dist/drover.cjs")

/** A prompt that makes the puppet agent take these steps. */
export const script = (...steps) => JSON.stringify(steps)

/** A Drover home with a workspace beside it, driven through the built CLI. It is removed when the test ends. */
export class TestHome {
  cliFile = builtCli
  #running = []

  constructor({ name = "home", config = undefined, cleanUp = onTestFinished } = {}) {
    this.root = realpathSync(mkdtempSync(join(tmpdir(), "drover-")))
    this.path = join(this.root, name)
    this.work = this.folder("work")
    this.puppetFolder = this.folder("puppet")
    this.env = { PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, HOME: this.folder("user"), DROVER_HOME: this.path }
    if (config !== undefined) this.configure(config)
    cleanUp(() => this.dispose())
  }

  folder(name) {
    mkdirSync(resolve(this.root, name), { recursive: true })
    return resolve(this.root, name)
  }

  /** Writes a file, by a path inside the workspace or an absolute one. */
  write(path, content) {
    const file = resolve(this.work, path)
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, content)
    return file
  }

  configure(config) {
    this.write(join(this.path, "config.json"), JSON.stringify(config))
  }

  define(name, frontMatter, instructions = "") {
    return this.write(
      join(this.path, "agents", `${name}.md`),
      `---\n${JSON.stringify(frontMatter)}\n---\n${instructions}`,
    )
  }

  /** Defines the puppet agent, and gives its name. */
  puppet({ name = "puppet", quirks = [], instructions = "", ...keys } = {}) {
    const command = [process.execPath, program("puppet"), this.puppetFolder, ...quirks]
    this.define(name, { runner: "acp", command, ...keys }, instructions)
    return name
  }

  /** Lets a puppet past its `gate` step. */
  open(gate) {
    writeFileSync(join(this.puppetFolder, gate), "")
  }

  /** Every prompt that reached a puppet, in order. */
  get received() {
    const file = join(this.puppetFolder, "received")
    return existsSync(file) ? JSON.parse(`[${readFileSync(file, "utf8").trim().split("\n")}]`) : []
  }

  /** Starts the CLI. The last argument may be options: `env`, `cwd`, `input` for stdin, or another `cli`. */
  start(...args) {
    const { env, cli = this.cliFile, ...options } = typeof args.at(-1) === "object" ? args.pop() : {}
    const running = new Running(process.execPath, [cli, ...args.map(String)], {
      cwd: this.work,
      env: { ...this.env, ...env },
      ...options,
    })
    this.#running.push(running)
    return running
  }

  /** Runs the CLI to its end. */
  cli(...args) {
    return this.start(...args).done
  }

  /** Runs the CLI with `--json`. */
  json(...args) {
    return this.cli("--json", ...args)
  }

  /** Runs a command that must succeed, and gives its outcome or its flat record. */
  async ok(...args) {
    const result = await this.json(...args)
    if (result.code !== 0)
      throw new Error(`drover ${args.join(" ").slice(0, 300)} exited ${result.code}\n${result.stdout}${result.stderr}`)
    return result.json.type === "response" ? result.outcome : result.json
  }

  /** Starts a detached run, and gives the session's id. */
  async launch(agent, task, ...flags) {
    return (await this.ok("run", agent, "--task", task, "--detach", ...flags)).session_id
  }

  async wait(id, ...flags) {
    return (await this.json("wait", id, ...flags)).json
  }

  /** Every event so far, of the sessions named or of all. */
  async events(...ids) {
    return (await this.json("watch", ...ids, "--from-start", "--no-follow")).events
  }

  /** Waits for a session's first event that is of a type and passes a check. */
  async event(id, type, check = () => true) {
    const watcher = this.start("watch", id, "--from-start", "--type", type, "--jsonl")
    const event = await watcher.until(({ events }) => events.find(check))
    await watcher.kill()
    return event
  }

  /** A transcript as pairs of kind and text. */
  async transcript(id) {
    return (await this.ok("sessions", "items", id, "--limit", 500)).items.map(({ kind, text }) => [kind, text])
  }

  /** Sends one request to a host that is running, and gives the response without reading its body. */
  request(operation, input = {}, headers = {}) {
    const authorization = `Bearer ${readFileSync(join(this.path, "run/owner.secret"), "utf8")}`
    const options = {
      socketPath: join(this.path, "run/host.sock"),
      method: "POST",
      path: `/v2/${operation}`,
      agent: false,
    }
    return new Promise((resolve, reject) =>
      request({ ...options, headers: { authorization, ...headers } }, resolve)
        .on("error", reject)
        .end(typeof input === "string" ? input : JSON.stringify(input)),
    )
  }

  /** The same, with the body read: `{ outcome, ... }` or `{ error }`. */
  async api(operation, input = {}, headers = {}) {
    return JSON.parse(await text(await this.request(operation, input, headers)))
  }

  async hostPid() {
    return (await this.ok("status")).pid
  }

  /** Kills the host with SIGKILL, and waits until it is gone. */
  async crash() {
    const pid = await this.hostPid()
    process.kill(pid, "SIGKILL")
    await eventually(() => !isAlive(pid))
  }

  /** The answer is cut as the host exits. Through the CLI this would cost every test another process. */
  async #stop() {
    try {
      const response = await this.request("host-stop", { force: true })
      await text(response).catch(() => {})
      return response.statusCode === 200
    } catch {
      return false
    }
  }

  async dispose() {
    await Promise.all(this.#running.map((running) => running.kill()))
    const wasRunning = await this.#stop()
    // After a crash, it takes a new host to end the agents.
    if (!wasRunning && namesIn(join(this.path, "run/processes")).length > 0) await this.cli("host", "start")
    if (!wasRunning) await this.#stop()
    rmSync(this.root, { recursive: true, force: true })
  }
}
