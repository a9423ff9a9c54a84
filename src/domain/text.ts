import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js"
import { refusal } from "./refusal.ts"

/** Decodes a file that a person saved, and gives it Unix line endings. Throws a refusal if it is not text. */
export const decodeText = (bytes: Uint8Array, name: string): string => {
  try {
    const text = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes)
    if (!text.includes("\0")) return text.replaceAll("\r\n", "\n")
  } catch {}
  throw refusal("file_unreadable", `${name} is not text. Save it as UTF-8, or as UTF-16 with a byte-order mark.`)
}
