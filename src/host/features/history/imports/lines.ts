import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js"
import { formatBytes, limits } from "../../../../domain/limits.ts"
import { refusal } from "../../../../domain/refusal.ts"

export interface Line {
  readonly number: number
  readonly text: string
  /** False for a last line with no line break after it, which its writer may not have finished. */
  readonly isEnded: boolean
}

/** The lines of a text that are not blank, in batches and in constant memory. It throws a refusal at one past the limit. */
export async function* linesIn(chunks: AsyncIterable<Uint8Array>, file: string): AsyncGenerator<ReadonlyArray<Line>> {
  let decoder: InstanceType<typeof TextDecoder> | undefined
  let partial = ""
  let number = 0
  for await (const chunk of chunks) {
    decoder ??= new TextDecoder(getBOMEncoding(chunk) ?? "utf-8")
    const texts = decoder.decode(chunk, { stream: true }).split("\n")
    texts[0] = partial + texts[0]
    partial = texts.pop() ?? ""
    if (partial.length > limits.agentLineBytes) {
      throw refusal(
        "input_too_large",
        `${file}, line ${number + texts.length + 1}: it is longer than ${formatBytes(limits.agentLineBytes)}.`,
      )
    }
    yield texts.map((text) => ({ number: ++number, text, isEnded: true })).filter(({ text }) => text.trim() !== "")
  }
  if (partial.trim() !== "") yield [{ number: number + 1, text: partial, isEnded: false }]
}
