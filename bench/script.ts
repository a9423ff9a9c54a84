import { randomUUID } from "node:crypto"
import { setTimeout } from "node:timers/promises"

// What the echo agent and the scripted model say.

const INPUT_BYTES = 200

/** A short prompt that is like no other. */
export const newInput = (): string => randomUUID().padEnd(INPUT_BYTES, " lorem ipsum")

/** A prompt whose reply is so many chunks of so many bytes. */
export const streamPrompt = (chunks: number, bytes: number, pauseMs = 0): string =>
  `stream ${chunks} ${bytes} ${pauseMs}`

export const echoOf = (prompt: string): string => `echo: ${prompt}`

/** Each chunk of a stream starts with its number, so that a lost or repeated one shows. */
export async function* replyTo(prompt: string): AsyncGenerator<string> {
  const [verb, chunks, bytes, pauseMs] = prompt.split(" ")
  if (verb !== "stream") return yield echoOf(prompt)
  for (let index = 0; index < Number(chunks); index++) {
    if (pauseMs !== "0") await setTimeout(Number(pauseMs))
    yield `${index} `.padEnd(Number(bytes), "lorem ipsum ")
  }
}

export const wholeReplyTo = async (prompt: string): Promise<string> => {
  let reply = ""
  for await (const chunk of replyTo(prompt)) reply += chunk
  return reply
}
