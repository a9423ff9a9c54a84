import type { CodingAgent } from "../../../../../domain/runner-names.ts"
import type { HistoryReader } from "../source.ts"

/** A reader's code is loaded by the import that needs it. */
const lazily = (load: () => Promise<{ readonly read: HistoryReader }>): HistoryReader =>
  async function* (request) {
    yield* (await load()).read(request)
  }

export const historyReaders: Readonly<Record<CodingAgent, HistoryReader>> = {
  claude: lazily(() => import("./claude.ts")),
  codex: lazily(() => import("./codex.ts")),
  opencode: lazily(() => import("./opencode.ts")),
  pi: lazily(() => import("./pi.ts")),
}
