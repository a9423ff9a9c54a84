import * as Effect from "effect/Effect"
import { isAnswers } from "../../domain/answers.ts"
import type { Response } from "../../domain/operations/control.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { parseJson, readText } from "./inputs.ts"

/** Also in a Markdown fence. Text such as "[x] done", a number or `true` is an answer as it stands. */
const OPENS_LIKE_JSON = /^\s*(```\w*\s+)?(\{\s*["}]|\[\s*(["[\]{]|(-?[\d.]+|true|false|null)\s*(,|\]\s*$))|"[^"]*"\s*$)/

/** An answer from a file, or stdin without one. It cannot be taken back, so a slip is refused. */
export const readAnswer = (file: string | undefined): Effect.Effect<Response, Refusal> =>
  Effect.gen(function* () {
    const name = file ?? "Standard input"
    const text = yield* readText(file)
    if (text.trim() === "")
      return yield* refusal("invalid_answer", `${name} is empty. To give no answer, use --reject.`)
    // An editor ends a file with a line break, which is no part of the answer.
    if (!OPENS_LIKE_JSON.test(text)) return { kind: "text", text: text.replace(/\n+$/, "") }
    const value = (yield* parseJson(text, name)) as { kind?: unknown; answers?: unknown }
    if (isAnswers(value)) return { kind: "text", text }
    if (value.kind === "answers" && isAnswers(value.answers)) return { kind: "answers", answers: value.answers }
    return yield* refusal(
      "invalid_answer",
      `${name} holds JSON that is not an answer. Give plain text, or an array of strings for each question: [["yes"],["a","b"]]`,
    )
  })
