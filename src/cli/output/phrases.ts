import type { QueueView, RequestView } from "../../domain/operations/views.ts"
import { isFolderUnknown } from "../../domain/permission.ts"
import type { PermissionDetails, Question, Usage } from "../../domain/values.ts"
import { escapeControls, type Style, styled, type Text } from "./output.ts"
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
  escapeControls(
    [text, multiple ? " (one or more)" : "", ...options.map((option, index) => `\n  ${index + 1}. ${option}`)].join(""),
  )

const diffLine = (line: string): Text => {
  const style = line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : undefined
  return style === undefined ? line : styled(style, line)
}

export const colouredDiff = (diff: string, margin = ""): Text =>
  diff
    .replace(/\n$/, "")
    .split("\n")
    .map((line, index) => [index > 0 ? "\n" : "", margin, diffLine(line)])

/** For what a person decides by. A pipe often ends on a terminal, so this is escaped wherever it is written. */
export const escaped = (text: Text): Text => {
  if (text === undefined) return undefined
  if (typeof text === "string") return escapeControls(text)
  return "style" in text ? styled(text.style, escapeControls(text.text)) : text.map(escaped)
}

/** A name must not pass for further lines of the prompt. */
const oneLine = (text: string): string => text.replaceAll("\r", "\\r").replaceAll("\n", "\\n")

const termsOf = (details: PermissionDetails): ReadonlyArray<string> => {
  const { directory, rights = [], moves = [], deletions = [], links = [], reason } = details
  return [
    directory && `In: ${directory}`,
    isFolderUnknown(details) && "In: a folder that the agent does not name",
    details.leavesSandbox && "Sandbox: it asks to leave it",
    details.mayLeaveSandbox && "Sandbox: it may leave it without asking again",
    details.background && "Runs in the background",
    ...rights.map((right) => `Also allows: ${right}`),
    ...moves.map(({ from, to }) => `Moves: ${from} to ${to}`),
    ...deletions.map((path) => `Deletes: ${path}`),
    ...links.map(({ from, to }) => `Link: ${from} leads to ${to}`),
    reason && `Its reason: ${reason}`,
  ].filter((line) => typeof line === "string")
}

/** The agent's own text is indented, and what Drover says of it is not, and comes last, next to the question. */
const describePermission = (details: PermissionDetails): Text => {
  const { tool, title, command, paths = [], diff, arguments: given } = details
  const isTitleRepeated = (command ?? given)?.startsWith(title.replace(`${tool}: `, ""))
  const unnamedPaths = diff !== undefined && title === `${tool}: ${paths.join(", ")}` ? [] : paths
  return [
    styled("yellow", `Permission for ${oneLine(tool)}`),
    isTitleRepeated ? "" : `: ${oneLine(title)}`,
    [command, given].map((text) => text && `\n${indent(text)}`),
    unnamedPaths.map((path) => `\n  ${oneLine(path)}`),
    diff && ["\n", colouredDiff(diff, "  ")],
    termsOf(details).map((line) => ["\n", styled("bold", oneLine(line))]),
  ]
}

export const describeRequest = ({ kind, details }: Pick<RequestView, "kind" | "details">): Text => {
  if (details === undefined) return styled("yellow", `A ${kind} request is pending.`)
  if ("questions" in details)
    return [styled("yellow", "Question: "), details.questions.map(describeQuestion).join("\n")]
  if ("instructions" in details)
    return escaped([styled("yellow", "Sign-in needed: "), details.instructions, details.url && `\n  ${details.url}`])
  return escaped(describePermission(details))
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
