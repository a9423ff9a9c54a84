import type { ExportedSession } from "../../../../domain/operations/portability.ts"
import type { Item } from "../../../../domain/operations/views.ts"

/** Text for a heading or a list: one line, in which nothing is markup. */
const inline = (text: string): string => text.replace(/\s+/g, " ").replace(/[\\`*_[\]<>#&|~]/g, "\\$&")

/** The fence is longer than any run of backticks inside, so the text cannot close it. */
const fenced = (text: string, language = "text"): string => {
  let longest = 2
  for (const [run] of text.matchAll(/`{3,}/g)) longest = Math.max(longest, run.length)
  const fence = "`".repeat(longest + 1)
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}\n\n`
}

/** Markdown still renders inside a quote, and whatever it leaves open, such as a fence, ends with the quote. */
const quoted = (text: string): string =>
  `${text
    .trimEnd()
    .split(/\r\n|\r|\n/)
    .map((line) => (line === "" ? ">" : `> ${line}`))
    .join("\n")}\n\n`

/** Raw HTML is the one thing that a quote does not contain, so text that may have some is fenced instead. */
const prose = (text: string): string => (/<[a-z!?/]/i.test(text) ? fenced(text) : quoted(text))

const time = (timestampMs: number): string =>
  `${new Date(timestampMs).toISOString().slice(0, 19).replace("T", " ")} UTC`

export const sessionMarkdown = (session: ExportedSession, isRoot: boolean): string => {
  const facts = {
    Session: session.sessionId,
    "Worker of": session.parentSessionId,
    Agent: session.model === undefined ? session.agent : `${session.agent} (${session.model})`,
    Workspace: session.workspace.path,
    Created: time(session.createdAt),
  }
  const list = Object.entries(facts).map(([name, value]) =>
    value === undefined ? "" : `- ${name}: ${inline(value).replaceAll(/(?<=\w)\\_(?=\w)/g, "_")}\n`,
  )
  const queued = session.queue.map(({ position, text }) =>
    text === undefined ? "" : `## Queued, number ${position + 1}\n\n${prose(text)}`,
  )
  return `${isRoot ? "" : "---\n\n"}# ${inline(session.title)}\n\n${list.join("")}\n${queued.join("")}`
}

const headings = {
  user_message: "User",
  assistant_message: "Agent",
  reasoning: "Reasoning",
  summary: "Summary",
  report: "Report",
  system: "System",
}

export const itemMarkdown = (item: Item): string => {
  const { kind, text, tool = "tool" } = item
  if (kind === "tool_call") {
    const subject = text.startsWith(`${tool}: `) ? text.slice(`${tool}: `.length) : text
    return `**Calls ${inline(tool)}**${subject === tool ? "" : `: ${inline(subject)}`}\n\n${item.arguments ? fenced(item.arguments, "json") : ""}`
  }
  if (kind === "tool_result")
    return `**${inline(tool)} ${item.failed ? "failed" : "returned"}**\n\n${text === "" ? "" : fenced(text)}`
  const attached = item.attachments?.map(({ name }) => `Attached: ${inline(name)}\n\n`).join("") ?? ""
  return `## ${headings[kind]}${item.continues ? " (continued)" : ""} · ${time(item.timestampMs)}\n\n${prose(text)}${attached}`
}
