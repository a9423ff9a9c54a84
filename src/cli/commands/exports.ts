import { resolve } from "node:path"
import * as Effect from "effect/Effect"
import { formatBytes } from "../../domain/limits.ts"
import type { ExportView } from "../../domain/operations/portability.ts"
import { exitCodes } from "../../domain/refusal.ts"
import { exportFormats, exportScopes } from "../../domain/vocabulary.ts"
import { query, stream, withTimeLeft } from "../client/client.ts"
import { control } from "../output/control.ts"
import { Output, styled, type Text, whileRead } from "../output/output.ts"
import { ago, morePages, nextStep, stateCell } from "../output/phrases.ts"
import { respond } from "../output/records.ts"
import { table } from "../output/table.ts"
import { type Command, type Commands, command } from "../parsing/command.ts"
import { flag, operand, required } from "../parsing/flags.ts"
import { keyFlag, pageFlags, pageOf } from "./settings.ts"
import { printWatch, watchFlags } from "./watch.ts"

const sessionId = operand.one("ID")
const oneExport = { sessionId, exportOperationId: operand.one("EXPORT") }
const includeQueueBodies = flag.switch("include-queue-bodies", "Add the text of the queued follow-ups")
const contentFlags = {
  scope: flag.choice("scope", "SCOPE", exportScopes, "The session, or its Workers too"),
  includeQueueBodies,
}

const toStdout = command({
  summary: "Print a session as Markdown or JSONL, or manage exports to files",
  examples: ["sessions export dr_4f > conversation.md", "sessions export create dr_4f handoff.zip --format bundle"],
  operands: { sessionId },
  flags: {
    format: flag.choice(
      "format",
      "FORMAT",
      ["markdown", "jsonl"],
      "Markdown by default",
      () => "\nA bundle goes to a file: drover sessions export create ID FILE --format bundle",
    ),
    ...contentFlags,
  },
  run: ({ sessionId, format, scope, includeQueueBodies }) =>
    Effect.flatMap(Output, ({ isJson, out }) => {
      const input = { sessionId, scope, includeQueueBodies, format: format ?? (isJson ? "jsonl" : "markdown") } as const
      const render = (line: string): string => (input.format === "jsonl" ? `${line}\n` : JSON.parse(line).markdown)
      return stream("export", input, (lines) => out.write(lines.map(render).join("")), "unrepeatable").pipe(whileRead)
    }),
})

const create = command({
  summary: "Write an export to a file, durably",
  operands: { sessionId, destination: operand.one("FILE") },
  flags: {
    format: required(flag.choice("format", "FORMAT", exportFormats, "What to write")),
    ...contentFlags,
    overwrite: flag.switch("overwrite", "Replace the file if it exists"),
    ...keyFlag,
  },
  run: ({ sessionId, destination, format, scope, includeQueueBodies, overwrite }) =>
    control(
      "export-create",
      { sessionId, destination: resolve(destination), format, scope, includeQueueBodies, overwrite },
      (outcome) => [
        `Started export ${outcome.exportOperationId}.`,
        nextStep("Wait for it", `sessions export wait ${outcome.sessionId} ${outcome.exportOperationId}`),
      ],
    ),
})

const describeExport = ({ status, destination, bytes, error, manifest }: ExportView): Text => [
  stateCell(status),
  `  ${destination}`,
  bytes === undefined ? "" : styled("dim", `  ${formatBytes(bytes)}`),
  error && ["\n", styled("red", `${error.code}: `), error.message],
  manifest && `\n${JSON.stringify(manifest, null, 2)}`,
]

const list = command({
  summary: "List a session's exports",
  operands: { sessionId },
  flags: { includeQueueBodies, ...pageFlags },
  run: ({ sessionId, includeQueueBodies, ...page }) =>
    Effect.flatMap(query("export-list", { sessionId, includeQueueBodies, ...pageOf(page) }), (reply) => {
      const rows = reply.outcome.exports.map((row) => [
        row.exportOperationId,
        stateCell(row.status),
        row.format,
        ago(row.createdAt),
        row.destination,
      ])
      return respond("export-list", reply, () =>
        rows.length === 0
          ? "No exports."
          : Effect.map(table(["EXPORT", "STATUS", "FORMAT", "STARTED", "FILE"], rows), (text) => [
              text,
              morePages(reply.outcome.nextCursor),
            ]),
      )
    }),
})

const showing = (name: "export-status" | "export-read", summary: string): Command =>
  command({
    summary,
    operands: oneExport,
    flags: { includeQueueBodies },
    run: ({ sessionId, exportOperationId, includeQueueBodies }) =>
      Effect.flatMap(query(name, { sessionId, exportOperationId, includeQueueBodies }), (reply) =>
        respond(name, reply, () => describeExport(reply.outcome)),
      ),
  })

const wait = command({
  summary: "Wait until an export has ended",
  details: "It exits 0 if the file was written, 7 on a timeout and 1 otherwise.",
  operands: oneExport,
  flags: { timeoutMs: flag.count("timeout-ms", "Exit 7 after this many milliseconds"), includeQueueBodies },
  run: ({ sessionId, exportOperationId, timeoutMs, includeQueueBodies }) =>
    Effect.gen(function* () {
      const reply = yield* query(
        "export-wait",
        withTimeLeft({ sessionId, exportOperationId, includeQueueBodies }, timeoutMs),
      )
      yield* respond("export-wait", reply, () => describeExport(reply.outcome))
      return reply.outcome.timedOut ? exitCodes.timeout : Number(reply.outcome.status !== "completed")
    }),
})

const cancel = command({
  summary: "Stop an export that is still running",
  operands: oneExport,
  flags: keyFlag,
  run: ({ sessionId, exportOperationId }) =>
    control("export-cancel", { sessionId, exportOperationId }, (outcome) => `Cancelled ${outcome.exportOperationId}.`),
})

const watch = command({
  summary: "Print a session's export events",
  operands: { sessionId },
  flags: {
    ...watchFlags,
    includeQueueBodies: { ...includeQueueBodies, description: "Ignored: these events hold no queued text" },
  },
  run: ({ sessionId, ...flags }) =>
    printWatch(
      {
        sessionIds: [sessionId],
        types: ["requested", "completed", "failed", "cancelled"].map((verb) => `export.${verb}`),
      },
      flags,
    ),
})

export const exportCommands: Commands = {
  "sessions export": toStdout,
  "sessions export create": create,
  "sessions export list": list,
  "sessions export status": showing("export-status", "Show how an export stands"),
  "sessions export read": showing("export-read", "Show an export with its manifest"),
  "sessions export wait": wait,
  "sessions export cancel": cancel,
  "sessions export watch": watch,
}
