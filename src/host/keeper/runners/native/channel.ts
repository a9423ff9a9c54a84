import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import type { Scope } from "effect/Scope"
import type { RunFailure } from "../../run-failure.ts"
import type { AgentProcess } from "../../runtimes/runtime.ts"
import { readJsonLines, writeJsonLine } from "../json-lines.ts"
import type { JsonObject } from "../json-values.ts"
import type { Agent, Answer, Launch } from "../runner.ts"
import { type ModelMessage, messageOf } from "./briefing.ts"
import { PendingCalls } from "./calls.ts"
import { makeRest } from "./rest.ts"
import { type Signal, type Signals, type TurnEnding, wholeText } from "./signals.ts"
import type { UnreadSteer, UnreadSteers } from "./steers.ts"

const CANCEL_LEAD_MS = 1000

/** Each program has its own spelling of JSON-RPC. */
export interface Dialect {
  readonly frame: (id: string, method: string, params: JsonObject | undefined) => JsonObject
  readonly translate: (message: JsonObject) => Signals
  readonly steers: UnreadSteers
  /** Takes back from the program the steers that it had not read when a turn ended. */
  readonly withdraw?: (
    request: Channel["request"],
    unread: ReadonlyArray<UnreadSteer>,
  ) => Effect.Effect<unknown, RunFailure>
}

/** Requests in both directions over a program's stdin and stdout, and the turn that is in progress. */
export interface Channel {
  readonly send: (message: JsonObject) => void
  /** The request is written at once, so that nothing can come between it and a check just before. */
  readonly request: (method: string, params?: JsonObject) => Effect.Effect<unknown, RunFailure>
  /** Acts on signals that come from the transport rather than from a message. */
  readonly act: (signals: Signals) => void
  /** Sends a prompt, and waits for the turn to end and for any steer that is being handed over. */
  readonly turn: (prompt: Effect.Effect<unknown, RunFailure>) => Effect.Effect<"completed" | "cancelled", RunFailure>
  /** Makes an agent's `steer` from what hands one over. A steer that the program refuses is left unreported. */
  readonly steering: (
    handOver: (message: ModelMessage, steer: UnreadSteer) => Effect.Effect<"taken" | "handled" | undefined, RunFailure>,
  ) => NonNullable<Agent["steer"]>
  /** Runs an effect once the turn has begun, unless it is over by then. */
  readonly duringTurn: (effect: () => Effect.Effect<unknown, RunFailure>) => Effect.Effect<void, RunFailure>
  /** Makes an agent's `cancel`. One that rests between two turns of a run has nothing to interrupt. */
  readonly cancelling: (interrupt: () => Effect.Effect<unknown, RunFailure>) => Effect.Effect<void, RunFailure>
  readonly ownTurns: NonNullable<Agent["ownTurns"]>
  readonly gone: Effect.Effect<RunFailure>
}

export const openChannel = Effect.fnUntraced(function* (
  process: AgentProcess,
  { emit, ask, patience, onOwnTurn }: Launch,
  { frame, translate, steers, withdraw }: Dialect,
): Effect.fn.Return<Channel, never, Scope> {
  const gone = yield* Deferred.make<RunFailure>()
  const asking = yield* FiberMap.make<unknown>()
  const fork = yield* FiberMap.runtime(asking)()
  const exclusively = (yield* Effect.makeSemaphore(1)).withPermits(1)
  const begun = yield* Effect.makeLatch(true)
  const calls = new PendingCalls()
  const rest = yield* makeRest(patience, steers, (note) => act(wholeText("system", note)))
  let ending: Deferred.Deferred<TurnEnding> | undefined
  /** What the agent has done in a turn that has no run yet. */
  let unclaimed: Array<Signal> | undefined

  const send = (message: JsonObject): void => writeJsonLine(process, message)
  const endTurn = (how: TurnEnding): void => {
    if (ending !== undefined) Deferred.unsafeDone(ending, Effect.succeed(how))
    ending = undefined
    begun.unsafeOpen()
    rest.stop()
  }

  const restOrEnd = (how: TurnEnding): void => {
    if (how === "completed" && ending !== undefined && rest.isDue()) rest.start(() => endTurn(how))
    else endTurn(how)
  }

  // A denial that overtook the cancel would send the agent back to its model.
  const letCancelLead = ({ resolution }: Answer): Effect.Effect<unknown> =>
    resolution === "cancelled" && ending ? Effect.timeoutOption(ending, CANCEL_LEAD_MS) : Effect.void

  const actOn = (signal: Signal): void => {
    switch (signal.type) {
      case "response":
        calls.settle(signal)
        break
      case "ask":
        fork(
          signal.id,
          Effect.map(Effect.tap(ask(signal.request), letCancelLead), (answer) => send(signal.reply(answer))),
        )
        break
      case "withdraw":
        // A new fiber under the same key interrupts the one that asks.
        fork(signal.id, Effect.void)
        break
      case "send":
        send(signal.message)
        break
      case "turn.begin":
        begun.unsafeOpen()
        break
      case "work.begin":
        rest.stop()
        if (ending !== undefined) break
        unclaimed = []
        onOwnTurn()
        break
      case "work.promised":
        rest.expect(signal.promises)
        break
      case "turn.end":
        restOrEnd(signal.ending)
        break
      default:
        emit(signal)
    }
  }
  const act = (signals: Signals): void => {
    for (const signal of signals) {
      if (unclaimed === undefined || signal.type === "response" || signal.type === "send") actOn(signal)
      else unclaimed.push(signal)
    }
  }

  /** Gives what was held back to the run that now has the agent. */
  const claim = (isWanted: (signal: Signal) => boolean): void => {
    const held = unclaimed ?? []
    unclaimed = undefined
    act(held.filter(isWanted))
  }
  const isNoBeginning = ({ type }: Signal): boolean => type !== "work.begin"
  yield* Effect.addFinalizer(() => Effect.sync(() => claim(isNoBeginning)))

  let exit: RunFailure | undefined
  yield* readJsonLines(process, (message) => act(translate(message))).pipe(
    Effect.andThen((reason) => {
      exit = reason
      claim(isNoBeginning)
      Deferred.unsafeDone(gone, Effect.succeed(reason))
      calls.failAll(reason)
      endTurn(reason)
    }),
    Effect.forkScoped,
  )

  const request: Channel["request"] = (method, params) => exit ?? calls.make((id) => send(frame(id, method, params)))

  const work: Channel["turn"] = Effect.fnUntraced(function* (prompt) {
    if (exit !== undefined) return yield* exit
    const ended = yield* Deferred.make<TurnEnding>()
    ending = ended
    rest.startRun()
    begun.unsafeClose()
    const refused = Effect.catchAll(prompt, (failure) => Effect.sync(() => endTurn(failure)))
    const how = yield* Effect.raceFirst(Effect.zipRight(refused, Effect.never), ended)
    const unread = yield* exclusively(Effect.sync(() => steers.dropAll()))
    if (withdraw !== undefined && unread.length > 0) yield* Effect.ignore(withdraw(request, unread))
    if (typeof how === "string") return how
    // A program keeps the credentials that it started with, so a new sign-in needs a new process.
    if (how.code === "authentication_required") yield* Deferred.succeed(gone, how)
    return yield* how
  })

  const duringTurn: Channel["duringTurn"] = (effect) =>
    begun.whenOpen(exclusively(Effect.suspend(() => (ending ? Effect.asVoid(effect()) : Effect.void))))

  const join = Effect.sync(() => {
    begun.unsafeOpen()
    if (unclaimed === undefined) endTurn("completed")
    claim(() => true)
  })

  return {
    send,
    duringTurn,
    cancelling: (interrupt) =>
      duringTurn(() => (rest.isResting() ? Effect.sync(() => endTurn("cancelled")) : interrupt())),
    ownTurns: { isWaiting: () => unclaimed !== undefined, join: work(join) },
    steering: (handOver) => (prompt) =>
      Effect.flatMap(messageOf(prompt), (message) =>
        duringTurn(() => {
          const steer = steers.add(prompt.inputId)
          return Effect.match(handOver(message, steer), {
            onSuccess: (progress) => act(progress ? steers.advance(steer, progress) : []),
            onFailure: () => steers.drop(steer),
          })
        }),
      ),
    act,
    turn: (prompt) =>
      Effect.suspend(() => {
        claim(isNoBeginning)
        return work(prompt)
      }),
    request,
    gone: Deferred.await(gone),
  }
})
