import { EventEmitter, once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { LLMock } from "@copilotkit/aimock"

/** A reply stops streaming after this character, until `release` is called. */
export const PAUSE = "⏸"

/** What each model call reports, unless its step says otherwise. */
export const tokensPerCall = { input: 100, output: 10 }

const CHUNK_CHARACTERS = 16
const MOST_CHUNKS = 500
const SCRIPT_NAME = /script-\d+-/g

const responseOf = ({ say, think, call, error, finishReason, inputTokens = tokensPerCall.input }, id) => {
  if (error !== undefined) return { status: error, error: { message: say, type: "invalid_request_error" } }
  const { output } = tokensPerCall
  // The mock has no field for a tool's namespace, so it travels in the name until `withNamespaces`.
  const name = call && [call.namespace, call.name].filter(Boolean).join("::")
  return {
    ...(say !== undefined && { content: say }),
    ...(call && { toolCalls: [{ id: `call_${id}`, name, arguments: JSON.stringify(call.input) }] }),
    reasoning: think,
    finishReason,
    usage: { input_tokens: inputTokens, output_tokens: output, prompt_tokens: inputTokens, completion_tokens: output },
  }
}

const withNamespaces = (event) => event.replace(/"name":"(\w+)::/g, '"namespace":"$1","name":"')

/** The Responses API ends a cut reply with an event of its own, which the mock lacks. */
const withIncomplete = (event) =>
  event.includes('"status":"incomplete"')
    ? event
        .replaceAll("response.completed", "response.incomplete")
        .replace('"status":"incomplete"', '$&,"incomplete_details":{"reason":"max_output_tokens"}')
    : event

/**
 * A model on loopback that speaks Messages, Responses and chat completions, and does what scripts tell it.
 * A step is `{ say, think, call, finishReason, inputTokens }` or `{ error: STATUS, say }`, or a function, perhaps
 * async, that gives one.
 */
export class ScriptedModel {
  /** The body of each request that offered tools, as text. Requests for titles and the like are left out. */
  requests = []
  #scripts = new Map()
  #calls = 0
  #signals = new EventEmitter()
  #isPaused = false
  #mock = new LLMock({ port: 0, journalMaxEntries: 1 })
  #front = createServer((request, response) => this.#relay(request, response).catch(() => response.destroy()))

  static async start() {
    const model = new ScriptedModel()
    const fixture = {
      match: { predicate: () => true },
      response: async (request) => {
        const step = await model.#nextStep(request)
        fixture.chunkSize = Math.max(CHUNK_CHARACTERS, Math.ceil((step.say?.length ?? 0) / MOST_CHUNKS))
        return responseOf(step, ++model.#calls)
      },
    }
    await model.#mock.addFixture(fixture).start()
    await once(model.#front.listen(0, "127.0.0.1"), "listening")
    return model
  }

  get url() {
    return `http://127.0.0.1:${this.#front.address().port}`
  }

  /** Gives a prompt. While it is the latest in a conversation, each model call takes the next of these steps. */
  script(...steps) {
    const name = `script-${this.#scripts.size + 1}-`
    this.#scripts.set(name, steps)
    return `Follow ${name}please`
  }

  /** Resolves once a reply has stopped at its `PAUSE`. */
  async paused() {
    if (!this.#isPaused) await once(this.#signals, "paused")
  }

  release() {
    this.#isPaused = false
    this.#signals.emit("released")
  }

  async stop() {
    this.#front.close()
    this.#front.closeAllConnections()
    await this.#mock.stop()
  }

  #nextStep(request) {
    if (!request.tools?.length) return { say: "A short summary." }
    const heard = request.messages.filter(({ role }) => role !== "assistant")
    const steps = this.#scripts.get(JSON.stringify(heard).match(SCRIPT_NAME)?.at(-1)) ?? []
    // A failure stays, because agents try again.
    const step = (steps[0]?.error || steps[0]?.finishReason ? steps[0] : steps.shift()) ?? {
      say: "Nothing is left to do.",
    }
    return typeof step === "function" ? step(request) : step
  }

  async #relay(request, response) {
    const body = await text(request)
    if (body.includes('"tools":[{')) this.requests.push(body)
    const { method, url } = request
    const headers = { "content-type": "application/json" }
    const answer = await fetch(this.#mock.url + url, { method, headers, body: body || undefined })
    response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") ?? "text/plain" })
    let hasPaused = false
    for (const event of (await answer.text()).split(/(?<=\n\n)/)) {
      response.write(withIncomplete(withNamespaces(event)))
      if (hasPaused || !event.includes(PAUSE)) continue
      hasPaused = this.#isPaused = true
      const released = once(this.#signals, "released")
      this.#signals.emit("paused")
      await released
    }
    response.end()
  }
}
