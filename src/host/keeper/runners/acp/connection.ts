import * as acp from "@agentclientprotocol/sdk"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Runtime from "effect/Runtime"
import type { Scope } from "effect/Scope"
import { messageOf } from "../../../../domain/refusal.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import type { AgentProcess } from "../../runtimes/runtime.ts"
import { type Elicitation, elicitationRequest, elicitationResult } from "../elicitation.ts"
import { readJsonLines, writeJsonLine } from "../json-lines.ts"
import type { AgentEvent, Launch } from "../runner.ts"
import { makeInbox } from "./inbox.ts"
import { lacksArguments, type OpenCalls, translatePermission, translateUpdate } from "./translate.ts"

const AUTH_REQUIRED = -32000

/** How long a permission waits for the rest of its call. After that it is asked with its folder unknown. */
const ARGUMENTS_MS = 2000

export interface Connection {
  readonly calls: OpenCalls
  readonly request: <A>(send: (agent: acp.ClientContext) => Promise<A>) => Effect.Effect<A, RunFailure>
  /** Runs an effect while the agent's updates are dropped, since they only replay what the log already has. */
  readonly muted: <A, E>(effect: Effect.Effect<A, E>) => Effect.Effect<A, E>
  readonly gone: Effect.Effect<RunFailure>
}

const failureOf = (cause: acp.RequestError): RunFailure => {
  const detail = cause.data === undefined ? "" : ` ${JSON.stringify(cause.data)}`
  return runFailure(
    cause.code === AUTH_REQUIRED ? "authentication_required" : "agent_error",
    `${cause.message}${detail}`,
  )
}

/** "Always" options are taken only where there is no other, because Drover keeps standing grants itself. */
const chooseOption = (
  options: ReadonlyArray<acp.PermissionOption>,
  verb: "allow" | "reject",
): acp.RequestPermissionResponse => {
  const option =
    options.find(({ kind }) => kind === `${verb}_once`) ?? options.find(({ kind }) => kind === `${verb}_always`)
  return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } }
}

export const connect = Effect.fnUntraced(function* (
  process: AgentProcess,
  { emit, ask }: Launch,
): Effect.fn.Return<Connection, never, Scope> {
  const runPromise = Runtime.runPromise(yield* Effect.runtime())
  const gone = yield* Deferred.make<RunFailure>()
  const calls: OpenCalls = new Map()
  let isMuted = false
  const emitAll = (events: ReadonlyArray<AgentEvent>): void => events.forEach(emit)

  const updated = yield* Effect.makeLatch()
  const take = (update: acp.SessionUpdate): void => {
    emitAll(isMuted ? [] : translateUpdate(calls, update))
    updated.unsafeOpen()
    updated.unsafeClose()
  }
  const awaitArguments = (call: acp.ToolCallUpdate): Effect.Effect<unknown> =>
    Effect.timeoutOption(Effect.repeat(updated.await, { while: () => lacksArguments(calls, call) }), ARGUMENTS_MS)
  const inbox = makeInbox(process.stdout, take)
  const writable = new WritableStream<acp.AnyMessage>({ write: (message) => writeJsonLine(process, message) })

  const connection = acp
    .client({ name: "drover" })
    .onNotification("session/update", ({ params }) => take(params.update))
    .onRequest("session/request_permission", async ({ params, signal }) => {
      if (lacksArguments(calls, params.toolCall)) await runPromise(awaitArguments(params.toolCall), { signal })
      const { events, request } = translatePermission(calls, params.toolCall)
      emitAll(events)
      const { resolution } = await runPromise(ask(request), { signal })
      return chooseOption(
        resolution === "cancelled" ? [] : params.options,
        resolution === "allowed" ? "allow" : "reject",
      )
    })
    .onRequest("elicitation/create", async ({ params, signal }) => {
      const elicitation = params as Elicitation
      return elicitationResult(elicitation, await runPromise(ask(elicitationRequest(elicitation)), { signal }))
    })
    .connect({ readable: inbox.readable, writable })
  yield* Effect.addFinalizer(() => Effect.sync(() => connection.close()))

  yield* Effect.gen(function* () {
    const reason = yield* readJsonLines(process, inbox.add)
    inbox.end()
    yield* Effect.promise(() => connection.closed)
    yield* Deferred.succeed(gone, reason)
  }).pipe(Effect.forkScoped)

  return {
    calls,
    gone: Deferred.await(gone),
    request: (send) =>
      Effect.tryPromise({ try: () => send(connection.agent), catch: (cause) => cause }).pipe(
        Effect.catchAll((cause) => {
          if (cause instanceof acp.RequestError) return failureOf(cause)
          return connection.signal.aborted
            ? Effect.flip(Deferred.await(gone))
            : runFailure("agent_error", messageOf(cause))
        }),
      ),
    muted: (effect) =>
      Effect.acquireUseRelease(
        Effect.sync(() => {
          isMuted = true
        }),
        () => effect,
        () =>
          Effect.sync(() => {
            isMuted = false
          }),
      ),
  }
})
