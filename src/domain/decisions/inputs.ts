import { isOwner, requireAllowedAgent } from "../authority.ts"
import type { RunId, SessionId } from "../ids.ts"
import { firstRunIdOf } from "../ids.ts"
import { type Authorship, type Input, jointly } from "../input.ts"
import { formatBytes, limits } from "../limits.ts"
import { refusal } from "../refusal.ts"
import type { Session } from "../session.ts"
import type { InputText, KeptEnvironment } from "../values.ts"
import type { PreparedMessage } from "./command.ts"
import type { Decision } from "./decision.ts"

const DERIVED_TITLE_CHARACTERS = 80

/** The first line of a message, as the title of a session that was given none. */
export const titleFrom = (content: InputText): string => {
  const line = /\S[^\n\r]{0,400}/.exec(content.text)?.[0] ?? content.attachments?.[0]?.name ?? ""
  const characters = Array.from(line.trimEnd())
  const cut = characters.length > DERIVED_TITLE_CHARACTERS
  return cut ? `${characters.slice(0, DERIVED_TITLE_CHARACTERS - 1).join("")}…` : characters.join("")
}

export const keepEnvironment = (decision: Decision, environment: KeptEnvironment | undefined): void => {
  if (environment === undefined || JSON.stringify(environment) === JSON.stringify(decision.session.environment)) return
  decision.record({ type: "session.environment_changed", data: environment })
}

/** The caller's part in an input. A hosted agent stands for those whose input it is working on. */
export const authorship = ({ facts: { caller } }: Decision, earlier?: Authorship): Authorship =>
  jointly(earlier, isOwner(caller) ? undefined : { authors: caller.authors ?? [caller.id], cap: caller.cap })

export interface NewInput {
  readonly message: PreparedMessage
  readonly environment?: KeptEnvironment | undefined
}

export const newRunId = ({ session, facts }: Decision): RunId =>
  session.firstRunIdUsed ? facts.newId("run") : firstRunIdOf(session.id)

/** Stores an input's text. The caller's next event says where the input goes. */
export const acceptInput = (decision: Decision, runId: RunId, { message, environment }: NewInput): Input => {
  const { id, setup, importedThrough, context } = decision.session
  requireAllowedAgent(decision.facts.caller, setup.agent)
  // An import that came without a conversation has an empty id.
  const hasContext = Boolean(context?.contextId)
  if (importedThrough !== undefined && !(hasContext && decision.facts.isFolder(setup.workspace.path))) {
    const lack = hasContext ? `its folder ${setup.workspace.path}` : "its agent's context"
    throw refusal(
      "not_resumable",
      `Session ${id} was imported without ${lack}, so it is read-only. Go on with: drover run AGENT TASK --from ${id}`,
    )
  }
  keepEnvironment(decision, environment)
  if (!decision.session.titled)
    decision.record({ type: "session.renamed", data: {}, text: { title: titleFrom(message.content) } })
  const inputId = decision.facts.newId("input")
  const textAt = decision.record({ type: "input.accepted", runId, data: { inputId }, text: message.content })
  return { inputId, textAt, bytes: message.bytes, ...authorship(decision) }
}

/** Unread steers count too, so that there is always room for them to return. */
export const requireQueueRoom = ({ id, queue, run }: Session, moreEntries: number, moreBytes: number): void => {
  const waiting = [...queue.entries, ...(run?.unreadSteers ?? [])]
  const advice = `Let it run, or make room with: drover sessions queue withdraw ${id} FOLLOW_UP`
  if (moreEntries > 0 && waiting.length + moreEntries > limits.queueEntries) {
    throw refusal("queue_capacity_reached", `The queue is at its limit of ${limits.queueEntries} entries. ${advice}`)
  }
  if (moreBytes > 0 && waiting.reduce((sum, { bytes }) => sum + bytes, moreBytes) > limits.queueBytes) {
    const limit = formatBytes(limits.queueBytes)
    throw refusal("queue_byte_capacity_reached", `The queue would pass its limit of ${limit}. ${advice}`)
  }
}

/** Puts a note in a session's transcript, and before its next input. */
export const recordNote = (target: Decision, fromSessionId: SessionId, text: InputText, bytes: number): void => {
  const item = {
    nodeId: target.facts.newId("item"),
    createdOrder: target.session.itemCount + 1,
    kind: "report",
  } as const
  target.record({ type: "report.received", data: { ...item, fromSessionId, bytes, ...authorship(target) }, text })
}
