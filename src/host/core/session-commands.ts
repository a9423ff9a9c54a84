import { basename } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import type { Caller } from "../../domain/authority.ts"
import type { CommandOf, SessionCommandName } from "../../domain/decisions/command.ts"
import { type Decided, decide } from "../../domain/decisions/decide.ts"
import type { Blueprint } from "../../domain/decisions/decision.ts"
import type { CallerEnvironment, Message } from "../../domain/operations/control.ts"
import { type InputOf, operations } from "../../domain/operations/index.ts"
import { attempt, type Refusal, refusal } from "../../domain/refusal.ts"
import type { Session } from "../../domain/session.ts"
import type { Receipt } from "../../eventlog/receipts.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { type Circumstances, preparations } from "../features/sessions/commands.ts"
import type { Services } from "../layers.ts"
import { Config } from "../os/config.ts"
import { sha256 } from "../os/digest.ts"
import { resolveLinks } from "../os/folders.ts"
import { type Environment, Environments, type EnvironmentsService } from "./environments.ts"
import { type Acted, actOnce, requireKeyNotErased } from "./idempotency.ts"
import { type StagedMessage, stageMessage } from "./messages.ts"
import { Pipeline } from "./pipeline.ts"
import { resolveSession, resolveWorker } from "./resolve.ts"
import { isStop, stopUnrecorded } from "./stops.ts"

/** The fields that mean the same in every command that has them. */
interface CommonInput {
  readonly sessionId?: string | undefined
  readonly delegationId?: string | undefined
  readonly targetId?: string | undefined
  readonly directory?: string | undefined
  readonly message?: Message
  readonly environment?: CallerEnvironment | undefined
}

/** Two spellings of an id or a folder are the same command. */
const resolveNames = Effect.fnUntraced(function* (
  input: CommonInput,
  caller: Caller,
): Effect.fn.Return<{ session: Session | undefined; fields: CommonInput }, Refusal, Services> {
  const { sessionId, delegationId, targetId, directory } = input
  const naming = delegationId ? resolveWorker(caller, delegationId) : sessionId && resolveSession(caller, sessionId)
  const session = naming ? yield* naming : undefined
  const fields = {
    ...input,
    sessionId: session?.id,
    delegationId: undefined,
    targetId: targetId && (yield* resolveSession(caller, targetId)).id,
    directory: directory && resolveLinks(directory),
  }
  return { session, fields }
})

/** The owner's own, or a Worker's parent's under whatever the owner names, or the standing one of a profile that creates a session. */
const environmentOf = (
  environments: EnvironmentsService,
  name: SessionCommandName,
  given: CallerEnvironment | undefined,
  { session, caller }: Pick<Circumstances, "session" | "caller">,
): Environment | undefined => {
  if (name === "spawn" && session !== undefined) {
    const parent = environments.ofSession(session)
    const inherited = environments.resolve({ ...given, inherited: parent.variables })
    return {
      ...inherited,
      explicit: { ...parent.explicit, ...inherited.explicit },
      kept: { ...inherited.kept, connection: given?.connection ?? session.environment?.connection },
    }
  }
  const standing = session === undefined ? caller.environment : undefined
  const source = given ?? (standing && { inherited: standing.variables, connection: standing.connection })
  return source && environments.resolve(source)
}

/** A command as it was given, once its names are resolved. */
interface Request<Name extends SessionCommandName> {
  readonly name: Name
  readonly caller: Caller
  readonly key: string
  readonly session: Session | undefined
  readonly fields: CommonInput
  readonly givenEnvironment: CallerEnvironment | undefined
  /** A message that could not be staged refuses a new command, but not a replay. */
  readonly staging: Either.Either<StagedMessage, Refusal> | undefined
}

type AnyPreparation = (input: never, circumstances: Circumstances) => Effect.Effect<object, Refusal, Services>

/** Reads what a command needs, and gives the work that decides and commits it. */
const prepare = Effect.fnUntraced(function* <Name extends SessionCommandName>({
  name,
  caller,
  key,
  session,
  fields,
  givenEnvironment,
  staging,
}: Request<Name>): Effect.fn.Return<() => Receipt<Decided<Name>>, Refusal, Services> {
  const pipeline = yield* Pipeline
  const states = yield* SessionStates
  const environments = yield* Environments
  const message = staging && (yield* staging)
  if (operations[name].startsWork) yield* (yield* Config).refresh
  const environment = yield* attempt(() => environmentOf(environments, name, givenEnvironment, { session, caller }))
  const preparation = (preparations as Partial<Record<string, AnyPreparation>>)[name]
  const prepared =
    preparation &&
    (yield* preparation(fields as never, { caller, session, message, variables: environment?.variables }))
  const command: object = { message, environment: environment?.kept, ...fields, ...prepared }

  return () => {
    const verdict = pipeline.begin({ caller, key, environment })
    const current = session && states.get(session.id)
    if (session !== undefined && current === undefined)
      throw refusal("session_not_found", `Session ${session.id} has been erased.`)
    const decision = current ? verdict.on(current) : verdict.create((prepared as { blueprint: Blueprint }).blueprint)
    const outcome = decide(decision, name, command as CommandOf<Name>)
    message?.keep()
    if (environment !== undefined) {
      environments.remember(outcome.sessionId, "inputId" in outcome ? [String(outcome.inputId)] : [], environment)
      if (name === "queue-resume")
        environments.amend(current?.queue.entries.map(({ inputId }) => inputId) ?? [], environment)
    }
    pipeline.commit(verdict)
    return { outcome, pending: verdict.pending }
  }
})

/** Carries out any command on a session. What the command means is left to its decider. */
export const runSessionCommand = Effect.fnUntraced(function* <Name extends SessionCommandName>(
  name: Name,
  input: InputOf<Name>,
  caller: Caller,
  key: string,
): Effect.fn.Return<Acted<Decided<Name>>, Refusal, Services | Scope> {
  const { environment: givenEnvironment, message: givenMessage, ...named } = input as CommonInput
  const receiptKey = { caller: caller.id, key }
  const { session, fields } = yield* Effect.tapError(resolveNames(named, caller), () => requireKeyNotErased(receiptKey))
  const staging = givenMessage && (yield* Effect.either(stageMessage(givenMessage, caller)))
  const staged = staging && Either.getOrUndefined(staging)
  const said = givenMessage && [
    staged?.sha256 ?? sha256(givenMessage.text),
    givenMessage.attachments?.map((path) => basename(path)) ?? [],
  ]
  const preparing = prepare({ name, caller, key, session, fields, givenEnvironment, staging })
  const identity = [name, fields, said]
  if (session === undefined || !isStop(name))
    return yield* actOnce(receiptKey, identity, preparing, staged?.content.attachments)
  return yield* Effect.catchIf(
    actOnce(receiptKey, identity, preparing, undefined, "urgent"),
    (error) => error.is("storage_full"),
    (fault) => stopUnrecorded(name, session.id, fields as CommandOf<typeof name>, caller, fault),
  )
})
