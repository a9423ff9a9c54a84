import assert from "node:assert/strict"
import { Agent, type IncomingMessage, type RequestOptions, request } from "node:http"
import type { Readable } from "node:stream"

// One client for every server, so that none is timed through a faster one.

/** Shorter than any server's, so that no request goes out on a connection that the server is closing. */
const IDLE_CONNECTION_MS = 2000

const agent = new Agent({ keepAlive: true, timeout: IDLE_CONNECTION_MS })

export const textOf = (stream: Readable): Promise<string> =>
  new Promise((resolve, reject) => {
    const chunks: Array<Buffer> = []
    stream
      .on("data", (chunk) => chunks.push(chunk))
      .on("end", () => resolve(Buffer.concat(chunks).toString()))
      .on("error", reject)
  })

/** A POST of JSON, or a GET without a body. It must succeed. */
export const send = async (target: RequestOptions, path: string, body?: object): Promise<IncomingMessage> => {
  const response = await new Promise<IncomingMessage>((resolve, reject) =>
    request({ agent, method: body ? "POST" : "GET", path, ...target }, resolve)
      .on("error", reject)
      .end(body && JSON.stringify(body)),
  )
  if (response.statusCode !== 200) assert.fail(`${path} answered ${response.statusCode}: ${await textOf(response)}`)
  return response
}

export type Records<A> = AsyncGenerator<A, void>

/** The JSON on each line that starts with `prefix`. Nothing is read until it is asked for. */
export async function* recordsOf<A>(stream: Readable, prefix = ""): Records<A> {
  let partial = ""
  for await (const chunk of stream.setEncoding("utf8")) {
    const lines: Array<string> = chunk.split("\n")
    lines[0] = partial + lines[0]
    partial = lines.pop() ?? ""
    for (const line of lines) if (line !== "" && line.startsWith(prefix)) yield JSON.parse(line.slice(prefix.length))
  }
}

/** Reads up to the first record that matches, and leaves the stream open. */
export const readUntil = async <A>(records: Records<A>, matches: (record: A) => boolean): Promise<A> => {
  for (;;) {
    const next = await records.next()
    assert(!next.done, "The stream ended early.")
    if (matches(next.value)) return next.value
  }
}
