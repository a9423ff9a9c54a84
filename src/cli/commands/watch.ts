import * as Effect from "effect/Effect"
import type { InputOf } from "../../domain/operations/index.ts"
import type { WatchRecord } from "../../domain/operations/views.ts"
import { exitCodes } from "../../domain/refusal.ts"
import { watchLog } from "../client/watching.ts"
import { Output, styled, type Text, whileRead } from "../output/output.ts"
import { recordEnvelope } from "../output/records.ts"
import { atMostOne } from "../parsing/alternatives.ts"
import type { Action, ValuesOf } from "../parsing/command.ts"
import { type Command, command } from "../parsing/command.ts"
import { flag, operand } from "../parsing/flags.ts"
import { usageError } from "../parsing/parse.ts"

const GIST_CHARACTERS = 100

const gistOf = (data: Readonly<Record<string, unknown>>): string => {
  const gist =
    [data.text, data.title, data.message, data.reason, data.resolution, data.kind].find(
      (value) => typeof value === "string",
    ) ?? ""
  const line = gist
    .slice(0, 2 * GIST_CHARACTERS)
    .replace(/\s+/g, " ")
    .trim()
  return line.length > GIST_CHARACTERS ? `${line.slice(0, GIST_CHARACTERS).toWellFormed()}…` : line
}

const describeRecord = (record: WatchRecord): Text => {
  switch (record.kind) {
    case "event": {
      const time = new Date(record.timestamp).toTimeString().slice(0, 8)
      const position = styled("dim", `${String(record.cursor.sequence).padStart(6)} ${time} ${record.sessionId ?? "-"}`)
      return [position, " ", styled("cyan", record.type), ` ${gistOf(record.data)}`.trimEnd(), "\n"]
    }
    case "delta":
      return styled("dim", `       ${record.sessionId} … ${gistOf(record)}\n`)
    case "resync-required": {
      const { hostInstanceId, sequence } = record.cursor
      return `The cursor is stale (${record.reason}). Read again what you need, then go on with: --after-host ${hostInstanceId} --after-sequence ${sequence}\n`
    }
    default:
      return undefined
  }
}

export const watchFlags = {
  afterHost: flag.text("after-host", "ID", "Resume from a cursor: its hostInstanceId"),
  afterSequence: flag.count("after-sequence", "Resume from a cursor: its sequence"),
  pastErasures: flag.switch("past-erasures", "Resume even if sessions were erased after the cursor"),
  fromStart: flag.switch("from-start", "Replay the whole log first"),
  noFollow: flag.switch("no-follow", "Stop at the end of the log"),
}

export const printWatch = (
  filter: InputOf<"watch">,
  { afterHost, afterSequence, fromStart, noFollow, pastErasures }: ValuesOf<typeof watchFlags>,
): Action<number> =>
  Effect.gen(function* () {
    const { isJson, out, err } = yield* Output
    if ((afterHost === undefined) !== (afterSequence === undefined))
      return yield* usageError("--after-host and --after-sequence go together.")
    yield* atMostOne({ "--from-start": fromStart, "--after-sequence": afterSequence })
    const after = afterHost === undefined ? undefined : { hostInstanceId: afterHost, sequence: afterSequence ?? 0 }
    let isStale = false
    const input = { ...filter, after, afterSequence: fromStart ? 0 : undefined, follow: !noFollow, pastErasures }
    yield* watchLog(input, (records) => {
      isStale = records.at(-1)?.record.kind === "resync-required"
      if (isJson) return out.write(records.map(({ json }) => recordEnvelope(json)).join(""))
      return (isStale ? err : out).write(records.map(({ record }) => describeRecord(record)))
    }).pipe(whileRead)
    return isStale ? exitCodes.resync_required : 0
  })

export const watch: Command = command({
  summary: "Print events as they happen, or replay them from a cursor",
  examples: ["watch dr_4f --from-start --no-follow", "watch --type run.completed --type run.failed --jsonl"],
  operands: { ids: operand.any("ID") },
  flags: {
    ...watchFlags,
    types: flag.list("type", "TYPE", "Only events of this type"),
    deltas: flag.switch("deltas", "Add text as it streams, before it is stored"),
  },
  run: ({ ids, types, deltas, ...flags }) =>
    printWatch(
      { sessionIds: ids.length > 0 ? ids : undefined, types: types.length > 0 ? types : undefined, deltas },
      flags,
    ),
})
