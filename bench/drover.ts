import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { readFileSync } from "node:fs"
import type { IncomingMessage } from "node:http"
import { join } from "node:path"
import type { InputOf, OperationName, OutcomeOf } from "../src/domain/operations/index.ts"
import type { WatchRecord } from "../src/domain/operations/views.ts"
import { headers, routeOf } from "../src/domain/protocol.ts"
import { isRunEnd } from "../src/domain/run.ts"
import { homeAt } from "../src/host/os/home.ts"
import { onCleanUp } from "./clean-up.ts"
import { type Corpus, copyCorpus } from "./corpus.ts"
import { defineAgents } from "./corpus-writer.ts"
import { type Records, recordsOf, send, textOf } from "./http.ts"
import { hasExited } from "./process-stats.ts"
import { type Command, type Finished, Sandbox } from "./sandbox.ts"
import { until } from "./timing.ts"

export const droverCommand: Command = [process.execPath, join(import.meta.dirname, "../dist/drover.cjs")]

const typeOf = (record: WatchRecord): string => (record.kind === "event" ? record.type : record.kind)

export const isEvent =
  (type: string) =>
  (record: WatchRecord): boolean =>
    typeOf(record) === type

const pidIn = ({ stdout }: Finished): number => JSON.parse(stdout).result.response.outcome.pid ?? 0

/** A scratch home, empty or a copy of a corpus, driven through the built CLI and the API. */
export class Drover extends Sandbox {
  readonly home = homeAt(join(this.root, "home"))
  pid = 0
  #secret = ""

  /** Gives a home whose host is running. */
  static async open(corpus?: Corpus): Promise<Drover> {
    const drover = new Drover()
    drover.env.DROVER_HOME = drover.home.path
    if (corpus) copyCorpus(corpus, drover.home.path)
    else defineAgents(drover.home)
    onCleanUp(() => drover.stopHost())
    await drover.startHost()
    return drover
  }

  cli(args: Command, expected?: string): Promise<Finished> {
    return this.run([...droverCommand, ...args], expected)
  }

  /** Gives the milliseconds that `host start` took. */
  async startHost(): Promise<number> {
    const started = await this.cli(["host", "start", "--json"])
    this.pid = pidIn(started)
    this.#secret = readFileSync(this.home.file("ownerSecret"), "utf8")
    return started.exitedMs
  }

  async stopHost(): Promise<void> {
    const pid = pidIn(await this.cli(["host", "stop", "--force", "--json"]))
    await until("the host has exited", () => hasExited(pid))
  }

  request<Name extends OperationName>(
    name: Name,
    input: InputOf<Name>,
    secret = this.#secret,
  ): Promise<IncomingMessage> {
    const sent = { authorization: `Bearer ${secret}`, [headers.idempotencyKey]: randomUUID() }
    return send({ socketPath: this.home.file("socket"), headers: sent }, routeOf(name), input)
  }

  async api<Name extends OperationName>(name: Name, input: InputOf<Name>, secret?: string): Promise<OutcomeOf<Name>> {
    return JSON.parse(await textOf(await this.request(name, input, secret))).outcome
  }

  async watch(input: InputOf<"watch">, secret?: string): Promise<Records<WatchRecord>> {
    return recordsOf(await this.request("watch", input, secret))
  }

  /** Creates a session of the echo agent. */
  async create(): Promise<string> {
    return (await this.api("create", { directory: this.work, agent: "echo" })).sessionId
  }

  /** Takes a whole turn, and gives the reply. */
  async turn(sessionId: string, text: string): Promise<string> {
    const { afterSequence } = await this.api("start", { sessionId, message: { text } })
    const [snapshot] = (await this.api("wait-boundary", { ids: [sessionId], after: afterSequence })).snapshots
    assert(snapshot?.final, `The turn gave no reply: ${JSON.stringify(snapshot?.error)}`)
    return snapshot.final
  }

  /** Takes a whole turn, and puts the reply together from a watch of its deltas and stored pieces. */
  async watchTurn(sessionId: string, text: string): Promise<string> {
    const records = await this.watch({ sessionIds: [sessionId], deltas: true })
    await this.api("start", { sessionId, message: { text } })
    let reply = ""
    for await (const record of records) {
      const piece = record.kind === "delta" ? record : record.kind === "event" ? record.data : {}
      if (typeof piece.offset === "number" && piece.offset <= reply.length)
        reply += String(piece.text).slice(reply.length - piece.offset)
      if (isRunEnd(typeOf(record))) break
    }
    return reply
  }
}
