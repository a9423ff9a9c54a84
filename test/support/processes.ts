import { spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { vi } from "vitest"

/** A zombie counts as gone, since a container's first process may never collect it. */
export const isAlive = (pid) => {
  try {
    return !/^State:\s+Z/m.test(readFileSync(`/proc/${pid}/status`, "utf8"))
  } catch {
    return false
  }
}

/** For the few things, such as the end of another's process, that no event announces. */
export const eventually = (check) => vi.waitUntil(check, { timeout: 30_000, interval: 20 })

const jsonLines = (text) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line))

/** What a command has printed, read in the forms that the CLI prints. */
export class Printed {
  stdout = ""
  stderr = ""
  code = undefined

  get lines() {
    return jsonLines(this.stdout)
  }
  get json() {
    return JSON.parse(this.stdout)
  }
  get response() {
    return this.json.result.response
  }
  get outcome() {
    return this.response.outcome
  }
  get records() {
    return this.lines.map(({ record }) => record)
  }
  get events() {
    return this.records.filter(({ kind }) => kind === "event")
  }
  /** The refusal, wherever its kind puts it. */
  get error() {
    return this.stdout === "" ? JSON.parse(this.stderr).error : (this.json.error ?? this.outcome)
  }
}

/** A program that is still running. */
export class Running extends Printed {
  constructor(command, args, { input, ...options }) {
    super()
    this.child = spawn(command, args, options)
    this.child.stdin.on("error", () => {})
    if (input !== undefined) this.child.stdin.end(input)
    for (const name of ["stdout", "stderr"]) {
      this.child[name].setEncoding("utf8").on("data", (text) => {
        this[name] += text
        this.child.emit("output")
      })
    }
    this.done = once(this.child, "close").then(([code, signal]) => {
      this.code = code ?? signal
      this.child.emit("output")
      return this
    })
  }

  /** Waits until `check` finds something in what has been printed, and gives it. */
  async until(check) {
    while (true) {
      const found = check(this)
      if (found) return found
      if (this.code !== undefined) throw new Error(`It exited with ${this.code} first.\n${this.stdout}\n${this.stderr}`)
      await once(this.child, "output")
    }
  }

  kill(signal = "SIGKILL") {
    this.child.kill(signal)
    return this.done
  }
}
