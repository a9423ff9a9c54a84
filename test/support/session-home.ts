import { existsSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, onTestFinished } from "vitest"
import { repository } from "./build-programs.ts"
import { builtCli, TestHome } from "./home.ts"
import { Running } from "./processes.ts"

const quoted = (word) => `'${String(word).replaceAll("'", `'\\''`)}'`

/** A home whose sessions are set up through the API, which is far quicker than a command for each step. */
export class SessionHome extends TestHome {
  /** One home and one host for all the tests of a file. */
  static shared(options = {}) {
    const home = new SessionHome({ ...options, cleanUp: afterAll })
    beforeAll(() => home.ok("host", "start"))
    return home
  }

  /** A running home for one test alone. */
  static async own(options = {}) {
    const home = new SessionHome(options)
    await home.ok("host", "start")
    return home
  }

  /** Calls an operation that must succeed, and gives its outcome. */
  async call(operation, input = {}) {
    const { outcome, error } = await this.api(operation, input)
    if (error) throw new Error(`${operation}: ${error.code}: ${error.message}`)
    return outcome
  }

  async begin(agent, text, settings = {}) {
    return (await this.call("launch", { directory: this.work, agent, message: { text }, ...settings })).sessionId
  }

  /** The snapshot at a session's or a run's next boundary. */
  async boundary(id, options = {}) {
    return (await this.call("wait-boundary", { ids: [id], ...options })).snapshots[0]
  }

  /** A session whose first run has ended. */
  async finished(agent, text, settings = {}) {
    const id = await this.begin(agent, text, { authorization: "yolo", ...settings })
    await this.boundary(id)
    return id
  }

  /** A shell session whose command waits for its permission, so that the run lasts and reads no steer. */
  async held(command = "true", settings = {}) {
    const id = await this.begin("shell", command, settings)
    await this.boundary(id)
    return id
  }

  /** Allows what is pending and, from then on, everything. */
  release(sessionId) {
    return this.call("authorization-set", { sessionId, mode: "yolo" })
  }

  async enqueue(sessionId, ...texts) {
    const outcomes = []
    for (const text of texts) outcomes.push(await this.call("follow-up", { sessionId, message: { text } }))
    return outcomes
  }

  async queued(sessionId) {
    return (await this.call("queue-list", { sessionId, includeBodies: true })).items.map(({ text }) => text)
  }

  idle(sessionId) {
    return this.call("wait", { sessionIds: [sessionId], condition: "idle" })
  }

  async texts(sessionId, kind = "assistant_message") {
    const { items } = await this.call("items", { sessionId, limit: 500 })
    return items.filter((item) => item.kind === kind).map(({ text }) => text)
  }

  /** The exit code and the error code of a command that is refused. */
  async refusal(...args) {
    const result = await this.json(...args)
    return [result.code, result.code === 0 ? undefined : result.error.code]
  }

  /** Starts another program, with `drover` on its PATH. */
  spawn(command, args, options = {}) {
    const link = join(this.folder("bin"), "drover")
    if (!existsSync(link)) symlinkSync(builtCli, link)
    const env = { ...this.env, PATH: `${this.folder("bin")}:${this.env.PATH}`, ...options.env }
    const running = new Running(command, args, { cwd: this.work, ...options, env })
    onTestFinished(() => running.kill())
    return running
  }

  shell(line, options = {}) {
    return this.spawn("/bin/sh", ["-ec", line], options)
  }

  /** Where `example` looks. */
  examples = join(repository, "docs/examples")

  /** Starts an example program. */
  example(name, ...args) {
    const file = join(this.examples, `${name}.ts`)
    return this.spawn(process.execPath, [
      "--import",
      join(repository, "node_modules/tsx/dist/loader.mjs"),
      file,
      ...args,
    ])
  }

  /** Starts the CLI on a pseudo-terminal, made by `script` of util-linux. Both its streams come out as `stdout`. */
  terminal(...args) {
    const line = `stty cols 100 rows 30; exec drover ${args.map(quoted).join(" ")}`
    const running = this.spawn("script", ["-qefc", line, "/dev/null"], { env: { TERM: "xterm", SHELL: "/bin/sh" } })
    let seen = 0
    /** Waits for a text that has not been waited for yet, and then types. */
    running.after = async (text, keys = "") => {
      await running.until(({ stdout }) => stdout.includes(text, seen))
      seen = running.stdout.indexOf(text, seen) + text.length
      running.child.stdin.write(keys)
    }
    return running
  }
}
