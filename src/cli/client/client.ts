import type { Socket } from "node:net"
import * as Effect from "effect/Effect"
import { nanoid } from "nanoid/non-secure"
import type { InputOf, NameOfKind, OperationName } from "../../domain/operations/index.ts"
import type { Reply } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { actsAsOwner, credential as readCredential, requireOwner } from "./credentials.ts"
import { Disconnected, exchange } from "./exchange.ts"
import { homeFile } from "./home.ts"
import { patienceFor, untilFrozen } from "./liveness.ts"
import { Client, type ClientOptions } from "./service.ts"
import { dial, dialRevived, dialRunning, requireNotStopped, startAndDial } from "./socket.ts"
import { ownAllowance, surroundingsOf } from "./surroundings.ts"

/** So many connections in a row may be lost at once before a command gives up. */
const ATTEMPTS = 8
const RETRY_STEP_MS = 20

/** A connection that lasted this long, or got past its first line, was a good one, so losing it is not one more failure in a row. */
const HEALTHY_MS = 1000

/** An input that is worked out again for each attempt, such as a cursor or the time that is left. */
type Lazy<Name extends OperationName> = InputOf<Name> | (() => InputOf<Name>)

export { Client }

/**
 * `as-found` starts no host. `until-exit` starts none either, and takes a lost connection for its answer.
 * `unrepeatable` is for an answer that would be printed twice if it were asked for again.
 * `deliberate` starts a host even after this client has seen one stopped.
 */
export type Manner = "as-found" | "until-exit" | "unrepeatable" | "deliberate"

export interface Call<E, R> {
  readonly operation: OperationName
  readonly input: () => object
  readonly idempotencyKey?: string | undefined
  readonly manner?: Manner | undefined
  readonly onLines: (lines: ReadonlyArray<string>) => Effect.Effect<void, E, R>
}

const notRunning = (): Refusal =>
  refusal("host_not_running", "The host is not running. Start it with: drover host start")

const connectFor = Effect.fnUntraced(function* (
  manner: Manner | undefined,
  options: ClientOptions,
): Effect.fn.Return<Socket, Refusal, Client> {
  const found = yield* dial(options.home)
  if (found !== undefined) return found
  const onlyLooks = manner === "as-found" || manner === "until-exit"
  if (!onlyLooks && manner !== "deliberate") {
    yield* requireNotStopped(options)
    const revived = yield* dialRevived(options)
    if (revived !== undefined) return revived
  }
  if (!onlyLooks && options.mayStartHost) return yield* startAndDial
  return (yield* dialRunning(options.home)) ?? (yield* notRunning())
})

const unknownOutcome = (key: string, why: string): Refusal =>
  refusal(
    "outcome_unknown",
    `${why}\nThe command may or may not have been carried out. To settle it, repeat it with: --idempotency-key ${key}`,
  )

/** Sends a request until it is answered. A command is sent again under its key, so it still acts once. */
export const perform = <E, R>(call: Call<E, R>): Effect.Effect<void, E | Refusal, R | Client> =>
  Effect.gen(function* () {
    const client = yield* Client
    const { home, upgradesHost, mayStartHost, memory } = client.options
    const { operation, idempotencyKey } = call
    let linesHeard = 0
    const onLines: typeof call.onLines = (lines) => {
      linesHeard += lines.length
      return call.onLines(lines)
    }
    if (actsAsOwner(client.options)) yield* requireOwner
    for (let failures = 0; failures < ATTEMPTS; failures += 1) {
      const socket = yield* Effect.mapError(connectFor(call.manner, client.options), (error) =>
        failures > 0 && idempotencyKey !== undefined ? unknownOutcome(idempotencyKey, error.message) : error,
      )
      memory.hasReachedHost = true
      const startedAt = Date.now()
      const credential = yield* Effect.tapError(readCredential, () => Effect.sync(() => socket.destroy()))
      const input = call.input()
      // Only once, so that a command never goes on replacing hosts.
      const wouldReplaceHost = upgradesHost && mayStartHost && failures === 0 && "environment" in input
      const surroundings = { ...surroundingsOf(client.options), ...(wouldReplaceHost && ownAllowance()) }
      const request = { operation, input, credential, idempotencyKey, upgradesHost, surroundings }
      const frozen = Effect.mapError(untilFrozen(home, patienceFor(operation, input)), (error) =>
        idempotencyKey === undefined || call.manner === "until-exit"
          ? error
          : unknownOutcome(idempotencyKey, error.message),
      )
      const result = yield* Effect.either(Effect.raceFirst(exchange(socket, request, onLines), frozen))
      if (result._tag === "Right") return
      if (!(result.left instanceof Disconnected)) {
        client.refused = { operation, idempotencyKey }
        return yield* Effect.fail(result.left)
      }
      if (call.manner === "until-exit") return
      if (call.manner === "unrepeatable" && linesHeard > 0)
        return yield* refusal("host_stopped", "The host went away, so the output is cut short. Run the command again.")
      if (Date.now() - startedAt > HEALTHY_MS || linesHeard > 1) failures = 0
      linesHeard = 0
      yield* Effect.sleep(RETRY_STEP_MS * (failures + 1))
    }
    const why = `The host keeps dropping the connection. See ${homeFile(home, "hostLog")}.`
    return yield* idempotencyKey === undefined ? refusal("host_start_failed", why) : unknownOutcome(idempotencyKey, why)
  })

const thunk = (input: object) => (): object => (typeof input === "function" ? input() : input)

export const single = <Name extends OperationName>(
  call: Omit<Call<never, never>, "onLines">,
): Effect.Effect<Reply<Name>, Refusal, Client> =>
  Effect.suspend(() => {
    let reply: string | undefined
    const onLines = ([line]: ReadonlyArray<string>): Effect.Effect<void> =>
      Effect.sync(() => {
        reply = line
      })
    return Effect.flatMap(perform({ ...call, onLines }), () =>
      reply === undefined
        ? refusal("internal_error", `The host gave no answer to ${call.operation}.`)
        : Effect.succeed(JSON.parse(reply)),
    )
  })

export const query = <Name extends NameOfKind<"query" | "task">>(
  operation: Name,
  input: Lazy<Name>,
  manner?: Manner,
  idempotencyKey?: string,
): Effect.Effect<Reply<Name>, Refusal, Client> => single({ operation, input: thunk(input), manner, idempotencyKey })

export interface CommandReply<Name extends OperationName> extends Reply<Name> {
  readonly idempotencyKey: string
  readonly replayed: boolean
}

/** Uniqueness is all that a made-up key needs, and loading the crypto module would cost every command two milliseconds. */
export const newKey = (): string => `key_${nanoid()}`

/** The user's key, or a new one. `mutate` takes it by itself, and a task or a stream that keeps a receipt is given it. */
export const commandKey: Effect.Effect<string, never, Client> = Effect.map(
  Client,
  ({ options }) => options.idempotencyKey ?? newKey(),
)

/** Sends a command under the user's key, or a new one. A further command, such as a cancel on Ctrl-C, brings its own. */
export const mutate = <Name extends NameOfKind<"command">>(
  operation: Name,
  input: InputOf<Name>,
  ownKey?: string,
): Effect.Effect<CommandReply<Name>, Refusal, Client> =>
  Effect.flatMap(ownKey === undefined ? commandKey : Effect.succeed(ownKey), (idempotencyKey) => {
    return single<Name>({ operation, input: () => input, idempotencyKey }) as Effect.Effect<
      CommandReply<Name>,
      Refusal,
      Client
    >
  })

export const stream = <Name extends NameOfKind<"stream">, E, R>(
  operation: Name,
  input: Lazy<Name>,
  onLines: Call<E, R>["onLines"],
  manner?: Manner,
  idempotencyKey?: string,
): Effect.Effect<void, E | Refusal, R | Client> =>
  perform({ operation, input: thunk(input), onLines, manner, idempotencyKey })

/** An input whose timeout runs on across lost connections. */
export const withTimeLeft = <Input extends object>(
  input: Input,
  timeoutMs: number | undefined,
): (() => Input & { timeoutMs: number | undefined }) => {
  const deadline = timeoutMs === undefined ? undefined : Date.now() + timeoutMs
  return () => ({ ...input, timeoutMs: deadline && Math.max(0, deadline - Date.now()) })
}
