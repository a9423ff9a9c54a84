import { basename } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import type { Caller } from "../../domain/authority.ts"
import type { CommandOf, PreparedMessage, SessionCommandName } from "../../domain/decisions/command.ts"
import { type Decided, decide } from "../../domain/decisions/decide.ts"
import type { Decision, Verdict } from "../../domain/decisions/decision.ts"
import type { InputId, SessionId } from "../../domain/ids.ts"
import type { CallerEnvironment, Message } from "../../domain/operations/control.ts"
import { type InputOf, operations } from "../../domain/operations/index.ts"
import { attempt, type Refusal, refusal } from "../../domain/refusal.ts"
import type { Session } from "../../domain/session.ts"
import type { EventLog } from "../../eventlog/event-log.ts"
import type { Receipts, StoredReceipt } from "../../eventlog/receipts.ts"
import type { Urgency, Writer } from "../../eventlog/writer.ts"
import { Config } from "../os/config.ts"
import { sha256 } from "../os/digest.ts"
import { resolveLinks } from "../os/folders.ts"
import type { Home } from "../os/home.ts"
import { inSurroundingsOf, Sender } from "../os/sender.ts"
import type { Changes } from "./changes.ts"
import { type Environment, Environments, type EnvironmentsService } from "./environments.ts"
import { type Acted, actOnce, requireKeyNotErased } from "./idempotency.ts"
import { type StagedMessage, stageMessage } from "./messages.ts"
import type { Outbox } from "./outbox.ts"
import { Pipeline } from "./pipeline.ts"
import { type Resolving, resolveSession, resolveWorker } from "./resolve.ts"
import { Senders } from "./senders.ts"
import { stopUnrecorded } from "./stops.ts"

// The path of every session command: resolve its names, read what it needs, then decide and commit it under its key.
// What a command means is left to its decider, and what it reads to its row in a feature's `commands.ts`.

export type Commanding =
  Resolving | Home | Config | Environments | Senders | Pipeline | Writer | Receipts | EventLog | Changes

/** The fields that mean the same in every command that has them. */
interface CommonInput {
  readonly sessionId?: string | undefined
  readonly delegationId?: string | undefined
  readonly targetId?: string | undefined
  readonly directory?: string | undefined
  readonly message?: Message
  readonly environment?: CallerEnvironment | undefined
}

/** What the host has read of those fields. */
export interface Given {
  readonly caller: Caller
  readonly message: Effect.Effect<PreparedMessage, Refusal>
  readonly environment: Environment | undefined
}

export interface GivenSession extends Given {
  readonly session: Session
  /** The other session that the command names. */
  readonly target: Session | undefined
}

type Prepare<Name extends SessionCommandName, Context, Needs> = (
  input: InputOf<Name>,
  given: Context,
) => Effect.Effect<CommandOf<Name>, Refusal, Needs>

export type CommandHandler<Name extends SessionCommandName, Needs> = (
  input: InputOf<Name>,
  caller: Caller,
  key: string,
) => Effect.Effect<Acted<Decided<Name>>, Refusal, Needs | Commanding | Scope>

/** One call of a command, once its names are resolved. */
interface Call<Name extends SessionCommandName, Needs> {
  readonly name: Name
  readonly input: CommonInput
  readonly caller: Caller
  readonly key: string
  /** The whole ids and real paths, so that two spellings of them are the same command. */
  readonly names: CommonInput
  readonly environmentOf: (environments: EnvironmentsService, umask: number | undefined) => Environment | undefined
  readonly prepare: (given: Given) => Effect.Effect<CommandOf<Name>, Refusal, Needs>
  /** These two run in the commit. */
  readonly open: (verdict: Verdict, command: CommandOf<Name>) => Decision
  readonly handOver?:
    | ((decision: Decision, environment: Environment, environments: EnvironmentsService) => void)
    | undefined
  readonly urgency?: Urgency | undefined
}

/** Gives the work that decides and commits a command. A message that could not be staged refuses it here, and so not its replay. */
const prepareCommit = Effect.fnUntraced(function* <Name extends SessionCommandName, Needs>(
  call: Call<Name, Needs>,
  staging: Either.Either<StagedMessage, Refusal> | undefined,
): Effect.fn.Return<() => StoredReceipt<Decided<Name>>, Refusal, Needs | Commanding> {
  const { name, caller, key } = call
  const pipeline = yield* Pipeline
  const environments = yield* Environments
  const senders = yield* Senders
  const sender = yield* Sender
  const staged = staging && (yield* staging)
  if (operations[name].startsWork) yield* (yield* Config).refresh
  const environment = yield* attempt(() => call.environmentOf(environments, sender.umask))
  const message = staging ?? Effect.dieMessage(`${name} has no message.`)
  const command = yield* call.prepare({ caller, message, environment })

  return () => {
    const verdict = pipeline.begin({ caller, key, environment })
    const decision = call.open(verdict, command)
    if (environment !== undefined) call.handOver?.(decision, environment, environments)
    const outcome = decide(decision, name, command)
    staged?.keep()
    const { sessionId, inputId }: { readonly sessionId: SessionId; readonly inputId?: InputId } = outcome
    if (environment !== undefined) environments.remember(sessionId, inputId ? [inputId] : [], environment)
    senders.note(sessionId, sender)
    pipeline.commit(verdict)
    return { outcome, pending: verdict.pending }
  }
})

const carryOut = Effect.fnUntraced(function* <Name extends SessionCommandName, Needs>(
  call: Call<Name, Needs>,
): Effect.fn.Return<Acted<Decided<Name>>, Refusal, Needs | Commanding | Scope> {
  const { name, caller, key, names, urgency } = call
  const { environment: _, message, ...fields } = call.input
  const staging = message && (yield* Effect.either(stageMessage(message, caller)))
  const staged = staging && Either.getOrUndefined(staging)
  const said = message && [
    staged?.sha256 ?? sha256(message.text),
    message.attachments?.map((path) => basename(path)) ?? [],
  ]
  const identity = [name, { ...fields, ...names }, said]
  const contents = staged?.content.attachments
  return yield* actOnce({ caller: caller.id, key }, identity, prepareCommit(call, staging), contents, urgency)
})

/** A command that makes a session. A profile, which can send no environment, gives it its standing one. */
export const onNewSession =
  <Name extends "create" | "launch", Needs>(
    name: Name,
    prepare: Prepare<Name, Given, Needs>,
  ): CommandHandler<Name, Needs> =>
  (input, caller, key) => {
    const { environment: standing } = caller
    const source = input.environment ?? (standing && { inherited: standing.variables, connection: standing.connection })
    return carryOut({
      name,
      input,
      caller,
      key,
      names: { directory: resolveLinks(input.directory) },
      environmentOf: (environments, umask) => source && environments.resolve({ umask, ...source }),
      prepare: (given) => inSurroundingsOf(given.environment?.kept)(prepare(input, given)),
      open: (verdict, { blueprint }) => verdict.create(blueprint),
    })
  }

type NameOnSession = Exclude<SessionCommandName, "create" | "launch">

export interface EnvironmentRules {
  /** By default it is the one that the caller sent, if any. */
  readonly environmentOf?: (
    environments: EnvironmentsService,
    sent: CallerEnvironment | undefined,
    session: Session,
  ) => Environment
  /** Gives the environment to inputs that are there already, before the command is decided. */
  readonly handOver?: Call<SessionCommandName, never>["handOver"]
}

const resolveNames = Effect.fnUntraced(function* (
  input: InputOf<NameOnSession>,
  caller: Caller,
): Effect.fn.Return<Pick<GivenSession, "session" | "target">, Refusal, Resolving> {
  const { targetId }: CommonInput = input
  const session = yield* "delegationId" in input
    ? resolveWorker(caller, input.delegationId)
    : resolveSession(caller, input.sessionId)
  return { session, target: targetId === undefined ? undefined : yield* resolveSession(caller, targetId) }
})

const reopen = (verdict: Verdict, { id }: Session): Decision => {
  const decision = verdict.onOther(id)
  if (decision === undefined) throw refusal("session_not_found", `Session ${id} has been erased.`)
  return decision
}

/** A command on a session that it names by `sessionId`, or by its `delegationId`. */
export const onSession = <Name extends NameOnSession, Needs>(
  name: Name,
  prepare: Prepare<Name, GivenSession, Needs>,
  { environmentOf, handOver }: EnvironmentRules = {},
  urgency?: Urgency,
): CommandHandler<Name, Needs> =>
  Effect.fnUntraced(function* (input, caller, key) {
    const common: CommonInput = input
    const sent = common.environment
    const { session, target } = yield* Effect.tapError(resolveNames(input, caller), () =>
      requireKeyNotErased({ caller: caller.id, key }),
    )
    return yield* carryOut({
      name,
      input,
      caller,
      key,
      names: { sessionId: session.id, delegationId: undefined, targetId: target?.id },
      environmentOf: (environments, umask) =>
        environmentOf?.(environments, sent, session) ?? (sent && environments.resolve({ umask, ...sent })),
      prepare: (given) => inSurroundingsOf(session.environment)(prepare(input, { ...given, session, target })),
      open: (verdict) => reopen(verdict, session),
      handOver,
      urgency,
    })
  })

/** A command that only ends work, so that a full disk must not keep it from that. */
export const stopping = <Name extends NameOnSession>(
  name: Name,
  commandOf: (input: InputOf<Name>) => CommandOf<Name>,
): CommandHandler<Name, Outbox> => {
  const recorded = onSession(name, (input) => Effect.succeed(commandOf(input)), {}, "urgent")
  return (input, caller, key) =>
    Effect.catchIf(
      recorded(input, caller, key),
      (error) => error.is("storage_full"),
      (fault) =>
        Effect.flatMap(resolveNames(input, caller), ({ session }) =>
          stopUnrecorded(session, caller, fault, (decision) => decide(decision, name, commandOf(input))),
        ),
    )
}

// The usual ways to prepare a command.

export const asSent = <Input>(input: Input): Effect.Effect<Input> => Effect.succeed(input)

export const withMessage = <Input extends { readonly message: Message }>(
  input: Input,
  given: Given,
): Effect.Effect<Omit<Input, "message"> & { readonly message: PreparedMessage }, Refusal> =>
  Effect.map(given.message, (message) => ({ ...input, message }))

/** The decider gets only the part that the log may keep. */
export const withEnvironment = <Input extends CommonInput>(
  input: Input,
  given: Given,
): Effect.Effect<Omit<Input, "environment"> & { readonly environment: Environment["kept"] | undefined }> =>
  Effect.succeed({ ...input, environment: given.environment?.kept })

export const withBoth = <Input extends CommonInput & { readonly message: Message }>(
  input: Input,
  given: Given,
): Effect.Effect<
  Omit<Input, "message" | "environment"> & {
    readonly message: PreparedMessage
    readonly environment: Environment["kept"] | undefined
  },
  Refusal
> => Effect.map(given.message, (message) => ({ ...input, message, environment: given.environment?.kept }))
