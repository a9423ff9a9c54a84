import type { Readable } from "node:stream"
import type { AnyMessage, SessionUpdate } from "@agentclientprotocol/sdk"
import type { JsonObject } from "../json-values.ts"

/** Past this many waiting messages, the agent's pipe is left to fill. */
const BACKLOG_MESSAGES = 1000

export interface Inbox {
  readonly readable: ReadableStream<AnyMessage>
  readonly add: (message: JsonObject) => void
  readonly end: () => void
}

type Chunk = Extract<SessionUpdate, { sessionUpdate: "agent_message_chunk" | "agent_thought_chunk" }>

const textChunkIn = ({ method, id, params }: JsonObject): Chunk | undefined => {
  const update =
    method === "session/update" && id === undefined ? (params as { update?: Partial<Chunk> } | null)?.update : undefined
  const isChunk = update?.sessionUpdate === "agent_message_chunk" || update?.sessionUpdate === "agent_thought_chunk"
  const isText = update?.content?.type === "text" && typeof update.content.text === "string"
  return isChunk && isText && typeof (update.messageId ?? "") === "string" ? (update as Chunk) : undefined
}

/**
 * Feeds an agent's messages to the SDK, but for chunks of plain text, which are nearly all of them and cost it four times as much.
 * That is the difference between winning and losing the benchmark's row of 20,000 chunks.
 * The SDK asks for a message only when it has handled the last, so taking chunks at those moments keeps everything in order.
 */
export const makeInbox = (source: Readable, onChunk: (chunk: Chunk) => void): Inbox => {
  const waiting: Array<JsonObject> = []
  let asking: ReadableStreamDefaultController<AnyMessage> | undefined
  let isEnded = false

  const serve = (): void => {
    while (asking !== undefined && (waiting.length > 0 || isEnded)) {
      const sdk = asking
      const message = waiting.shift()
      const chunk = message && textChunkIn(message)
      if (chunk !== undefined) onChunk(chunk)
      else {
        asking = undefined
        if (message === undefined) sdk.close()
        else sdk.enqueue(message as AnyMessage)
      }
    }
    if (waiting.length >= BACKLOG_MESSAGES) source.pause()
    else if (source.isPaused()) source.resume()
  }

  const pull = (controller: typeof asking): void => {
    asking = controller
    serve()
  }
  return {
    readable: new ReadableStream({ pull, cancel: () => pull(undefined) }, { highWaterMark: 0 }),
    add: (message) => {
      if (!isEnded) waiting.push(message)
      serve()
    },
    end: () => {
      isEnded = true
      serve()
    },
  }
}
