import * as Effect from "effect/Effect"
import type { Response } from "../../domain/operations/control.ts"
import { query } from "../client/client.ts"
import { control } from "../output/control.ts"
import { pendingRequest } from "../output/phrases.ts"
import { respond } from "../output/records.ts"
import { type Commands, command } from "../parsing/command.ts"
import { flag, operand, required } from "../parsing/flags.ts"
import { usageError } from "../parsing/parse.ts"
import { parseJson } from "./inputs.ts"
import { describeAccepted } from "./receipts.ts"
import { keyFlag } from "./settings.ts"

const list = command({
  summary: "List the pending requests",
  operands: { id: operand.one("ID") },
  run: ({ id }) =>
    Effect.flatMap(query("requests-list", { sessionId: id }), (reply) => {
      const { sessionId, requests } = reply.outcome
      return respond("requests-list", reply, () =>
        requests.length === 0
          ? "No requests are pending."
          : requests.map((request, index) => [
              index > 0 ? "\n\n" : "",
              pendingRequest(sessionId, { ...request, id: request.requestId }),
            ]),
      )
    }),
})

const respondTo = command({
  summary: "Resolve a request",
  details:
    'JSON is {"kind":"confirm","accepted":true} for a permission, {"kind":"answers","answers":[["…"]]} for questions, or {"kind":"reject"}.',
  operands: { sessionId: operand.one("ID"), runId: operand.one("RUN"), requestId: operand.one("REQUEST") },
  flags: {
    responseJson: required(flag.text("response-json", "JSON", "The response")),
    approve: flag.switch("approve", "Confirm that you mean to grant a permission"),
    ...keyFlag,
  },
  run: ({ sessionId, runId, requestId, responseJson, approve }) =>
    Effect.gen(function* () {
      // The host checks the shape.
      const response = (yield* parseJson(responseJson, "--response-json")) as Response | null
      if (response === null || response.kind === "text")
        return yield* usageError('--response-json needs the kind "confirm", "answers" or "reject".')
      if (response.kind === "confirm" && response.accepted && !approve)
        return yield* usageError("Granting a permission also needs --approve.")
      return yield* control("requests-respond", { sessionId, runId, requestId, response }, describeAccepted)
    }),
})

export const requestCommands: Commands = { "sessions requests list": list, "sessions requests respond": respondTo }
