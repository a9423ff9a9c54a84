import { formatBytes, limits } from "../../domain/limits.ts"

const encoder = new TextEncoder()

/** The longest start of a text that fits so many bytes of UTF-8, without splitting a character. */
export const leadingBytes = (text: string, bytes: number): string => {
  if (text.length * 3 <= bytes) return text
  return text.slice(0, encoder.encodeInto(text.slice(0, bytes + 1), Buffer.allocUnsafe(bytes)).read)
}

export const boundedToolText = (text: string): { readonly text: string; readonly originalBytes?: number } => {
  const kept = leadingBytes(text, limits.toolOutputBytes)
  if (kept.length === text.length) return { text }
  const originalBytes = Buffer.byteLength(text)
  return { text: `${kept}\n[cut at ${formatBytes(limits.toolOutputBytes)} of ${originalBytes} bytes]`, originalBytes }
}
