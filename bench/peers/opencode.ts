import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { writeFileSync } from "node:fs"
import type { RequestOptions } from "node:http"
import { join } from "node:path"
import { opencodeConfig, opencodeVariables } from "../../test/agents/opencode-settings.ts"
import { type Records, recordsOf, send, textOf } from "../http.ts"
import { Sandbox } from "../sandbox.ts"
import { until } from "../timing.ts"
import { peerFile } from "./install.ts"

/** The context is so large that no reply sets off a compaction. */
const models = { m1: { limit: { context: 100_000_000, output: 1_000_000 } } }

interface Part {
  readonly type: string
  readonly text?: string
}

interface SessionEvent {
  readonly type: string
  readonly data: { readonly prompt?: { readonly text: string } }
}

/** `opencode serve` in a scratch home, with the scripted model. */
export class OpenCode extends Sandbox {
  pid = 0
  #target: RequestOptions = {}

  static async open(): Promise<OpenCode> {
    const opencode = new OpenCode()
    await opencode.#serve()
    return opencode
  }

  async #serve(): Promise<void> {
    await this.run(["rg", "--version"]).catch(() =>
      assert.fail("Install ripgrep in /usr/bin, or OpenCode would download it."),
    )
    const model = this.start([this.bundle("scripted-model")], ["ignore", "inherit", "inherit", "ipc"])
    const [{ port }] = await once(model, "message")
    writeFileSync(join(this.work, "opencode.json"), JSON.stringify(opencodeConfig(`http://127.0.0.1:${port}`, models)))
    const password = randomUUID()
    Object.assign(this.env, opencodeVariables, {
      OPENCODE_PURE: "1",
      OPENCODE_SERVER_PASSWORD: password,
      TMPDIR: this.root,
    })

    const server = this.start([
      peerFile("opencode-ai/bin/opencode.exe"),
      "serve",
      "--hostname",
      "127.0.0.1",
      "--port",
      0,
    ])
    let printed = ""
    server.stdout?.on("data", (chunk) => {
      printed += chunk
    })
    await until("OpenCode is listening", () => /:\d+\n/.test(printed))
    this.pid = Number(server.pid)
    const headers = { "content-type": "application/json" }
    this.#target = { host: "127.0.0.1", port: /:(\d+)\n/.exec(printed)?.[1], auth: `opencode:${password}`, headers }
    await until("OpenCode has its model", async () =>
      (await this.#v2<Array<{ id: string }>>("model")).some(({ id }) => id === "m1"),
    )
  }

  async #call<A>(path: string, body?: object): Promise<A> {
    return JSON.parse(await textOf(await send(this.#target, path, body)))
  }

  async #v2<A>(route: string, body?: object): Promise<A> {
    return (await this.#call<{ data: A }>(`/api/${route}`, body)).data
  }

  async create(): Promise<string> {
    return (await this.#v2<{ id: string }>("session", { model: { providerID: "mock", id: "m1" } })).id
  }

  /** Queues an input that does not run. */
  enqueue(id: string, text: string): Promise<unknown> {
    return this.#v2(`session/${id}/prompt`, {
      id: `msg_${randomUUID()}`,
      prompt: { text },
      delivery: "queue",
      resume: false,
    })
  }

  /** Follows a session's stored events from its start. */
  async watch(id: string): Promise<Records<SessionEvent>> {
    return recordsOf(await send(this.#target, `/api/session/${id}/event`), "data: ")
  }

  /** Creates a session, and gives a way to take its turns. The first routes do that many times faster than v2. */
  async converse(): Promise<(text: string) => Promise<string>> {
    // A session without a title would ask the model for one.
    const { id } = await this.#call<{ id: string }>("/session", { title: "Benchmark" })
    return async (text) => {
      const { parts } = await this.#call<{ parts: ReadonlyArray<Part> }>(`/session/${id}/message`, {
        parts: [{ type: "text", text }],
      })
      return parts.find(({ type }) => type === "text")?.text ?? ""
    }
  }
}
