import { request } from "node:http"
import type { Socket } from "node:net"
import * as Effect from "effect/Effect"
import type { OperationName } from "../../domain/operations/index.ts"
import { routeOf } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { dial } from "./socket.ts"

// The system accepts connections for a host that is frozen, so only time tells one from a host that is at work.
// A long silence may be right, as for a merge. So when an answer is due, the host is asked something else that it answers at once.

export interface Patience {
  /** When the answer is due. */
  readonly dueMs: number
  /** How long the host then has to show that it is alive. */
  readonly graceMs: number
  /** Otherwise one sign of life is enough, and the call waits out a later freeze, as a watch should. */
  readonly keepsAsking: boolean
}

const ASK_EVERY_MS = 250

export const patienceFor = (operation: OperationName, input: object): Patience => {
  if (operation === "host-status" || operation === "host-stop")
    return { dueMs: 0, graceMs: 5000, keepsAsking: operation === "host-status" || ("force" in input && !!input.force) }
  if ("timeoutMs" in input && typeof input.timeoutMs === "number")
    return { dueMs: input.timeoutMs, graceMs: 3000, keepsAsking: true }
  return { dueMs: 5000, graceMs: 25_000, keepsAsking: false }
}

/** Any reaction will do, so it sends no credential. */
const anyReaction = (socket: Socket): Effect.Effect<void> =>
  Effect.async<void>((resume) => {
    request({ createConnection: () => socket, method: "POST", path: routeOf("whoami") })
      .on("response", (response) => resume(Effect.sync(() => void response.destroy())))
      .on("error", () => resume(Effect.void))
      .end()
  }).pipe(Effect.ensuring(Effect.sync(() => socket.destroy())))

/** Fails once the host is found frozen, and otherwise never ends. */
export const untilFrozen = Effect.fnUntraced(function* (
  home: string,
  { dueMs, graceMs, keepsAsking }: Patience,
): Effect.fn.Return<never, Refusal> {
  const frozen = (): Refusal =>
    refusal(
      "host_unresponsive",
      `The host has not answered for ${graceMs / 1000} s. If it stays so, end it with: drover host stop --force`,
    )
  yield* Effect.sleep(dueMs)
  do {
    yield* Effect.sleep(ASK_EVERY_MS)
    const socket = yield* Effect.orElseSucceed(dial(home), () => undefined)
    if (socket !== undefined) yield* Effect.timeoutFail(anyReaction(socket), { duration: graceMs, onTimeout: frozen })
  } while (keepsAsking)
  return yield* Effect.never
})
