import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs"

// Usage: tsx mirror.ts COPY.json [--no-follow]
//
// Keeps a copy of every session's listing, transcript and queue, from events alone. The cursor is saved in the same
// file as the copy, in one rename, so after a kill the two still agree and no event is applied twice.

interface Cursor {
  readonly hostInstanceId: string
  readonly sequence: number
}

/** The fields of `data` that the mirror reads. Each type of event has some of them. */
interface Data {
  readonly title: string
  readonly projectPath: string
  readonly agent: string
  readonly inputId: string
  readonly followUpIds: ReadonlyArray<string>
  readonly reason: string
  readonly text: string
  readonly nodeId?: string
  readonly createdOrder: number
  readonly kind: string
  readonly fromQueue?: true
  readonly returnedSteer?: object
}

interface Event {
  readonly type: string
  readonly timestamp: number
  readonly sessionId?: string
  readonly runId?: string
  readonly data: Data
}

interface Item {
  readonly nodeId: string
  readonly runId?: string
  readonly createdOrder: number
  readonly role: string
  readonly kind: string
  readonly timestampMs: number
  text: string
}

interface FollowUp {
  readonly followUpId: string
  readonly runId?: string
  readonly createdAt: number
  readonly returnedSteer?: object
  text: string
  heldReason?: string
}

interface Session {
  readonly listing: {
    readonly sessionId: string
    readonly projectPath: string
    readonly agent: string
    readonly createdAt: number
    title: string
    state: string
    archived: boolean
    updatedAt: number
  }
  readonly items: Array<Item>
  readonly queue: { queueState: string; queueRevision: number; items: Array<FollowUp> }
  run?: { readonly inputId: string; delivered: boolean; requests: number }
}

interface Copy {
  cursor?: Cursor
  readonly sessions: Record<string, Session>
}

const SAVE_DELAY_MS = 100
const EXIT_RESYNC_REQUIRED = 9

/** These leave `updatedAt` as it was. */
const agentOutput = new Set(["output.text", "tool.started", "tool.completed", "usage.updated", "request.decided"])

const roles: Record<string, string> = {
  user_message: "user",
  assistant_message: "assistant",
  reasoning: "assistant",
  tool_call: "assistant",
  tool_result: "tool",
}

const applyToListing = (session: Session, { type, timestamp, data }: Event): void => {
  const { listing, run } = session
  if (type === "session.renamed") listing.title = data.title
  else if (type === "session.archived" || type === "session.unarchived") listing.archived = type === "session.archived"
  else if (type === "run.started") session.run = { inputId: data.inputId, delivered: false, requests: 0 }
  else if (type === "run.completed" || type === "run.failed" || type === "run.cancelled") session.run = undefined
  else if (run && type === "input.delivered") run.delivered ||= data.inputId === run.inputId
  else if (run && type === "request.opened") run.requests++
  else if (run && type === "request.closed") run.requests--

  if (session.run === undefined) listing.state = "idle"
  else if (session.run.requests > 0) listing.state = "needs_input"
  else listing.state = session.run.delivered ? "running" : "starting"
  if (!agentOutput.has(type)) listing.updatedAt = timestamp
}

/** Any event with a `nodeId` begins an item or adds to one. */
const applyToItems = ({ items }: Session, { runId, timestamp, data }: Event): void => {
  const { nodeId, createdOrder, kind, text } = data
  if (nodeId === undefined) return
  const item = items[createdOrder - 1]
  if (item) item.text += text
  else items.push({ nodeId, runId, createdOrder, role: roles[kind] ?? "system", kind, timestampMs: timestamp, text })
}

const applyToQueue = ({ queue }: Session, { type, runId, timestamp, data }: Event): void => {
  const { inputId, text, returnedSteer } = data
  const find = (id: string): FollowUp | undefined => queue.items.find(({ followUpId }) => followUpId === id)
  const entry = find(inputId)
  const added = { followUpId: inputId, runId, createdAt: timestamp, text, returnedSteer }
  if (type === "input.queued") queue.items.push(added)
  else if (type === "input.returned") queue.items.unshift(added)
  else if (type === "input.withdrawn" || type === "input.promoted" || data.fromQueue)
    queue.items = queue.items.filter((other) => other !== entry)
  else if (entry && type === "input.edited") entry.text = text
  else if (entry && type === "input.held") entry.heldReason = data.reason
  else if (entry && type === "input.released") entry.heldReason = undefined
  else if (type === "queue.reordered") queue.items = data.followUpIds.flatMap((id) => find(id) ?? [])
  else if (type === "queue.paused") queue.queueState = "paused"
  else if (type === "queue.resumed") queue.queueState = "running"
  else return
  queue.queueRevision++
}

const apply = ({ sessions }: Copy, event: Event): void => {
  const { type, sessionId = "", timestamp: createdAt } = event
  if (type === "session.erased") delete sessions[sessionId]
  if (type === "session.created") {
    const { title, projectPath, agent } = event.data
    sessions[sessionId] = {
      listing: {
        sessionId,
        title,
        projectPath,
        agent,
        state: "idle",
        archived: false,
        createdAt,
        updatedAt: createdAt,
      },
      items: [],
      queue: { queueState: "running", queueRevision: 0, items: [] },
    }
  }
  const session = sessions[sessionId]
  if (session) for (const step of [applyToListing, applyToItems, applyToQueue]) step(session, event)
}

const [file = "copy.json", ...flags] = process.argv.slice(2)

/** Brings a copy up to date for as long as the watch lasts, and gives the watch's exit code. */
const follow = async (copy: Copy): Promise<number> => {
  const { cursor } = copy
  const from = cursor
    ? ["--after-host", cursor.hostInstanceId, "--after-sequence", `${cursor.sequence}`]
    : ["--from-start"]
  const watch = spawn("drover", ["watch", ...from, ...flags, "--jsonl"])
  watch.stderr.pipe(process.stderr)
  const closed = once(watch, "close")

  let saving: NodeJS.Timeout | undefined
  const save = (): void => {
    clearTimeout(saving)
    saving = undefined
    writeFileSync(`${file}.new`, JSON.stringify(copy), { flush: true })
    renameSync(`${file}.new`, file)
  }

  let partial = ""
  for await (const chunk of watch.stdout.setEncoding("utf8")) {
    // Only "\n" ends a line: U+2028 may stand inside a JSON string.
    const lines: Array<string> = chunk.split("\n")
    lines[0] = partial + lines[0]
    partial = lines.pop() ?? ""
    for (const line of lines) {
      const { record } = JSON.parse(line)
      if (record.kind === "event") apply(copy, record)
      if (record.kind === "event" || record.kind === "cursor") copy.cursor = record.cursor
    }
    saving ??= setTimeout(save, SAVE_DELAY_MS)
  }
  save()
  const [code] = await closed
  return code ?? 1
}

const code = await follow(existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : { sessions: {} })
// The cursor is not from this log, so neither is the copy.
process.exitCode = code === EXIT_RESYNC_REQUIRED ? await follow({ sessions: {} }) : code
