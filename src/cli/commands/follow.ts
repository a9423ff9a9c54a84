import * as Effect from "effect/Effect"
import type { RequestId } from "../../domain/ids.ts"
import type { RequestView, WaitSnapshot } from "../../domain/operations/views.ts"
import { exitCodeOfWaitState } from "../../domain/vocabulary.ts"
import { mutate, newKey, query } from "../client/client.ts"
import { watchLog } from "../client/watching.ts"
import { note, Output, styled, type Text, whileRead } from "../output/output.ts"
import { nextStep, pausedQueue, pendingRequest } from "../output/phrases.ts"
import type { Action } from "../parsing/command.ts"
import { printSnapshotJson, writeReply } from "./final-reply.ts"
import { humanPrinter, jsonPrinter, type Printer, silentPrinter } from "./live-printer.ts"
import { promptFor } from "./prompting.ts"

/** The run's end is not known, so this cannot be 0. It is what a shell reports for SIGPIPE. */
const EXIT_READER_GONE = 141

export interface Following {
  readonly sessionId: string
  readonly runId: string
  readonly afterSequence: number
  /** Prints only the reply, once the run has ended. */
  readonly final: boolean
  /** An observer never answers, and stays until the run ends. */
  readonly role: "owner" | "observer"
}

/** Why a wait ended as it did, and what to type next. Each part begins with a line break. */
export const explainSnapshot = ({ session_id, error, pending_requests, queue, state }: WaitSnapshot): Text => [
  error && ["\n", styled("red", `${error.code}: `), error.message],
  state === "needs_input" ? pending_requests.map((request) => ["\n", pendingRequest(session_id, request)]) : undefined,
  state === "needs_input" && pending_requests.length === 0 && queue.state === "running"
    ? [
        nextStep("The input is held. See why", `sessions queue list ${session_id}`),
        nextStep("Give it an environment", `sessions queue resume ${session_id}`),
      ]
    : pausedQueue(session_id, queue),
]

/** What the watch beside a wait has seen. */
interface Progress {
  /** The resolution of each request that has closed, by its id. */
  readonly closedRequests: ReadonlyMap<unknown, unknown>
  readonly until: (isMet: (seen: { sequence: number }) => boolean) => Effect.Effect<void>
  readonly watching: Action<never>
}

const watchRun = (
  { sessionId, runId, afterSequence, role }: Following,
  printer: Printer,
  deltas: boolean,
): Effect.Effect<Progress, never, Output> =>
  Effect.gen(function* () {
    const { isJson } = yield* Output
    const seen = { sequence: afterSequence, closedRequests: new Map<unknown, unknown>() }
    const moved = yield* Effect.makeLatch()
    const watching = watchLog({ sessionIds: [sessionId], afterSequence, deltas }, (records) =>
      Effect.gen(function* () {
        // These come first, so that a replay does not ask for answers that were given long ago.
        for (const { record } of records)
          if (record.kind === "event" && record.type === "request.closed")
            seen.closedRequests.set(record.data.requestId, record.data.resolution)
        for (const { record } of records) {
          if ("runId" in record && record.runId === runId) yield* printer.print(record)
          if ("cursor" in record) seen.sequence = record.cursor.sequence
          if (record.kind !== "event" || record.runId !== runId) continue
          const isOpen = record.type === "request.opened" && !seen.closedRequests.has(record.data.requestId)
          if (isOpen && role === "observer" && !isJson) {
            const { requestId: id, ...request } = record.data as Omit<RequestView, "id"> & { requestId: RequestId }
            yield* Effect.zipRight(printer.endLine, note(pendingRequest(sessionId, { id, ...request })))
          }
        }
        yield* moved.open
      }),
    )
    return {
      closedRequests: seen.closedRequests,
      watching: Effect.zipRight(watching, Effect.dieMessage("The log was replaced while this run was being followed.")),
      until: (isMet) =>
        Effect.gen(function* () {
          while (!isMet(seen)) yield* Effect.zipRight(moved.await, moved.close)
        }),
    }
  })

/** Asks the person at the terminal, unless someone else answers first. False if the terminal has closed. */
const answerAtTerminal = (sessionId: string, request: RequestView, progress: Progress): Action<boolean> =>
  Effect.gen(function* () {
    const elsewhere = Effect.as(
      progress.until(() => progress.closedRequests.has(request.id)),
      "closed" as const,
    )
    const choice = yield* Effect.raceFirst(promptFor(request), elsewhere)
    // After Ctrl-D or a cancel, such as Ctrl-C, the prompt's line is only ended. The run's state follows.
    if (choice === undefined || progress.closedRequests.get(request.id) === "cancelled") yield* note("")
    else if (choice === "closed") yield* note(styled("dim", "\nThe request was closed elsewhere."))
    else {
      yield* mutate("requests-respond", { sessionId, requestId: request.id, ...choice }, newKey()).pipe(
        Effect.catchIf(
          (error) => error.is("request_closed"),
          () => Effect.void,
        ),
      )
    }
    return choice !== undefined
  })

const awaitEnd = (following: Following, printer: Printer, progress: Progress): Action<WaitSnapshot> =>
  Effect.gen(function* () {
    const { sessionId, runId, role } = following
    const { err, isJson } = yield* Output
    while (true) {
      const { outcome } = yield* query("wait-boundary", { ids: [runId], exactRun: true, untilEnd: role === "observer" })
      const snapshot = outcome.snapshots[0] as WaitSnapshot
      yield* progress.until(({ sequence }) => sequence >= snapshot.sequence)
      yield* printer.endLine
      const request = snapshot.state === "needs_input" ? snapshot.pending_requests[0] : undefined
      const canPrompt = request !== undefined && !isJson && err.isTerminal() && process.stdin.isTTY
      if (!canPrompt || !(yield* answerAtTerminal(sessionId, request, progress))) return snapshot
    }
  })

/** Prints a run as it goes, and exits as `wait` would. */
export const followRun = (following: Following): Action<number> =>
  Effect.gen(function* () {
    const output = yield* Output
    const { final, role } = following
    const printer = final
      ? silentPrinter
      : output.isJson
        ? jsonPrinter(output)
        : humanPrinter(output, role === "observer")
    const progress = yield* watchRun(following, printer, !final && !output.isJson)
    const snapshot = yield* whileRead(Effect.raceFirst(awaitEnd(following, printer, progress), progress.watching))
    if (snapshot === undefined) return EXIT_READER_GONE

    // A follow-up that was promoted has no events of its own, so the reply of the run that took it stands in.
    const wantsReply = final || snapshot.run_id !== following.runId
    if (wantsReply && output.isJson) yield* printSnapshotJson(snapshot)
    else if (wantsReply && snapshot.final !== null && snapshot.state !== "needs_input")
      yield* Effect.zipRight(writeReply(snapshot), output.out.write("\n"))
    const exitCode = exitCodeOfWaitState[snapshot.state]
    if (exitCode !== 0 && (!output.isJson || snapshot.state === "needs_input"))
      yield* note(styled("dim", `Run ${snapshot.run_id}: ${snapshot.state}`), explainSnapshot(snapshot))
    return exitCode
  })
