import * as Effect from "effect/Effect"
import type { InputOf, OutcomeOf } from "../../domain/operations/index.ts"
import { authorizationModes } from "../../domain/vocabulary.ts"
import { control } from "../output/control.ts"
import type { Text } from "../output/output.ts"
import { nextStep } from "../output/phrases.ts"
import { type Action, type Command, type Commands, command, type ValuesOf } from "../parsing/command.ts"
import { operand, required } from "../parsing/flags.ts"
import { environmentFlags, messageFlags, readEnvironment, readMessage } from "./inputs.ts"
import { describeAccepted } from "./receipts.ts"
import {
  authorizationFlags,
  expectedRunFlag,
  keyFlag,
  readAuthorization,
  readSetup,
  setupFlags,
  thinkingFlag,
} from "./settings.ts"

const sessionId = operand.one("ID")
const expectedRunId = required(expectedRunFlag)
export const inputFlags = { ...messageFlags, ...environmentFlags, ...keyFlag }

export const readInput = (flags: ValuesOf<typeof inputFlags>): Action<Omit<InputOf<"follow-up">, "sessionId">> =>
  Effect.all({ message: readMessage(flags), environment: readEnvironment(flags) })

const create = command({
  summary: "Create a session without starting a run",
  operands: { project: operand.one("PROJECT") },
  flags: { ...setupFlags, ...environmentFlags, ...keyFlag },
  run: ({ project, ...flags }) =>
    Effect.gen(function* () {
      const input = { ...(yield* readSetup(project, flags)), environment: yield* readEnvironment(flags) }
      yield* control("create", input, (outcome) => [
        `Created session ${outcome.sessionId}.`,
        nextStep("Start a run", `send ${outcome.sessionId} TASK`),
      ])
    }),
})

const launch = command({
  summary: "Create a session and start its first run",
  examples: ['sessions launch . --agent codex --text "Plan the migration"'],
  operands: { project: operand.one("PROJECT") },
  flags: { ...inputFlags, ...setupFlags, ...authorizationFlags },
  run: ({ project, ...flags }) =>
    Effect.gen(function* () {
      const input = {
        ...(yield* readSetup(project, flags)),
        ...(yield* readAuthorization(flags)),
        ...(yield* readInput(flags)),
      }
      yield* control("launch", input, describeAccepted)
    }),
})

const starting = (name: "start" | "message", summary: string): Command =>
  command({
    summary,
    operands: { sessionId },
    flags: { ...inputFlags, ...thinkingFlag, ...authorizationFlags },
    run: ({ sessionId, thinking, ...flags }) =>
      Effect.gen(function* () {
        yield* control(
          name,
          { sessionId, thinking, ...(yield* readAuthorization(flags)), ...(yield* readInput(flags)) },
          describeAccepted,
        )
      }),
  })

const followUp = command({
  summary: "Queue a message for a run of its own",
  operands: { sessionId },
  flags: inputFlags,
  run: ({ sessionId, ...flags }) =>
    Effect.flatMap(readInput(flags), (input) => control("follow-up", { sessionId, ...input }, describeAccepted)),
})

const intoActiveRun = (name: "steer" | "replace", summary: string): Command =>
  command({
    summary,
    operands: { sessionId },
    flags: { expectedRunId, ...inputFlags },
    run: ({ sessionId, expectedRunId, ...flags }) =>
      Effect.flatMap(readInput(flags), (input) =>
        control(name, { sessionId, expectedRunId, ...input }, describeAccepted),
      ),
  })

const promote = command({
  summary: "Steer the active run with a queued follow-up",
  operands: { sessionId, followUpId: operand.one("FOLLOW_UP") },
  flags: { expectedRunId, ...keyFlag },
  run: ({ sessionId, followUpId, expectedRunId }) =>
    control("promote", { sessionId, followUpId, expectedRunId }, describeAccepted),
})

const interrupt = command({
  summary: "Ask the active run to stop",
  operands: { sessionId },
  flags: { expectedRunId, ...keyFlag },
  run: ({ sessionId, expectedRunId }) =>
    control("interrupt", { sessionId, expectedRunId }, ({ runId }) => `Run ${runId} is stopping.`),
})

const rename = command({
  summary: "Change a session's title",
  operands: { sessionId, title: operand.one("TITLE") },
  flags: keyFlag,
  run: ({ sessionId, title }) => control("rename", { sessionId, title }, (outcome) => `Renamed ${outcome.sessionId}.`),
})

const shelving = (name: "archive" | "unarchive", summary: string, done: string): Command =>
  command({
    summary,
    operands: { sessionId },
    flags: keyFlag,
    run: ({ sessionId }) => control(name, { sessionId }, (outcome) => `${done} ${outcome.sessionId}.`),
  })

const describeMode = ({ sessionId, mode }: OutcomeOf<"authorization-set">): Text =>
  `Session ${sessionId} is now under ${mode}.`

const setAuthorization = command({
  summary: "Save a session's mode, which also applies to its active run",
  details: `MODE is one of ${authorizationModes.join(", ")}.`,
  operands: { sessionId, mode: operand.choice("MODE", authorizationModes) },
  flags: keyFlag,
  run: ({ sessionId, mode }) => control("authorization-set", { sessionId, mode }, describeMode),
})

const clearAuthorization = command({
  summary: "Go back to the agent's own mode",
  operands: { sessionId },
  flags: keyFlag,
  run: ({ sessionId }) => control("authorization-clear", { sessionId }, describeMode),
})

export const sessionControl: Commands = {
  "sessions create": create,
  "sessions launch": launch,
  "sessions start": starting("start", "Start a run in an idle session"),
  "sessions message": starting("message", "Start a run if the session is idle, or else queue"),
  "sessions follow-up": followUp,
  "sessions steer": intoActiveRun("steer", "Put a message into the active run"),
  "sessions promote": promote,
  "sessions replace": intoActiveRun("replace", "Cancel the active run and start another"),
  "sessions interrupt": interrupt,
  "sessions rename": rename,
  "sessions archive": shelving("archive", "Hide a session from the default listings", "Archived"),
  "sessions unarchive": shelving("unarchive", "Bring an archived session back", "Unarchived"),
  "sessions authorization set": setAuthorization,
  "sessions authorization clear": clearAuthorization,
}
