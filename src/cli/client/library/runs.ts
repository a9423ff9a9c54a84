import { resolve } from "node:path"
import type { InputOf, OutcomeOf, WaitSnapshot } from "../../../domain/shapes.ts"
import { actsAsOwner } from "../credentials.ts"
import type { ClientOptions } from "../service.ts"
import type { Drover, Run, TaskInput } from "./drover.ts"
import { DroverError } from "./error.ts"
import type { Operations } from "./methods.ts"
import type { Receipt } from "./options.ts"

type Accepted = Receipt & OutcomeOf<"launch" | "message">

type WithMessage<Input> = Omit<Input, Exclude<keyof TaskInput, "key" | "signal">> &
  Pick<InputOf<"message">, "message" | "environment">

const withMessage = <Input extends TaskInput>(input: Input, options: ClientOptions): WithMessage<Input> => {
  const { task, attachments, env: overrides, connection, allowHostDocker, ...rest } = input
  if (typeof task !== "string")
    throw new DroverError({ kind: "usage", code: "invalid_usage", message: "The task is missing. Give it as text." })
  const message = { text: task, attachments: attachments?.map((path) => resolve(path)) }
  // Where none is given, the method adds the owner's. One that a profile gives is for the host to refuse.
  if (!overrides && connection === undefined && !allowHostDocker) return { ...rest, message }
  const inherited = actsAsOwner(options) ? (options.variables as Record<string, string>) : {}
  return { ...rest, message, environment: { inherited, overrides, connection, allowHostDocker } }
}

const tooLate: ReadonlyArray<DroverError["code"]> = ["follow_up_not_found", "run_changed", "turn_idle"]

const runOf = (
  operations: Operations,
  { sessionId, runId, inputId, afterSequence, key, replayed, effect }: Accepted,
): Run => ({
  sessionId,
  runId,
  inputId,
  afterSequence,
  key,
  replayed,
  wait: async (options) => {
    const { snapshots } = await operations.waitBoundary({ ...options, ids: [runId], exactRun: true })
    return snapshots[0] as WaitSnapshot
  },
  cancel: async ({ signal } = {}) => {
    const withdraw = (): Promise<unknown> => operations.queueWithdraw({ sessionId, followUpIds: [inputId], signal })
    const interrupt = (): Promise<unknown> => operations.interrupt({ sessionId, expectedRunId: runId, signal })
    // A run only moves from the queue to the agent, so in this order it cannot slip between the two.
    for (const attempt of effect === "queued-follow-up" ? [withdraw, interrupt] : [interrupt]) {
      try {
        return void (await attempt())
      } catch (error) {
        if (!(error instanceof DroverError && tooLate.includes(error.code))) throw error
      }
    }
  },
})

export const runsOn = (operations: Operations, options: ClientOptions): Pick<Drover, "run" | "resume"> => ({
  run: async ({ directory = ".", ...input }) =>
    runOf(operations, await operations.launch({ ...withMessage(input, options), directory: resolve(directory) })),
  resume: async (input) => runOf(operations, await operations.message(withMessage(input, options))),
})
