import assert from "node:assert/strict"
import { type ChildProcess, type StdioOptions, spawn } from "node:child_process"
import { once } from "node:events"
import { chmodSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { buildSync } from "esbuild"
import { onCleanUp } from "./clean-up.ts"

export type Command = ReadonlyArray<string | number>

export interface Finished {
  readonly stdout: string
  /** From the start until the program had printed what was expected. */
  readonly printedMs: number
  readonly exitedMs: number
}

/** A scratch home and workspace. Its programs inherit no variable, and find the echo agent on their `PATH`. */
export class Sandbox {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "drover-bench-")))
  readonly work = join(this.root, "work")
  readonly env: Record<string, string> = { HOME: this.root, PATH: `${join(this.root, "bin")}:/usr/bin:/bin` }
  readonly #running = new Set<ChildProcess>()

  constructor() {
    onCleanUp(async () => {
      await Promise.all([...this.#running].map((child) => child.kill("SIGKILL") && once(child, "exit")))
      rmSync(this.root, { recursive: true, force: true })
    })
    mkdirSync(this.work)
    this.bundle("echo-agent")
  }

  /** Builds one of the benchmark's own programs, and gives its path. */
  bundle(name: string): string {
    const outfile = join(this.root, "bin", name)
    const banner = { js: `#!${process.execPath}` }
    buildSync({
      entryPoints: [join(import.meta.dirname, `${name}.ts`)],
      outfile,
      bundle: true,
      platform: "node",
      banner,
    })
    chmodSync(outfile, 0o755)
    return outfile
  }

  start([program, ...args]: Command, stdio: StdioOptions = ["ignore", "pipe", "inherit"]): ChildProcess {
    const child = spawn(String(program), args.map(String), { cwd: this.work, env: this.env, stdio })
    this.#running.add(child)
    child.once("exit", () => this.#running.delete(child))
    return child
  }

  /** Runs a program that must succeed and print `expected`. */
  async run(command: Command, expected = ""): Promise<Finished> {
    let stdout = ""
    let stderr = ""
    let recent = ""
    let printedMs = Number.NaN
    const start = performance.now()
    const child = this.start(command, ["ignore", "pipe", "pipe"])
    child.stdout?.setEncoding("utf8").on("data", (chunk: string) => {
      stdout += chunk
      recent = recent.slice(-expected.length - 1) + chunk
      if (Number.isNaN(printedMs) && recent.includes(expected)) printedMs = performance.now() - start
    })
    child.stderr?.setEncoding("utf8").on("data", (chunk: string) => {
      stderr += chunk
    })
    const [code] = await once(child, "close")
    const exitedMs = performance.now() - start
    assert(
      code === 0 && stdout.includes(expected),
      `${command.join(" ")} exited ${code}, and should print "${expected}":\n${stdout.slice(0, 1000)}${stderr}`,
    )
    return { stdout, printedMs, exitedMs }
  }

  /** The floor under any command that is written for Node. */
  async startNode(node = process.execPath): Promise<number> {
    return (await this.run([node, "-e", 0])).exitedMs
  }
}
