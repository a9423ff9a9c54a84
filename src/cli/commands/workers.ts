import * as Effect from "effect/Effect"
import type { OutcomeOf } from "../../domain/operations/index.ts"
import type { HistoryEntry } from "../../domain/operations/workers.ts"
import { delegationStates, workerWorkspaceModes } from "../../domain/vocabulary.ts"
import { query } from "../client/client.ts"
import { control } from "../output/control.ts"
import { styled, type Text } from "../output/output.ts"
import { ago, indent, morePages, nextStep, plural, stateCell } from "../output/phrases.ts"
import { respond } from "../output/records.ts"
import { table } from "../output/table.ts"
import { exactlyOne, given } from "../parsing/alternatives.ts"
import { type Commands, command } from "../parsing/command.ts"
import { flag, operand, required } from "../parsing/flags.ts"
import { describeEarlierMerges } from "./changes.ts"
import { messageFlags, readMessage } from "./inputs.ts"
import { inputFlags, readInput } from "./session-control.ts"
import {
  authorizationFlags,
  expectedRunFlag,
  keyFlag,
  pageFlags,
  pageOf,
  readAuthorization,
  readSetup,
  setupFlags,
} from "./settings.ts"

const sessionId = operand.one("ID")
const delegationId = operand.one("DELEGATION")
const revision = required(flag.count("revision", "The submission that you reviewed"))

const spawn = command({
  summary: "Start a Worker under a session's active run",
  examples: ['sessions spawn dr_4f --expected-run dr_4f --agent codex --workspace new-worktree --text "Add tests"'],
  operands: { sessionId: operand.one("PARENT") },
  flags: {
    expectedRunId: required(expectedRunFlag),
    ...inputFlags,
    ...setupFlags,
    workspace: flag.choice("workspace", "KIND", workerWorkspaceModes, "Where it works"),
    deliverables: flag.list("deliverable", "TEXT", "Something that it must deliver"),
    acceptanceCriteria: flag.list("accept", "TEXT", "A condition for accepting its result"),
    wake: flag.switch("wake", "Queue a follow-up on the parent whenever the delegation needs it"),
    ...authorizationFlags,
  },
  run: ({ sessionId, expectedRunId, workspace, deliverables, acceptanceCriteria, wake, ...flags }) =>
    Effect.gen(function* () {
      const { directory: _, ...setup } = yield* readSetup(".", { ...flags, workspace: undefined })
      const task = { sessionId, expectedRunId, workspace, deliverables, acceptanceCriteria, wake }
      yield* control(
        "spawn",
        { ...setup, ...task, ...(yield* readAuthorization(flags)), ...(yield* readInput(flags)) },
        (outcome) => [
          `Started Worker ${outcome.sessionId} in ${outcome.workingPath}, as delegation ${outcome.delegationId}.`,
          nextStep("Follow it", `attach ${outcome.sessionId}`),
        ],
      )
    }),
})

const interruptDescendants = command({
  summary: "Cancel the runs of a session's Workers, and of theirs",
  operands: { sessionId },
  flags: { expectedRunId: expectedRunFlag, ...keyFlag },
  run: ({ sessionId, expectedRunId }) =>
    control(
      "interrupt-descendants",
      { sessionId, expectedRunId },
      ({ interruptedRunIds }) => `Stopping ${plural(interruptedRunIds.length, "run")}.`,
    ),
})

const report = command({
  summary: "Leave a note for another session, without starting a run",
  operands: { sessionId: operand.one("SOURCE") },
  flags: {
    upstream: flag.switch("upstream", "To its parent"),
    target: flag.text("target", "ID", "To this session"),
    ...messageFlags,
    ...keyFlag,
  },
  run: ({ sessionId, upstream, target, ...flags }) =>
    Effect.gen(function* () {
      const targetId = yield* exactlyOne<string | undefined>("target", {
        "--upstream": upstream && Effect.succeed(undefined),
        "--target": given(target, Effect.succeed),
      })
      yield* control(
        "report",
        { sessionId, targetId, message: yield* readMessage(flags) },
        (outcome) => `Left a report for ${outcome.targetSessionId}.`,
      )
    }),
})

const list = command({
  summary: "List delegations, newest first",
  flags: {
    parentId: flag.text("parent", "ID", "Only this parent's"),
    workerId: flag.text("worker", "ID", "Only this Worker's"),
    state: flag.choice("state", "STATE", delegationStates, "Only those in this state"),
    ...pageFlags,
  },
  run: ({ parentId, workerId, state, ...page }) =>
    Effect.flatMap(query("delegations-list", { parentId, workerId, state, ...pageOf(page) }), (reply) => {
      const rows = reply.outcome.delegations.map((row) => [
        row.delegationId,
        stateCell(row.state),
        String(row.latestSubmissionRevision || "-"),
        row.parentSessionId,
        row.objective,
      ])
      return respond("delegations-list", reply, () =>
        rows.length === 0
          ? "No delegations."
          : Effect.map(table(["DELEGATION", "STATE", "REV", "PARENT", "OBJECTIVE"], rows), (text) => [
              text,
              morePages(reply.outcome.nextCursor),
            ]),
      )
    }),
})

const describeEntry = ({ type, revision, timestampMs, caller, text }: HistoryEntry): Text => [
  "\n\n",
  styled("bold", type.replace("delegation.", "").replace("_", " ")),
  styled("dim", `${revision ? `, submission ${revision}` : ""}, by ${caller}, ${ago(timestampMs)}`),
  text && `\n${indent(text)}`,
]

const read = command({
  summary: "Show a delegation's history, with its submissions and feedback",
  operands: { delegationId },
  flags: pageFlags,
  run: ({ delegationId, ...page }) =>
    Effect.flatMap(query("delegations-read", { delegationId, ...pageOf(page) }), (reply) => {
      const { delegation, hasWorktree, history, nextCursor } = reply.outcome
      const accept = `delegations accept ${delegation.delegationId} --revision ${delegation.latestSubmissionRevision}`
      const review = hasWorktree
        ? [
            nextStep("See its changes", `diff ${delegation.workerSessionId}`),
            nextStep("Accept and merge them", `${accept} --merge`),
          ]
        : nextStep("Accept it", accept)
      return respond("delegations-read", reply, () => [
        stateCell(delegation.state),
        `  Worker ${delegation.workerSessionId} of ${delegation.parentSessionId}`,
        history.map(describeEntry),
        morePages(nextCursor),
        delegation.state === "ready_for_review" ? ["\n", review] : "",
      ])
    }),
})

const describeUpdate = (outcome: OutcomeOf<"delegations-accept">): Text => [
  `Delegation ${outcome.delegationId} is `,
  stateCell(outcome.state),
  outcome.mergedFiles === undefined ? "." : `, and ${plural(outcome.mergedFiles, "file")} merged.`,
  describeEarlierMerges(outcome),
]

const submit = command({
  summary: "Submit a Worker's result for review",
  operands: { delegationId },
  flags: { ...messageFlags, ...keyFlag },
  run: ({ delegationId, ...flags }) =>
    Effect.flatMap(readMessage(flags), (message) =>
      control("delegations-submit", { delegationId, message }, describeUpdate),
    ),
})

const accept = command({
  summary: "Accept the latest submission",
  operands: { delegationId },
  flags: {
    revision,
    merge: flag.switch("merge", "Merge the Worker's worktree, and accept only if that works"),
    ...keyFlag,
  },
  run: ({ delegationId, revision, merge }) =>
    control("delegations-accept", { delegationId, revision, merge }, describeUpdate),
})

const requestRevision = command({
  summary: "Send the latest submission back with feedback",
  operands: { delegationId },
  flags: { revision, ...inputFlags },
  run: ({ delegationId, revision, ...flags }) =>
    Effect.flatMap(readInput(flags), (input) =>
      control("delegations-request-revision", { delegationId, revision, ...input }, describeUpdate),
    ),
})

const reopen = command({
  summary: "Reopen an accepted delegation with feedback",
  operands: { delegationId },
  flags: inputFlags,
  run: ({ delegationId, ...flags }) =>
    Effect.flatMap(readInput(flags), (input) =>
      control("delegations-reopen", { delegationId, ...input }, describeUpdate),
    ),
})

const cancel = command({
  summary: "Give a delegation up, and cancel its Worker's run",
  operands: { delegationId },
  flags: keyFlag,
  run: ({ delegationId }) => control("delegations-cancel", { delegationId }, describeUpdate),
})

export const workerCommands: Commands = {
  "sessions spawn": spawn,
  "sessions interrupt-descendants": interruptDescendants,
  "sessions report": report,
  "delegations list": list,
  "delegations read": read,
  "delegations submit": submit,
  "delegations accept": accept,
  "delegations request-revision": requestRevision,
  "delegations reopen": reopen,
  "delegations cancel": cancel,
}
