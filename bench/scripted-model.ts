import { once } from "node:events"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { replyTo } from "./script.ts"

// A chat-completions server on loopback that answers as the echo agent does. It tells its parent its address.

interface Completion {
  readonly messages: ReadonlyArray<{ readonly role: string; readonly content: string }>
}

const event = (delta: object, finish_reason: string | null): string =>
  `data: ${JSON.stringify({ id: "1", object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason }] })}\n\n`

const server = createServer(async (request, response) => {
  const { messages } = (await json(request)) as Completion
  response.writeHead(200, { "content-type": "text/event-stream" })
  for await (const content of replyTo(messages.findLast(({ role }) => role === "user")?.content ?? "")) {
    if (!response.write(event({ content }, null))) await once(response, "drain")
  }
  response.end(`${event({}, "stop")}data: [DONE]\n\n`)
}).listen(0, "127.0.0.1", () => process.send?.(server.address()))
