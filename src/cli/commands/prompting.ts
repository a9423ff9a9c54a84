import * as Effect from "effect/Effect"
import { optionNumbered } from "../../domain/answers.ts"
import type { Response } from "../../domain/operations/control.ts"
import type { RequestView } from "../../domain/operations/views.ts"
import { isFolderUnknown } from "../../domain/permission.ts"
import type { Question } from "../../domain/values.ts"
import { note, Output, styled } from "../output/output.ts"
import { describeQuestion, describeRequest } from "../output/phrases.ts"

export interface Choice {
  readonly response: Response
  readonly always?: boolean
}

/** One line from the terminal, or nothing once it has closed. The terminal stays in its usual mode, so Ctrl-C is a signal. */
const readLine = (prompt: string): Effect.Effect<string | undefined, never, Output> =>
  Effect.gen(function* () {
    const { createInterface } = yield* Effect.promise(() => import("node:readline"))
    yield* (yield* Output).err.write(styled("bold", prompt))
    return yield* Effect.acquireUseRelease(
      Effect.sync(() => createInterface({ input: process.stdin, terminal: false })),
      (lines) =>
        Effect.async<string | undefined>((resume) => {
          lines
            .once("line", (line) => resume(Effect.succeed(line.trim())))
            .once("close", () => resume(Effect.succeed(undefined)))
        }),
      (lines) => Effect.sync(() => lines.close()),
    )
  })

const TYPE_AHEAD_DRAIN_MS = 30

/** What was typed before a request was shown is no answer to it. Raw mode also releases a half-typed line. */
const dropTypeAhead: Effect.Effect<void> = Effect.acquireUseRelease(
  Effect.sync(() => process.stdin.setRawMode(true).resume()),
  () => Effect.sleep(TYPE_AHEAD_DRAIN_MS),
  (stdin) => Effect.sync(() => stdin.pause().setRawMode(false)),
)

const confirm = (question: string, offersAlways: boolean): Effect.Effect<Choice | undefined, never, Output> =>
  Effect.gen(function* () {
    while (true) {
      const line = (yield* readLine(`${question} [y]es, [n]o${offersAlways ? ", [a]lways" : ""}: `))?.toLowerCase()
      if (line === undefined) return undefined
      if (/^(y|yes|allow)$/.test(line)) return { response: { kind: "confirm", accepted: true } }
      if (/^(n|no|deny)$/.test(line)) return { response: { kind: "confirm", accepted: false } }
      if (offersAlways && /^(a|always)$/.test(line))
        return { response: { kind: "confirm", accepted: true }, always: true }
    }
  })

const answerQuestions = (questions: ReadonlyArray<Question>): Effect.Effect<Choice | undefined, never, Output> =>
  Effect.gen(function* () {
    const answers: Array<ReadonlyArray<string>> = []
    for (const question of questions) {
      yield* note(styled("yellow", "Question: "), describeQuestion(question))
      const line = yield* readLine(question.multiple ? "Answers, with commas between: " : "Answer: ")
      if (line === undefined) return undefined
      const parts = question.multiple ? line.split(",") : [line]
      answers.push(parts.map((part) => optionNumbered(question, part.trim())))
    }
    return { response: { kind: "answers", answers } }
  })

/** Puts a request to the person at the terminal. It gives nothing if the terminal closes. */
export const promptFor = (request: RequestView): Effect.Effect<Choice | undefined, never, Output> =>
  Effect.gen(function* () {
    yield* dropTypeAhead
    if (request.details !== undefined && "questions" in request.details)
      return yield* answerQuestions(request.details.questions)
    yield* note(describeRequest(request))
    if (request.kind !== "permission") return yield* confirm("Done?", false)
    const isOnceOnly = request.details !== undefined && "tool" in request.details && isFolderUnknown(request.details)
    return yield* confirm("Allow?", !isOnceOnly)
  })
