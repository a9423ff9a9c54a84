import { join } from "node:path"
import { isRecord } from "effect/Predicate"
import { asObject, asText, type JsonObject } from "../../../../keeper/runners/json-values.ts"
import { programs } from "../../../../keeper/runners/native/programs.ts"
import type { HistoryReader } from "../source.ts"
import { itemEntries, legacyEventEntries, legacyModelEntries, type ToolsByCall } from "./codex-items.ts"
import { misshapen, type RowEntries, said, unknown } from "./entries.ts"
import { inUserHome } from "./places.ts"
import { type Heading, type RowFormat, rowReader, rowsMatching } from "./row-files.ts"

const BOOKKEEPING: ReadonlySet<unknown> = new Set([
  "dynamic_tools_updated",
  "id_allocation",
  "inter_agent_communication",
  "inter_agent_communication_metadata",
  "security_risk_score",
  "token_usage_record",
  "turn_context",
  "world_state",
])

const SUMMARY_PREFACE = /^Another language model started to solve this problem.*\n/

const translator = (): ((row: JsonObject) => RowEntries) => {
  const calls: ToolsByCall = new Map()
  let isPaginated: boolean | undefined
  return ({ type, payload }) => {
    if (BOOKKEEPING.has(type)) return []
    if (!isRecord(payload)) return misshapen
    switch (type) {
      case "session_meta":
        isPaginated ??= payload.history_mode === "paginated"
        return []
      case "event_msg":
        if (payload.type === "item_completed") return itemEntries(asObject(payload.item))
        return isPaginated ? [] : legacyEventEntries(payload)
      case "response_item":
        return isPaginated ? [] : legacyModelEntries(calls, payload)
      case "compacted":
        // A summary that the provider made is encrypted.
        return said(
          "summary",
          asText(payload.message).replace(SUMMARY_PREFACE, "") || "Codex compacted the conversation.",
        )
      default:
        return unknown("row", type)
    }
  }
}

const headingOf = ({ type, payload }: JsonObject): Heading | undefined => {
  const { id, cwd, source } = asObject(payload)
  const isSubAgent = "subagent" in asObject(source) || "internal" in asObject(source)
  return type === "session_meta" ? { contextId: asText(id), directory: asText(cwd), isSubAgent } : undefined
}

const namesIn = async (codexHome: string): Promise<ReadonlyMap<unknown, string>> => {
  const names = new Map<unknown, string>()
  for await (const { id, thread_name } of rowsMatching(join(codexHome, "session_index.jsonl"), /"thread_name"/))
    names.set(id, asText(thread_name))
  return names
}

/** Threads' names are in one file beside the folders of sessions, which is read once for an import. */
const titleFinder = (): RowFormat["titleOf"] => {
  const indexes = new Map<string, ReadonlyMap<unknown, string>>()
  return async (file, contextId) => {
    const codexHome = /^(.*)\/(?:archived_)?sessions\//.exec(file)?.[1]
    if (codexHome === undefined) return undefined
    if (!indexes.has(codexHome)) indexes.set(codexHome, await namesIn(codexHome))
    return indexes.get(codexHome)?.get(contextId)
  }
}

export const read: HistoryReader = (request) =>
  rowReader({
    program: programs.codex,
    folders: (variables) =>
      ["sessions", "archived_sessions"].map((name) =>
        join(variables.CODEX_HOME || inUserHome(variables, ".codex"), name),
      ),
    // After a revert, a thread goes on in a new file, whose name has a second id. A compressed file is found to be reported.
    fileName: /^rollout-.*?([\da-f-]{36})?(?:_[\da-f-]{36})?\.jsonl(?:\.zst)?$/,
    headingOf,
    titleOf: titleFinder(),
    translator,
  })(request)
