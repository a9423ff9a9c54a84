import { readFile } from "node:fs/promises"
import { join } from "node:path"
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Queue from "effect/Queue"
import type { RunId, SessionId } from "../../domain/ids.ts"
import { messageOf } from "../../domain/refusal.ts"
import { attachmentFile } from "../os/attachments.ts"
import { Home } from "../os/home.ts"
import type { Assignment, Handoff } from "./protocol.ts"
import type { Sink } from "./recorder/recorder.ts"
import { failedEnding, type RunFailure, runFailure } from "./run-failure.ts"
import type { Prompt } from "./runners/runner.ts"
import type { Place } from "./runtimes/runtime.ts"
import type { Tenancy } from "./tenancy.ts"
import type { Lease } from "./tenant.ts"

/** How long an agent has to end its turn when asked. Ending its processes takes at most four seconds more. */
const POLITE_CANCEL_MS = 3000

/** What the host tells a run after it has assigned it. */
export interface Mailbox {
  readonly prompt: Deferred.Deferred<Handoff>
  readonly steers: Queue.Queue<Handoff>
  readonly stop: Deferred.Deferred<void>
}

/** Attachments become copies under their own names, so the agent cannot alter the store. */
const promptOf = Effect.fnUntraced(function* (
  handoff: Handoff,
  place: Place,
): Effect.fn.Return<Prompt, RunFailure, Home> {
  const home = yield* Home
  const attachments = yield* Effect.forEach(handoff.attachments, (attachment) => {
    const { name, mediaType, sha256 } = attachment
    const content = Effect.tryPromise({
      try: () => readFile(attachmentFile(home, attachment)),
      catch: (cause) => runFailure("internal_error", `The attachment ${name} cannot be read: ${messageOf(cause)}`),
    })
    return Effect.flatMap(content, (bytes) =>
      place.provide(join("attachments", sha256.slice(0, 16), name), bytes),
    ).pipe(Effect.map((path) => ({ name, mediaType, path, content })))
  })
  return { ...handoff, attachments }
})

const awaitPrompt = Effect.fnUntraced(function* (
  mailbox: Mailbox,
  place: Place,
): Effect.fn.Return<Prompt, RunFailure, Home> {
  const handoff = yield* mailbox.prompt
  yield* place.beforeRun ?? Effect.void
  return yield* promptOf(handoff, place)
})

/** Hands steers over one at a time, so that the agent gets them in the order that they were accepted. */
const relaySteers = ({ steers, stop }: Mailbox, { agent, place }: Lease): Effect.Effect<never, RunFailure, Home> =>
  Effect.forever(
    Effect.gen(function* () {
      const handoff = yield* steers.take
      if (agent.steer !== undefined && !(yield* Deferred.isDone(stop)))
        yield* agent.steer(yield* promptOf(handoff, place))
    }),
  )

/**
 * Takes one run through its agent. Whatever happens, the end is posted, and only after the processes are settled.
 * A run that the agent began by itself has no assignment.
 */
export const takeTurn = Effect.fnUntraced(function* (
  { runId, sessionId, assignment }: { runId: RunId; sessionId: SessionId; assignment: Assignment | undefined },
  mailbox: Mailbox,
  tenancy: Tenancy,
  sink: Sink,
): Effect.fn.Return<void, never, Home> {
  let working: Lease | undefined
  // The turn was cut from outside, so the agent may still be at work on it.
  let isBroken = false
  let endStrays: Effect.Effect<void> | undefined

  const work = yield* Effect.gen(function* () {
    const lease = yield* assignment ? tenancy.acquire(assignment) : tenancy.rejoin(runId)
    const prompt = assignment && (yield* awaitPrompt(mailbox, lease.place))
    if (yield* Deferred.isDone(mailbox.stop)) return "cancelled" as const
    if (lease.agent.isIrreplaceable) endStrays = yield* lease.place.mark
    working = lease
    sink.post({ type: "input.deliver", runId })
    const mishap = Effect.raceFirst(Effect.flip(lease.gone), relaySteers(mailbox, lease)).pipe(
      Effect.tapError(() => Effect.sync(() => (isBroken = true))),
    )
    // A turn that fails because the process died knows less than the tenancy does, which has its stderr.
    const turn = Effect.catchIf(
      prompt ? lease.agent.turn(prompt) : (lease.agent.ownTurns?.join ?? Effect.succeed("completed" as const)),
      ({ code }) => code === "agent_exited",
      () => Effect.flip(lease.gone),
    )
    const ending = yield* Effect.either(Effect.raceFirst(turn, mishap))
    // What a failed turn changed comes home too. A broken place sees to that as it closes.
    if (!isBroken) yield* lease.place.afterRun ?? Effect.void
    return yield* ending
  }).pipe(Effect.fork)

  yield* Effect.raceFirst(Fiber.await(work), mailbox.stop)
  const isStopped = yield* Deferred.isDone(mailbox.stop)
  if (isStopped && working?.agent.cancel !== undefined) {
    yield* Effect.timeoutOption(
      Effect.zipRight(Effect.ignore(working.agent.cancel), Fiber.await(work)),
      POLITE_CANCEL_MS,
    )
  }
  const exit = yield* Fiber.interrupt(work)

  const isSound = Exit.isSuccess(exit) || (Cause.isFailure(exit.cause) && !isBroken)
  if (isSound && !isStopped) yield* tenancy.release
  else if (isSound && endStrays !== undefined) yield* Effect.zipRight(endStrays, tenancy.release)
  else yield* tenancy.evictAgent
  if (isStopped) yield* tenancy.evictRemains

  if (Exit.isFailure(exit)) sink.post({ type: "run.end", runId, ending: failedEnding(sessionId, exit.cause) })
  else if (exit.value === "completed") sink.post({ type: "run.end", runId, ending: { outcome: "completed" } })
  else sink.post({ type: "run.end", runId, ending: { outcome: "cancelled", reason: "interrupted" } })
})
