import * as Effect from "effect/Effect"
import type { Caller } from "../../domain/authority.ts"
import type { CommandOf, SessionCommandName } from "../../domain/decisions/command.ts"
import { type Decided, decide } from "../../domain/decisions/decide.ts"
import type { Decision } from "../../domain/decisions/decision.ts"
import type { CallerEnvironment, Message } from "../../domain/operations/control.ts"
import { type InputOf, operations } from "../../domain/operations/index.ts"
import { asRefusal, type Refusal } from "../../domain/refusal.ts"
import type { Receipt } from "../../eventlog/receipts.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { Config } from "../config.ts"
import { type Environment, Environments, type EnvironmentsService } from "../environments.ts"
import { resolveLinks } from "../folders.ts"
import { resolveSession } from "../queries/resolve.ts"
import type { Services } from "../services.ts"
import { type Acted, actOnce } from "./idempotency.ts"
import { stageMessage } from "./messages.ts"
import { Pipeline } from "./pipeline.ts"
import { prepareSession } from "./setup.ts"

/** The fields that mean the same in every command, and that the host prepares before the domain decides. */
type CommonInput = { readonly message?: Message; readonly environment?: CallerEnvironment | undefined } & (
  | { readonly sessionId: string }
  | InputOf<"create">
)

const rememberEnvironment = (
  environments: EnvironmentsService,
  name: SessionCommandName,
  { session, events }: Decision,
  waitingBefore: ReadonlyArray<string>,
  environment: Environment,
): void => {
  const accepted = events.flatMap((event) => (event.type === "input.accepted" ? event.data.inputId : []))
  environments.remember(session.id, accepted, environment)
  if (name === "queue-resume") environments.amend(waitingBefore, environment)
}

/** Carries out any command on a session. What the command means is left to its decider. */
export const runSessionCommand = <Name extends SessionCommandName>(
  name: Name,
  input: InputOf<Name>,
  caller: Caller,
  key: string,
): Effect.Effect<Acted<Decided<Name>>, Refusal, Services> =>
  Effect.gen(function* () {
    const [pipeline, states, environments] = [yield* Pipeline, yield* SessionStates, yield* Environments]
    const { environment: givenEnvironment, message: givenMessage, ...fields } = input as CommonInput
    const target =
      "sessionId" in fields
        ? { ...fields, sessionId: (yield* resolveSession(caller, fields.sessionId)).id }
        : { ...fields, directory: resolveLinks(fields.directory) }
    const message = givenMessage && (yield* stageMessage(givenMessage, caller))

    const prepare = Effect.gen(function* () {
      if (operations[name].startsWork) yield* (yield* Config).refresh
      const standing = "sessionId" in target ? undefined : caller.environment
      const source =
        givenEnvironment ?? (standing && { inherited: standing.variables, connection: standing.connection })
      const environment = source && (yield* Effect.try({ try: () => environments.resolve(source), catch: asRefusal }))
      const create =
        "sessionId" in target ? undefined : yield* prepareSession(target, caller, environment?.variables, message)
      const command: object = { ...target, message, environment: environment?.kept }

      return (): Receipt<Decided<Name>> => {
        const subject = "sessionId" in target ? states.get(target.sessionId) : create
        if (subject === undefined) throw new Error("The session has gone.")
        const decision = pipeline.begin({ caller, key, environment }, subject)
        const waiting = decision.session.queue.entries.map(({ inputId }) => inputId)
        const outcome = decide(decision, name, command as CommandOf<Name>)
        message?.keep()
        if (environment !== undefined) rememberEnvironment(environments, name, decision, waiting, environment)
        pipeline.commit(decision)
        return { outcome, pending: decision.pending }
      }
    })

    const identity = [name, target, message?.sha256, message?.content.attachments]
    return yield* actOnce({ caller: caller.id, key }, identity, prepare)
  }).pipe(Effect.scoped)
