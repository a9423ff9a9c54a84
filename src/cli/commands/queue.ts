import * as Effect from "effect/Effect"
import type { OutcomeOf } from "../../domain/operations/index.ts"
import type { FollowUpView } from "../../domain/operations/views.ts"
import { query } from "../client/client.ts"
import { control } from "../output/control.ts"
import { styled, type Text } from "../output/output.ts"
import { ago, pausedQueue, plural } from "../output/phrases.ts"
import { respond } from "../output/records.ts"
import { table } from "../output/table.ts"
import { type Commands, command } from "../parsing/command.ts"
import { flag, operand, required } from "../parsing/flags.ts"
import { environmentFlags, messageFlags, readEnvironment, readMessage } from "./inputs.ts"
import { keyFlag } from "./settings.ts"

const sessionId = operand.one("ID")
const followUpIds = operand.some("FOLLOW_UP")
const queueRevision = flag.count("queue-revision", "The revision that the queue must be at")

const describeUpdate = (outcome: OutcomeOf<"queue-pause">): Text => [
  `The queue is at revision ${outcome.queueRevision}, with ${plural(outcome.followUpIds.length, "follow-up")}.`,
  pausedQueue(outcome.sessionId, { state: outcome.queueState, pending: outcome.followUpIds.length }),
]

const gistOf = ({ heldReason, returnedSteer, text }: FollowUpView): string =>
  [heldReason && `(held: ${heldReason})`, returnedSteer && "(returned steer)", text].filter(Boolean).join(" ")

const list = command({
  summary: "List the queued follow-ups",
  operands: { sessionId },
  flags: { includeBodies: flag.switch("include-bodies", "Show their text") },
  run: ({ sessionId, includeBodies }) =>
    Effect.flatMap(query("queue-list", { sessionId, includeBodies }), (reply) => {
      const { items, queueState: state, queuePauseReason: reason, queueRevision: revision } = reply.outcome
      const last = includeBodies ? ["TEXT"] : items.some(gistOf) ? ["NOTE"] : []
      const rows = items.map((item) => [
        item.followUpId,
        item.runId,
        ago(item.createdAt),
        ...last.map(() => gistOf(item)),
      ])
      const listing =
        items.length === 0
          ? Effect.succeed("The queue is empty.")
          : table(["FOLLOW-UP", "RUN", "QUEUED", ...last], rows)
      return respond("queue-list", reply, () =>
        Effect.map(listing, (text) => [
          text,
          styled("dim", `\nrevision ${revision}`),
          pausedQueue(reply.outcome.sessionId, { state, reason, pending: items.length }),
        ]),
      )
    }),
})

const pause = command({
  summary: "Stop the queue from starting runs",
  operands: { sessionId },
  flags: { queueRevision, ...keyFlag },
  run: ({ sessionId, queueRevision }) => control("queue-pause", { sessionId, queueRevision }, describeUpdate),
})

const resume = command({
  summary: "Let the queue start runs again",
  operands: { sessionId },
  flags: { queueRevision, ...environmentFlags, ...keyFlag },
  run: ({ sessionId, queueRevision, ...flags }) =>
    Effect.flatMap(readEnvironment(flags), (environment) =>
      control("queue-resume", { sessionId, queueRevision, environment }, describeUpdate),
    ),
})

const reorder = command({
  summary: "Give the queue a new order, naming every follow-up once",
  operands: { sessionId, followUpIds },
  flags: { queueRevision: required(queueRevision), ...keyFlag },
  run: ({ sessionId, followUpIds, queueRevision }) =>
    control("queue-reorder", { sessionId, followUpIds, queueRevision }, describeUpdate),
})

const edit = command({
  summary: "Replace a follow-up's text and attachments",
  operands: { sessionId, followUpId: operand.one("FOLLOW_UP") },
  flags: { queueRevision: required(queueRevision), ...messageFlags, ...keyFlag },
  run: ({ sessionId, followUpId, queueRevision, ...flags }) =>
    Effect.flatMap(readMessage(flags), (message) =>
      control("queue-edit", { sessionId, followUpId, message, queueRevision }, describeUpdate),
    ),
})

const withdraw = command({
  summary: "Take follow-ups out of the queue",
  operands: { sessionId, followUpIds },
  flags: { queueRevision, ...keyFlag },
  run: ({ sessionId, followUpIds, queueRevision }) =>
    control("queue-withdraw", { sessionId, followUpIds, queueRevision }, describeUpdate),
})

const adopt = command({
  summary: "Take over follow-ups that were held when their profile was revoked",
  operands: { sessionId, followUpIds },
  flags: { queueRevision, ...environmentFlags, ...keyFlag },
  run: ({ sessionId, followUpIds, queueRevision, ...flags }) =>
    Effect.flatMap(readEnvironment(flags), (environment) =>
      control("queue-adopt", { sessionId, followUpIds, queueRevision, environment }, describeUpdate),
    ),
})

export const queueCommands: Commands = {
  "sessions queue list": list,
  "sessions queue pause": pause,
  "sessions queue resume": resume,
  "sessions queue reorder": reorder,
  "sessions queue edit": edit,
  "sessions queue withdraw": withdraw,
  "sessions queue adopt": adopt,
}
