import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { request } from "node:http"
import { tmpdir } from "node:os"
import { dirname, join, resolve } from "node:path"
import { text } from "node:stream/consumers"
import { setTimeout } from "node:timers/promises"
import * as Either from "effect/Either"
import { onTestFinished } from "vitest"
import { livingKeepers } from "../../src/host/keeper/registry.ts"
import { namesIn } from "../../src/host/os/folders.ts"
import { homeAt } from "../../src/host/os/home.ts"
import { program, repository } from "./build-programs.ts"
import { eventually, isAlive, Printed, Running } from "./processes.ts"

const EXIT_POLL_MS = 10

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

  /** The program and the arguments that run Node with these. */
  commandLine(args, _cwd) {
    return [process.execPath, args]
  }

  /** Starts the CLI. The last argument may be options: `env`, `cwd`, `input` for stdin, or another `cli`. */
  start(...args) {
    const { env, cli = this.cliFile, ...options } = typeof args.at(-1) === "object" ? args.pop() : {}
    const running = new Running(...this.commandLine([cli, ...args.map(String)], options.cwd ?? this.work), {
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

  /**
   * The lines of an answer, up to the first that `isLast`, or nothing unless a running host gives them all.
   * The helpers below try this before the CLI, since a process for each would take a third of the suite's time.
   */
  async #directly(operation, input, isLast = undefined) {
    const printed = new Printed()
    try {
      for await (const chunk of (await this.request(operation, input)).setEncoding("utf8")) {
        printed.stdout += chunk
        if (isLast && printed.lines.some(isLast)) break
      }
      const { lines } = printed
      return lines.length === 0 || lines.at(-1).error ? undefined : lines
    } catch {
      return undefined
    }
  }

  async #outcome(operation, input = {}) {
    return (await this.#directly(operation, input))?.[0].outcome
  }

  /** Starts a detached run, and gives the session's id. */
  async launch(agent, task, ...flags) {
    return (await this.ok("run", agent, "--task", task, "--detach", ...flags)).session_id
  }

  async wait(id, ...flags) {
    const outcome = flags.length === 0 ? await this.#outcome("wait-boundary", { ids: [id] }) : undefined
    return outcome?.snapshots[0] ?? (await this.json("wait", id, ...flags)).json
  }

  /** Every event so far, of the sessions named or of all. */
  async events(...ids) {
    const records = await this.#directly("watch", { sessionIds: ids[0] && ids, afterSequence: 0, follow: false })
    return (
      records?.filter(({ kind }) => kind === "event") ??
      (await this.json("watch", ...ids, "--from-start", "--no-follow")).events
    )
  }

  /** Waits for a session's first event that is of a type and passes a check. */
  async event(id, type, check = () => true) {
    const isIt = (record) => record.kind === "event" && check(record)
    const found = (await this.#directly("watch", { sessionIds: [id], types: [type], afterSequence: 0 }, isIt))?.find(
      isIt,
    )
    if (found !== undefined) return found
    const watcher = this.start("watch", id, "--from-start", "--type", type, "--jsonl")
    const event = await watcher.until(({ events }) => events.find(check))
    await watcher.kill()
    return event
  }

  /** A transcript as pairs of kind and text. */
  async transcript(sessionId) {
    const { items } =
      (await this.#outcome("items", { sessionId, limit: 500 })) ??
      (await this.ok("sessions", "items", sessionId, "--limit", 500))
    return items.map(({ kind, text }) => [kind, text])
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
    return ((await this.#outcome("host-status")) ?? (await this.ok("status"))).pid
  }

  /** The keepers that are alive, each with its `pid` and `sessionId`. */
  get keepers() {
    return livingKeepers(homeAt(this.path))
  }

  /** Kills the host with SIGKILL, and waits until it is gone. A keeper that has a run starts another. */
  async crash() {
    const pid = await this.hostPid()
    process.kill(pid, "SIGKILL")
    await eventually(() => !isAlive(pid))
  }

  /** Kills the host and its keepers at one moment. Unlike a power cut, it leaves the agents running. */
  async crashWithKeepers(hostPid = undefined) {
    const host = hostPid ?? (await this.hostPid())
    // All are frozen first, so that none reacts to another's death. A keeper may have just left by itself.
    process.kill(host, "SIGSTOP")
    const pids = [host, ...this.keepers.map(({ pid }) => pid)]
    for (const signal of ["SIGSTOP", "SIGKILL"]) for (const pid of pids) Either.try(() => process.kill(pid, signal))
    await eventually(() => !pids.some(isAlive))
  }

  async dispose() {
    await Promise.all(this.#running.map((running) => running.kill()))
    const [{ pid } = {}] = (await this.#directly("host-stop", { force: true }, () => true)) ?? []
    if (pid !== undefined) while (isAlive(pid)) await setTimeout(EXIT_POLL_MS)
    else {
      // After a crash, it takes a new host to end the agents.
      if (this.keepers.length + namesIn(join(this.path, "run/processes")).length > 0) await this.cli("host", "start")
      if (existsSync(join(this.path, "run/host.sock"))) await this.cli("host", "stop", "--force")
    }
    rmSync(this.root, { recursive: true, force: true })
  }
}
