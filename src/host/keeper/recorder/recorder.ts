import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { Scope } from "effect/Scope"
import type { Bulletin } from "../../../domain/decisions/bulletins.ts"
import type { RequestId, RunId } from "../../../domain/ids.ts"
import type { Delta } from "../../../domain/operations/views.ts"
import type { Secrets } from "../../../domain/secrets.ts"
import { boundedToolText, leadingBytes } from "../../os/bounded-text.ts"
import { Ids } from "../../os/ids.ts"
import type { AgentEvent, AgentRequest, Answer } from "../runners/runner.ts"
import type { SessionAtWork } from "../runtimes/runtime.ts"
import { classifyRequest } from "./permissions.ts"
import { TextStream } from "./text-stream.ts"

const FLUSH_MS = 1000
const LABEL_BYTES = 2000

export interface Sink {
  readonly post: (bulletin: Bulletin, textLength?: number) => void
  readonly live: (delta: Delta) => void
}

/** Turns what one agent does into bulletins, and carries the answers to its requests back. */
export interface Recorder {
  readonly emit: (event: AgentEvent) => void
  readonly ask: (request: AgentRequest) => Effect.Effect<Answer>
  readonly isAsking: () => boolean
  readonly storeText: () => void
  readonly hearAnswer: (requestId: RequestId, answer: Answer) => void
  /** Opens a request of the host's own. */
  readonly raise: (requestId: RequestId, request: AgentRequest) => void
  readonly openRequestIds: () => ReadonlyArray<RequestId>
  /** Ends the open item, and gives all that follows to this run, or to none. */
  readonly attribute: (runId: RunId | undefined) => void
}

const boundedDetails = <Details extends object>(details: Details): Details =>
  Object.fromEntries(
    Object.entries(details).map(([name, value]) => [
      name,
      typeof value === "string" ? boundedToolText(value).text : value,
    ]),
  ) as Details

const maskedDetails = ({ details }: AgentRequest, secrets: Secrets): AgentRequest["details"] => {
  const masked = secrets.maskJson(details)
  return "title" in masked ? { ...masked, title: secrets.maskExcerpt(masked.title) } : masked
}

/** An option is chosen as it was shown, and the agent gets it back as it was offered. */
const asOffered = (request: AgentRequest, { resolution, answers }: Answer, secrets: Secrets): Answer => {
  const questions = request.kind === "question" ? request.details.questions : []
  const offered = (choice: string, index: number): string =>
    questions[index]?.options?.find((option) => secrets.mask(option) === choice) ?? choice
  return { resolution, answers: answers?.map((choices, index) => choices.map((choice) => offered(choice, index))) }
}

export const makeRecorder = Effect.fnUntraced(function* (
  { id: sessionId, setup }: SessionAtWork,
  secrets: Secrets,
  sink: Sink,
): Effect.fn.Return<Recorder, never, Scope> {
  const newId = yield* Ids
  const fork = yield* FiberSet.makeRuntime()
  const asking = new Map<RequestId, (answer: Answer) => void>()
  let runId: RunId | undefined
  let isFlushDue = false

  const stream = new TextStream(
    {
      newNodeId: () => newId("item"),
      live: ({ nodeId: itemId, kind: itemKind, continues, offset }, text) =>
        sink.live({ kind: "delta", sessionId, runId, itemId, itemKind, continues, offset, text }),
      store: (data, text) => sink.post({ type: "output.text", runId, data, text: { text } }, text.length),
    },
    secrets,
  )
  yield* Effect.addFinalizer(() => Effect.sync(() => stream.breakOff()))

  const flushSoon = (): void => {
    if (isFlushDue || !stream.hasUnstored) return
    isFlushDue = true
    fork(
      Effect.map(Effect.sleep(FLUSH_MS), () => {
        isFlushDue = false
        stream.flush()
      }),
    )
  }

  // Masking comes before each cut, which could leave half of a secret.
  const label = (text: string): string => leadingBytes(secrets.maskExcerpt(text), LABEL_BYTES)

  const recordTool = (event: Extract<AgentEvent, { callId: string }>): void => {
    const nodeId = newId("item")
    const toolCallId = label(event.callId)
    const tool = label(event.tool)
    stream.breakOff()
    if (event.type === "tool.started") {
      const given =
        event.input === undefined ? undefined : boundedToolText(JSON.stringify(secrets.maskJson(event.input))).text
      const text = { tool, text: label(event.title), arguments: given }
      sink.post({ type: event.type, runId, data: { nodeId, kind: "tool_call", toolCallId }, text }, given?.length)
    } else {
      const { text, originalBytes } = boundedToolText(secrets.mask(event.output))
      const data = { nodeId, kind: "tool_result", toolCallId, failed: event.failed, originalBytes } as const
      sink.post({ type: event.type, runId, data, text: { tool, text } }, text.length)
    }
  }

  const emit = (event: AgentEvent): void => {
    switch (event.type) {
      case "text":
        stream.add(event.kind, event.messageId, event.text)
        flushSoon()
        break
      case "text.end":
        stream.end()
        break
      case "tool.started":
      case "tool.completed":
        recordTool(event)
        break
      case "steer":
        if (event.progress === "read") stream.breakOff()
        sink.post({ type: "steer.advance", runId, inputId: event.inputId, progress: event.progress })
        break
      case "usage":
        sink.post({ type: "usage.add", runId, usage: event.usage, cumulative: event.cumulative })
        break
      case "context":
        sink.post({ type: "context.save", runId, contextId: event.contextId, resumable: event.resumable })
        break
    }
  }

  const open = (requestId: RequestId, request: AgentRequest, onAnswer: (answer: Answer) => void): void => {
    asking.set(requestId, onAnswer)
    stream.flush()
    const facts = { requestId, ...classifyRequest(request, setup.workspace.path) }
    const details = boundedDetails(maskedDetails(request, secrets))
    sink.post({ type: "request.open", runId, request: facts, details }, JSON.stringify(details).length)
  }

  return {
    emit,
    ask: (request) =>
      Effect.async<Answer>((resume) => {
        const requestId = newId("request")
        open(requestId, request, (answer) => resume(Effect.succeed(asOffered(request, answer, secrets))))
        return Effect.sync(() => asking.delete(requestId) && sink.post({ type: "request.withdraw", runId, requestId }))
      }),
    raise: (requestId, request) => {
      if (!asking.has(requestId)) open(requestId, request, () => {})
    },
    openRequestIds: () => [...asking.keys()],
    isAsking: () => asking.size > 0,
    storeText: () => stream.flush(),
    hearAnswer: (requestId, answer) => {
      const resume = asking.get(requestId)
      asking.delete(requestId)
      resume?.(answer)
    },
    attribute: (next) => {
      stream.end()
      runId = next
    },
  }
})
