import assert from "node:assert/strict"
import type { OutcomeOf } from "../src/domain/operations/index.ts"
import type { Corpus } from "./corpus.ts"
import { type Drover, isEvent } from "./drover.ts"
import { readUntil } from "./http.ts"

type Started = Omit<OutcomeOf<"start">, "effect">
type Written = Corpus["written"][number]

/** A copy of a corpus, whose long session can be put into the state that an operation needs, and back. */
export class Stage {
  /** The long session, where a cost that grows with a session's history would show. */
  readonly sessionId: string
  readonly messages: number
  /** A session that ended near the start of the log. */
  readonly old: Written
  readonly newest: Written

  constructor(
    readonly corpus: Corpus,
    readonly drover: Drover,
  ) {
    const [long, old] = corpus.written
    assert(long && old)
    this.sessionId = long.id
    this.messages = long.messages
    this.old = old
    this.newest = corpus.written.at(-1) ?? old
  }

  /** Starts a run that goes on until it is cancelled, and gives its id. With `ask`, it waits for a permission. */
  readonly hold = async (text: "hold" | "ask" = "hold"): Promise<string> => {
    const started = await this.drover.api("start", { sessionId: this.sessionId, message: { text } })
    return (await this.#reached(started, text === "ask" ? "request.opened" : "input.delivered")).runId
  }

  /** Starts a shell's run in a new session, because an ACP agent cannot be steered. */
  readonly shell = async (): Promise<Started> => {
    const input = {
      directory: this.drover.work,
      agent: "shell",
      authorization: "yolo",
      message: { text: "cat" },
    } as const
    return this.#reached(await this.drover.api("launch", input), "input.delivered")
  }

  async #reached(started: Started, type: string): Promise<Started> {
    const records = await this.drover.watch({ sessionIds: [started.sessionId], afterSequence: started.afterSequence })
    await readUntil(records, isEvent(type))
    await records.return()
    return started
  }

  readonly ask = async (): Promise<{ runId: string; requestId: string }> => {
    await this.hold("ask")
    const [request] = (await this.drover.api("requests-list", { sessionId: this.sessionId })).requests
    assert(request)
    return request
  }

  /** Pauses the queue, with two follow-ups in it. */
  readonly queue = async (): Promise<OutcomeOf<"queue-pause">> => {
    const { sessionId, drover } = this
    await drover.api("queue-pause", { sessionId })
    for (const text of ["first", "second"]) await drover.api("follow-up", { sessionId, message: { text } })
    return drover.api("queue-pause", { sessionId })
  }

  /** Leaves no run active, and the queue empty and running. */
  async reset(): Promise<void> {
    const { sessionId, drover } = this
    const { items, queueState } = await drover.api("queue-list", { sessionId })
    if (items.length > 0)
      await drover.api("queue-withdraw", { sessionId, followUpIds: items.map((item) => item.followUpId) })
    for (const run of (await drover.api("host-status", {})).activeRuns) {
      // An echo ends by itself, and perhaps just before the interrupt.
      await Promise.allSettled([drover.api("interrupt", { sessionId: run.sessionId })])
      await drover.api("wait", { sessionIds: [run.sessionId], condition: "idle" })
    }
    if (queueState === "paused") await drover.api("queue-resume", { sessionId })
  }
}
