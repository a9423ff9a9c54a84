import { mkdirSync } from "node:fs"
import { messageOf } from "../../../domain/refusal.ts"
import { isDamage, removeIndex } from "../../../projections/search/index-file.ts"
import { lock } from "../../os/file-lock.ts"
import { invocationOfThisProcess, serveParent } from "./child-service.ts"
import { Indexer, type IndexerApi } from "./indexer.ts"
import type { SearchFiles } from "./settings.ts"

// The indexer's entry point. It may be killed at any moment, and it exits on any failure: the next one goes on from the file.

const IDLE_EXIT_MS = 120_000

/** The indexer of a host that has crashed ends its step first. */
const LOCK_WAIT_MS = 60_000

const files = invocationOfThisProcess<SearchFiles>()
process.title = "drover-indexer"

let held: { readonly lock: object; readonly indexer: Indexer } | undefined

const indexer = (): Indexer => {
  if (held?.indexer.isAsOpened === false) process.exit(1)
  if (held === undefined) mkdirSync(files.folder, { recursive: true, mode: 0o700 })
  held ??= { lock: lock(files.lock, LOCK_WAIT_MS), indexer: new Indexer(files) }
  return held.indexer
}

/** Damage is mended by starting again from nothing, without an answer, so that the host repeats its call. */
const explain = (cause: unknown): string => {
  if (!isDamage(cause)) return messageOf(cause)
  removeIndex(files.index)
  return process.exit(1)
}

process.on("uncaughtException", (cause) => {
  explain(cause)
  process.exit(1)
})

const api: IndexerApi = {
  search: async (request, signal) => indexer().search(request, signal),
  settle: async (model) => indexer().settle(model),
  purge: async () => indexer().purge(),
  rebuild: async () => indexer().rebuild(),
  verify: async () => indexer().verify(),
}

serveParent(api, { idleMs: IDLE_EXIT_MS, explain })
