import type { DataOf, Event } from "./events/index.ts"
import type { RunId } from "./ids.ts"
import { type Authorship, type Input, inputOf, jointly } from "./input.ts"
import type { Queue } from "./queue.ts"
import type { ReturnedSteer, RunError, StopReason } from "./values.ts"
import type { AuthorizationMode } from "./vocabulary.ts"

export interface ReceiptKey {
  readonly caller: string
  readonly key: string
}

/** An input on its way into the active run. */
export interface Steer extends Input {
  /** The receipt of the command that sent it, which stays pending until the agent has taken it. */
  readonly receipt: ReceiptKey
  readonly taken: boolean
  /** What a promoted follow-up gets back if it returns to the queue. */
  readonly promoted?: { readonly runId: RunId; readonly returnedSteer?: ReturnedSteer | undefined } | undefined
}

export interface PendingRequest extends DataOf<"request.opened"> {
  readonly sequence: number
}

export interface Run {
  readonly runId: RunId
  /** Its authors and cap cover all who have a hand in the run: by this input, by a report or by a steer. */
  readonly input: Input
  readonly noteCount: number
  readonly delivered: boolean
  /** A mode given for this run alone. */
  readonly authorization?: AuthorizationMode | undefined
  readonly stopping?: StopReason | undefined
  readonly replacement?: (Input & { readonly runId: RunId }) | undefined
  readonly unreadSteers: ReadonlyArray<Steer>
  readonly requests: ReadonlyArray<PendingRequest>
}

const joined = ({ input }: Run, other: Authorship): Input => ({ ...input, ...jointly(input, other) })

const changesOf = (run: Run, event: Event, queue: Queue): Partial<Run> | undefined => {
  const steers = run.unreadSteers
  switch (event.type) {
    case "input.steered": {
      const receipt = { caller: event.caller, key: event.data.idempotencyKey }
      return { input: joined(run, event.data), unreadSteers: [...steers, { ...inputOf(event), receipt, taken: false }] }
    }
    case "input.promoted": {
      const entry = queue.entries.find(({ inputId }) => inputId === event.data.inputId)
      if (entry === undefined) return undefined
      const steer: Steer = {
        ...inputOf({ data: entry, textAt: entry.textAt }),
        receipt: { caller: event.caller, key: event.data.idempotencyKey },
        taken: false,
        promoted: { runId: entry.runId, returnedSteer: entry.returnedSteer },
      }
      return { input: joined(run, steer), unreadSteers: [...steers, steer] }
    }
    case "input.taken":
      return { unreadSteers: steers.map((s) => (s.inputId === event.data.inputId ? { ...s, taken: true } : s)) }
    case "input.delivered":
    case "input.returned":
    case "input.unconfirmed":
      return {
        delivered: run.delivered || (event.type === "input.delivered" && event.data.inputId === run.input.inputId),
        unreadSteers: steers.filter(({ inputId }) => inputId !== event.data.inputId),
      }
    case "input.replacing":
      return { replacement: { ...inputOf(event), runId: event.runId } }
    case "run.capped":
      return { input: joined(run, event.data) }
    case "run.stopping":
      return { stopping: event.data.reason }
    case "request.opened":
      return { requests: [...run.requests, { ...event.data, sequence: event.sequence }] }
    case "request.closed":
      return { requests: run.requests.filter(({ requestId }) => requestId !== event.data.requestId) }
    case "session.authorization_changed":
      return event.data.mode === null ? undefined : { authorization: undefined }
    default:
      return undefined
  }
}

export const isRunEnd = (type: string): boolean =>
  type === "run.completed" || type === "run.failed" || type === "run.cancelled"

/** Folds the active run. `queue` is the queue before the event, where a promoted input still is. */
export const evolveRun = (run: Run | undefined, event: Event, queue: Queue): Run | undefined => {
  if (event.type === "run.started") {
    return {
      runId: event.runId,
      input: inputOf(event),
      noteCount: event.data.noteCount ?? 0,
      delivered: false,
      authorization: event.data.authorization,
      unreadSteers: [],
      requests: [],
    }
  }
  if (run === undefined || isRunEnd(event.type)) return undefined
  const changes = changesOf(run, event, queue)
  return changes === undefined ? run : { ...run, ...changes }
}

export type Ending =
  | { readonly outcome: "completed" }
  | { readonly outcome: "cancelled"; readonly reason: StopReason }
  | { readonly outcome: "failed"; readonly error: RunError }
