import * as Effect from "effect/Effect"
import type { Response } from "../../domain/operations/control.ts"
import { Refusal, refusal } from "../../domain/refusal.ts"
import { mutate, newKey, query } from "../client/client.ts"
import { note, Output, print } from "../output/output.ts"
import { plural } from "../output/phrases.ts"
import { atMostOne, exactlyOne, given } from "../parsing/alternatives.ts"
import { type Action, type Commands, command, type ValuesOf } from "../parsing/command.ts"
import { flag, operand } from "../parsing/flags.ts"
import { usageError } from "../parsing/parse.ts"
import { readAnswer } from "./answer-files.ts"
import { followRun } from "./follow.ts"
import { environmentFlags, readEnvironment, readTask, taskFlags } from "./inputs.ts"
import { trapInterrupt } from "./interrupts.ts"
import { kill } from "./kill.ts"
import { type Accepted, describeReceipt, printReceipt, type RunReceipt } from "./receipts.ts"
import { authorizationFlags, expectedRunFlag, keyFlag, readAuthorization, readSetup, setupFlags } from "./settings.ts"

// The short verbs that change something. Each is another spelling of a `sessions` command.

/** The id stands alone on stdout, for `id=$(drover run … --detach)`. A first run's id is its session's. */
const printDetached = (receipt: RunReceipt): Action<void> =>
  Effect.flatMap(Output, ({ isJson }) =>
    isJson ? printReceipt(receipt) : Effect.zipRight(print(receipt.outcome.runId), note(describeReceipt(receipt))),
  )

const outputFlags = {
  detach: flag.switch("detach", "Print the run's id and leave it going"),
  final: flag.switch("final", "Print only the last reply, when the run ends"),
}

/** On Ctrl-C: an input that still waits is withdrawn, and a run that has started is cancelled. */
const callOff = ({ effect, sessionId, runId, inputId }: Accepted): Action<void> => {
  const interrupt = mutate("interrupt", { sessionId, expectedRunId: runId }, newKey())
  const withdraw = mutate("queue-withdraw", { sessionId, followUpIds: [inputId] }, newKey())
  return Effect.ignore(effect === "queued-follow-up" ? Effect.orElse(withdraw, () => interrupt) : interrupt)
}

/** The task was accepted, so a failure to follow it still has to tell the ids. */
const lostTrack = (receipt: RunReceipt, error: Refusal): Action<never> =>
  Effect.gen(function* () {
    const { sessionId, runId } = receipt.outcome
    const mayNotRead = error.kind === "authorization"
    if (mayNotRead && (yield* Output).isJson) yield* printReceipt(receipt)
    const advice = mayNotRead ? " To start a run without following it, add --detach." : ""
    const message = `Session ${sessionId} took the task as run ${runId}, but this command cannot follow it.\n${error.message}${advice}`
    return yield* new Refusal({ ...error.body, message })
  })

const submitAndFollow = (submit: Action<RunReceipt>, { detach, final }: ValuesOf<typeof outputFlags>): Action =>
  Effect.gen(function* () {
    yield* atMostOne({ "--detach": detach, "--final": final })
    if (detach) return yield* Effect.flatMap(submit, printDetached)
    const interrupted = yield* trapInterrupt
    const receipt = yield* submit
    const { outcome } = receipt
    yield* Effect.fork(Effect.zipRight(interrupted, callOff(outcome)))
    return yield* Effect.catchAll(followRun({ ...outcome, final, role: "owner" }), (error) => lostTrack(receipt, error))
  })

/** `drover run claude` is far more likely a forgotten task than a task for the default agent. */
const refuseAgentAsTask = (word: string, directory: string): Action<void> =>
  /^[^\s/]{1,64}$/.test(word)
    ? query("agents-show", { name: word, directory }).pipe(
        Effect.matchEffect({
          onFailure: (error) => (error.is("invalid_definition") ? error : Effect.void),
          onSuccess: () => usageError(`"${word}" is an agent, and the task is missing: drover run ${word} TASK`),
        }),
      )
    : Effect.void

const run = command({
  summary: "Start a session, and follow its first run",
  details: "Ctrl-C cancels the run. Closing the terminal does not.",
  examples: [
    'run claude "Fix the failing test"',
    "run codex --task-file brief.md --detach",
    'run shell "make test" --yolo',
  ],
  isShortVerb: true,
  followsRuns: true,
  operands: { first: operand.optional("AGENT"), second: operand.optional("TASK") },
  flags: {
    ...taskFlags,
    dir: flag.text("dir", "FOLDER", "Work there, rather than here"),
    fromSessionId: flag.text("from", "ID", "Give the agent that session's transcript first"),
    ...setupFlags,
    ...authorizationFlags,
    ...environmentFlags,
    ...outputFlags,
    ...keyFlag,
  },
  run: ({ first, second, ...flags }) =>
    Effect.gen(function* () {
      const isLoneTask =
        second === undefined && flags.task === undefined && flags.taskFile === undefined && !flags.stdin
      const [named, task] = isLoneTask ? [undefined, first] : [first, second]
      yield* atMostOne({ "the agent as an operand": named, "--agent": flags.agent })
      const setup = yield* readSetup(flags.dir ?? ".", { ...flags, agent: named ?? flags.agent })
      const message = yield* readTask(task, flags)
      const settings = yield* readAuthorization(flags)
      const environment = yield* readEnvironment(flags)
      if (isLoneTask && setup.agent === undefined) yield* refuseAgentAsTask(message.text, setup.directory)
      const launch = Effect.tap(
        mutate("launch", { ...setup, ...settings, message, environment, fromSessionId: flags.fromSessionId }),
        ({ outcome }) =>
          outcome.leftOutItems
            ? note(
                `The transcript was too long to hand over whole: ${plural(outcome.leftOutItems, "earlier item")} left out.`,
              )
            : Effect.void,
      )
      return yield* submitAndFollow(launch, flags)
    }),
})

const send = command({
  summary: "Send a message: start a run, steer the active one, or queue",
  examples: [
    'send dr_4f "Now add tests"',
    'send dr_4f "Keep the old API" --steer',
    'send dr_4f "Then update the docs" --queue',
  ],
  isShortVerb: true,
  operands: { sessionId: operand.one("ID"), text: operand.optional("TASK") },
  flags: {
    ...taskFlags,
    steer: flag.switch("steer", "Put it into the active run"),
    queue: flag.switch("queue", "Give it a run of its own after the others"),
    expectedRun: expectedRunFlag,
    ...authorizationFlags,
    ...environmentFlags,
    ...keyFlag,
  },
  run: ({ sessionId, text, ...flags }) =>
    Effect.gen(function* () {
      const settings = yield* readAuthorization(flags)
      yield* atMostOne({
        "--steer": flags.steer,
        "--queue": flags.queue,
        "an authorization mode or --max-time": settings.authorization ?? settings.maxTimeMs,
      })
      if (flags.expectedRun !== undefined && !flags.steer) return yield* usageError("--expected-run goes with --steer.")
      const input = { sessionId, message: yield* readTask(text, flags), environment: yield* readEnvironment(flags) }
      if (flags.steer)
        return yield* printReceipt(yield* mutate("steer", { ...input, expectedRunId: flags.expectedRun }))
      if (flags.queue) return yield* printReceipt(yield* mutate("follow-up", input))
      const asTurnActive = (error: Refusal): Refusal =>
        error.is("session_not_idle") ? refusal("turn_active", error.message) : error
      return yield* printReceipt(yield* Effect.mapError(mutate("start", { ...input, ...settings }), asTurnActive))
    }),
})

const resume = command({
  summary: "Go on with a session, and follow the run",
  details: "If a run is active, the task waits behind it.",
  examples: ['resume dr_4f "Review the latest change"'],
  isShortVerb: true,
  followsRuns: true,
  operands: { sessionId: operand.one("ID"), text: operand.optional("TASK") },
  flags: { ...taskFlags, ...authorizationFlags, ...environmentFlags, ...outputFlags, ...keyFlag },
  run: ({ sessionId, text, ...flags }) =>
    Effect.gen(function* () {
      const message = yield* readTask(text, flags)
      const settings = yield* readAuthorization(flags)
      const environment = yield* readEnvironment(flags)
      return yield* submitAndFollow(mutate("message", { sessionId, message, ...settings, environment }), flags)
    }),
})

const answer = command({
  summary: "Answer a permission, a question or a sign-in request",
  details: "ANSWER is allow or deny, or the text for a question, or JSON with one array of strings for each question.",
  examples: [
    "answer dr_4f rq_9c allow --always",
    'answer dr_4f rq_9c "Use Postgres"',
    `answer dr_4f rq_9c '[["yes"],["a","b"]]'`,
  ],
  isShortVerb: true,
  operands: { sessionId: operand.one("ID"), requestId: operand.one("REQUEST"), text: operand.optional("ANSWER") },
  flags: {
    always: flag.switch("always", "Also allow the same request from now on"),
    responseFile: flag.text("response-file", "FILE", "Read the answer from a file"),
    stdin: flag.switch("stdin", "Read the answer from standard input"),
    reject: flag.switch("reject", "Decline to answer"),
    ...keyFlag,
  },
  run: ({ sessionId, requestId, text, always, ...flags }) =>
    requestId === "allow" || requestId === "deny"
      ? usageError(`REQUEST is missing before "${requestId}". This shows it: drover wait ${sessionId}`)
      : exactlyOne<Response>("answer", {
          "an operand": given(text, (word) => Effect.succeed<Response>({ kind: "text", text: word })),
          "--response-file": given(flags.responseFile, readAnswer),
          "--stdin": flags.stdin && readAnswer(undefined),
          "--reject": flags.reject && Effect.succeed({ kind: "reject" }),
        }).pipe(
          Effect.flatMap((response) =>
            mutate("requests-respond", { sessionId, requestId, response, always: always || undefined }),
          ),
          Effect.flatMap(printReceipt),
        ),
})

export const drivingCommands: Commands = { run, send, resume, answer, kill }
