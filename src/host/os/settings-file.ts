import { readFileSync, statSync } from "node:fs"
import * as Effect from "effect/Effect"
import { formatBytes, limits } from "../../domain/limits.ts"
import { asRefusal, messageOf, Refusal, refusal } from "../../domain/refusal.ts"
import { decodeText } from "../../domain/text.ts"

/** Reads a small file that a person wrote. Throws a refusal that names it. */
export const readSettingsFile = (file: string): string => {
  try {
    const stats = statSync(file)
    if (stats.isFile() && stats.size <= limits.settingsFileBytes) return decodeText(readFileSync(file), file)
  } catch (cause) {
    throw cause instanceof Refusal ? cause : refusal("file_unreadable", `Cannot read ${file}: ${messageOf(cause)}`)
  }
  throw refusal(
    "file_unreadable",
    `${file} must be a regular file of at most ${formatBytes(limits.settingsFileBytes)}.`,
  )
}

type Parsers = typeof import("./hand-written.ts")

export const parseSettingsFile = <A>(
  file: string,
  parse: (parsers: Parsers, text: string) => A,
): Effect.Effect<A, Refusal> =>
  Effect.tryPromise({
    try: async () => parse(await import("./hand-written.ts"), readSettingsFile(file)),
    catch: asRefusal,
  })
