import type { AuthMethod } from "@agentclientprotocol/sdk"
import * as Effect from "effect/Effect"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import type { Launch } from "../runner.ts"
import type { Connection } from "./connection.ts"

const isSignedOut = ({ code }: RunFailure): boolean => code === "authentication_required"

/** A method of the type `terminal` is a program for the user to run, and must not go to `authenticate`. */
const chooseMethod = ({ ask }: Launch, methods: ReadonlyArray<AuthMethod>): Effect.Effect<AuthMethod | undefined> => {
  const usable = methods.filter((method) => !("type" in method && method.type === "terminal"))
  if (usable.length < 2) return Effect.succeed(usable[0])
  const question = { text: "How should the agent sign in?", options: usable.map(({ name }) => name), multiple: false }
  return Effect.map(ask({ kind: "question", details: { questions: [question] } }), ({ answers }) =>
    usable.find(({ name }) => name === answers?.[0]?.[0]),
  )
}

/**
 * Drover never handles a credential: the caller signs in with the agent's own means, and then says to try again.
 * Some agents use a login only after `authenticate`. That comes last, since it may open a browser or replace a login.
 */
export const withSignIn = <A>(
  launch: Launch,
  { request }: Connection,
  methods: ReadonlyArray<AuthMethod>,
  attempt: Effect.Effect<A, RunFailure>,
): Effect.Effect<A, RunFailure> => {
  const ways = methods.map(({ name, description }) => `\n- ${name}${description ? `: ${description}` : ""}`).join("")
  const giveUp = ({ message }: RunFailure): RunFailure => runFailure("authentication_required", `${message}${ways}`)

  const authenticate = Effect.fnUntraced(function* (failure: RunFailure): Effect.fn.Return<A, RunFailure> {
    const method = yield* chooseMethod(launch, methods)
    if (method === undefined) return yield* giveUp(failure)
    yield* request((agent) => agent.request("authenticate", { methodId: method.id })).pipe(
      Effect.catchIf(({ code }) => code === "agent_error", giveUp),
    )
    return yield* attempt
  })

  return Effect.catchIf(attempt, isSignedOut, (failure) => {
    const instructions = `${failure.message}${ways}\nSign in with the agent's own command, then allow this request.`
    return Effect.flatMap(launch.ask({ kind: "authentication", details: { instructions } }), ({ resolution }) =>
      resolution === "allowed" ? Effect.catchIf(attempt, isSignedOut, authenticate) : giveUp(failure),
    )
  })
}
