import type { Response } from "./operations/control.ts"
import { refusal } from "./refusal.ts"
import type { Answers, Question } from "./values.ts"

export const isAnswers = (value: unknown): value is Answers =>
  Array.isArray(value) &&
  value.length > 0 &&
  value.every((row) => Array.isArray(row) && row.every((cell) => typeof cell === "string"))

/** Typed text is the JSON form only if it opens like one, so that "[x] done" stays an answer. */
const typedAnswers = (text: string): Answers => {
  if (text.trim() === "") throw refusal("invalid_answer", "The answer is empty. To give none, use --reject.")
  if (!/^\s*\[\s*\[/.test(text)) return [[text]]
  try {
    const parsed: unknown = JSON.parse(text)
    if (isAnswers(parsed)) return parsed
  } catch {}
  throw refusal(
    "invalid_answer",
    `Answers in JSON are an array of string arrays, one per question: [["yes"],["a","b"]]`,
  )
}

/** Options are shown with numbers, so a number stands for its option, unless it is an option itself. */
export const optionNumbered = ({ options = [] }: Question, text: string): string =>
  /^\d+$/.test(text) && !options.includes(text) ? (options[Number(text) - 1] ?? text) : text

const requireOption = ({ options = [] }: Question, text: string): string => {
  const option = options.includes(text) ? text : options.find((one) => one.toLowerCase() === text.trim().toLowerCase())
  if (option !== undefined) return option
  throw refusal("invalid_answer", `"${text.slice(0, 80)}" is not one of the options: ${options.join(", ")}.`)
}

/** One list of values for each question. Throws a refusal if a response does not give that. */
export const answersIn = (
  response: Response,
  count: number | undefined,
  questions: ReadonlyArray<Question>,
): Answers => {
  if (response.kind !== "answers" && response.kind !== "text") {
    throw refusal("invalid_answer", "This request is a question. Give an answer, or reject it with --reject.")
  }
  const answers = response.kind === "answers" ? response.answers : typedAnswers(response.text)
  if (answers.length !== count) {
    throw refusal(
      "invalid_answer",
      `The request asks ${count} question(s) and got ${answers.length} answer(s). Give one array each: [["yes"],["a","b"]]`,
    )
  }
  return answers.map((values, index) => {
    const question = questions[index]
    const chosen = question && response.kind === "text" ? values.map((text) => optionNumbered(question, text)) : values
    return question?.closed ? chosen.map((text) => requireOption(question, text)) : chosen
  })
}
