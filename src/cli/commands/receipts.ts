import type { OutcomeOf } from "../../domain/operations/index.ts"
import type { Text } from "../output/output.ts"
import { nextStep } from "../output/phrases.ts"
import { printFlat } from "../output/records.ts"
import type { Action } from "../parsing/command.ts"

export type Accepted = Pick<
  OutcomeOf<"message">,
  "sessionId" | "runId" | "inputId" | "afterSequence" | "queueState"
> & {
  readonly effect: string
}

export interface RunReceipt {
  readonly outcome: Accepted
  readonly idempotencyKey: string
  readonly replayed: boolean
}

export const describeAccepted = ({ effect, sessionId, runId, inputId, queueState }: Accepted): Text => {
  switch (effect) {
    case "launched-root":
      return [`Started session ${sessionId}.`, nextStep("Follow it", `attach ${sessionId}`)]
    case "queued-follow-up":
      return [
        `Queued ${inputId} as run ${runId}.`,
        queueState === "paused" ? nextStep("The queue is paused", `sessions queue resume ${sessionId}`) : "",
      ]
    case "steered-run":
    case "promoted-follow-up":
      return `Steered run ${runId}.`
    case "interruption-requested":
      return `Cancelled run ${runId}.`
    case "interaction-resolved":
      return "Answered."
    default:
      return [`Started run ${runId}.`, nextStep("Follow it", `attach ${sessionId}`)]
  }
}

export const describeReceipt = ({ outcome, replayed }: Omit<RunReceipt, "idempotencyKey">): Text => [
  replayed ? "Done earlier under this key. " : "",
  describeAccepted(outcome),
]

export const printReceipt = ({ outcome, idempotencyKey, replayed }: RunReceipt): Action<void> =>
  printFlat(
    {
      session_id: outcome.sessionId,
      run_id: outcome.runId,
      input_id: outcome.inputId,
      after_sequence: outcome.afterSequence,
      idempotency_key: idempotencyKey,
      replayed,
    },
    () => describeReceipt({ outcome, replayed }),
  )
