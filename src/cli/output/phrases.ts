import type { QueueView, RequestView } from "../../domain/operations/views.ts"
import type { Question, Usage } from "../../domain/values.ts"
import { type Style, styled, type Text } from "./output.ts"
import type { Cell } from "./table.ts"

// Small pieces of human output that several commands share.

const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
] as const

export const ago = (timestampMs: number): string => {
  const seconds = (Date.now() - timestampMs) / 1000
  const unit = UNITS.find(([, size]) => seconds >= size)
  return unit === undefined ? "now" : `${Math.floor(seconds / unit[1])}${unit[0]} ago`
}

const styleOfState: Readonly<Record<string, Style>> = {
  needs_input: "yellow",
  timeout: "yellow",
  paused: "yellow",
  ready_for_review: "yellow",
  needs_attention: "red",
  accepted: "green",
  failed: "red",
  running: "cyan",
  starting: "cyan",
  completed: "green",
  turn_completed: "green",
}

export const stateCell = (state: string): Exclude<Cell, string> => ({
  style: styleOfState[state] ?? "dim",
  text: state,
})

export const cost = ({ cost_usd }: Usage): string =>
  cost_usd === null ? "-" : `$${cost_usd.toFixed(cost_usd < 1 ? 4 : 2)}`

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`

export const indent = (text: string, margin = "  "): string => text.replace(/\n$/, "").replace(/^/gm, margin)

/** A line to type, under what it is for. */
export const nextStep = (purpose: string, command: string): Text => [
  "\n",
  styled("dim", `${purpose}: `),
  `drover ${command}`,
]

export const morePages = (nextCursor: string | undefined): Text =>
  nextCursor && styled("dim", `\nThere is more: add --cursor ${nextCursor}`)

export const pausedQueue = (sessionId: string, { state, pending, reason }: Omit<QueueView, "revision">): Text =>
  state === "paused"
    ? nextStep(
        `The queue is paused (${reason ?? "earlier"}) with ${plural(pending, "follow-up")}`,
        `sessions queue resume ${sessionId}`,
      )
    : undefined

export const describeQuestion = ({ text, options = [], multiple }: Question): string =>
  [text, multiple ? " (one or more)" : "", ...options.map((option, index) => `\n  ${index + 1}. ${option}`)].join("")

const diffLine = (line: string): Text => {
  const style = line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : undefined
  return style === undefined ? line : styled(style, line)
}

export const colouredDiff = (diff: string, margin = ""): Text =>
  diff
    .replace(/\n$/, "")
    .split("\n")
    .map((line, index) => [index > 0 ? "\n" : "", margin, diffLine(line)])

export const describeRequest = ({ kind, details }: Pick<RequestView, "kind" | "details">): Text => {
  if (details === undefined) return styled("yellow", `A ${kind} request is pending.`)
  if ("questions" in details)
    return [styled("yellow", "Question: "), details.questions.map(describeQuestion).join("\n")]
  if ("instructions" in details)
    return [styled("yellow", "Sign-in needed: "), details.instructions, details.url && `\n  ${details.url}`]
  const { tool, title, command, paths = [], diff } = details
  const subject = command ?? details.arguments
  return [
    styled("yellow", `Permission for ${tool}`),
    subject?.startsWith(title) ? "" : `: ${title}`,
    subject && `\n${indent(subject)}`,
    diff === undefined ? paths.map((path) => `\n  ${path}`) : ["\n", colouredDiff(diff, "  ")],
  ]
}

const answerForm = ({ kind, details }: Pick<RequestView, "kind" | "details">): string => {
  if (kind !== "question") return "allow"
  const count = details !== undefined && "questions" in details ? details.questions.length : 1
  return count === 1 ? "'ANSWER'" : `'${JSON.stringify(Array.from({ length: count }, () => ["ANSWER"]))}'`
}

/** A request with the line that answers it. */
export const pendingRequest = (sessionId: string, request: Pick<RequestView, "id" | "kind" | "details">): Text => [
  describeRequest(request),
  nextStep(
    request.kind === "question" ? "Answer" : "Answer allow or deny",
    `answer ${sessionId} ${request.id} ${answerForm(request)}`,
  ),
]
