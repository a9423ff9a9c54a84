import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { EventEmitter, once } from "node:events"
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import type { TurnReply, TurnRequest } from "../acpx-embedded.ts"
import { onCleanUp } from "../clean-up.ts"
import { hasExited } from "../process-stats.ts"
import { type Command, type Finished, Sandbox } from "../sandbox.ts"
import { until } from "../timing.ts"
import { peerFile, peerNode } from "./install.ts"

/** acpx's CLI in a scratch home, with the echo agent. */
export class Acpx extends Sandbox {
  readonly #command = [peerNode(), peerFile("acpx/dist/cli.js"), "--agent", "echo-agent"]

  constructor() {
    super()
    onCleanUp(() => this.stopOwners())
  }

  cli(args: Command, expected?: string): Promise<Finished> {
    return this.run([...this.#command, ...args], expected)
  }

  /** Gives the new session's id. */
  async create(name: string): Promise<string> {
    return (await this.cli(["sessions", "new", "--name", name])).stdout.trim()
  }

  #fileOf(id: string): string {
    return join(this.root, ".acpx/sessions", `${id}.json`)
  }

  /** Writes prompts and replies into a session's record. Its journal stays empty, which spares acpx work. */
  async createClosed(name: string, texts: ReadonlyArray<string>): Promise<void> {
    const file = this.#fileOf(await this.create(name))
    await this.cli(["sessions", "close", name])
    const messages = texts.map((Text, index) =>
      index % 2 === 0
        ? { User: { id: randomUUID(), content: [{ Text }] } }
        : { Agent: { content: [{ Text }], tool_results: {} } },
    )
    writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), messages }))
  }

  /** Copies a session's record under new names, because `sessions new` takes most of a second. */
  copySession(id: string, copies: number): void {
    const record = readFileSync(this.#fileOf(id), "utf8")
    for (const copy of Array.from({ length: copies }, () => randomUUID())) {
      writeFileSync(
        this.#fileOf(copy),
        JSON.stringify({ ...JSON.parse(record.replaceAll(id, copy)), name: copy, pid: undefined }),
      )
    }
  }

  /** Ends the background processes that keep this home's agents warm. */
  async stopOwners(): Promise<void> {
    const queues = join(this.root, ".acpx/queues")
    for (const name of existsSync(queues) ? readdirSync(queues).filter((name) => name.endsWith(".lock")) : []) {
      const { pid, socketPath } = JSON.parse(readFileSync(join(queues, name), "utf8"))
      if (!hasExited(pid)) process.kill(pid)
      await until("acpx's queue owner has exited", () => hasExited(pid))
      rmSync(dirname(socketPath), { recursive: true, force: true })
    }
  }
}

/** Starts acpx's embedded runtime, and gives a way to take a turn in the session of any name. */
export const embedAcpx = (): ((sessionKey: string, text: string) => Promise<TurnReply>) => {
  const sandbox = new Sandbox()
  const command = [peerNode(), sandbox.bundle("acpx-embedded"), peerFile("acpx/dist/runtime.js")]
  const child = sandbox.start(command, ["ignore", "inherit", "inherit", "ipc"])
  const replies = new EventEmitter().setMaxListeners(0)
  child.on("message", (reply: TurnReply) => replies.emit(reply.sessionKey, reply))
  child.on("exit", () => child.killed || replies.emit("error", new Error("acpx's runtime has exited.")))
  return async (sessionKey, text) => {
    child.send({ sessionKey, text } satisfies TurnRequest)
    const [reply] = await once(replies, sessionKey)
    assert.equal(reply.status, "completed")
    return reply
  }
}
