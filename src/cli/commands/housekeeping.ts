import { resolve } from "node:path"
import * as Effect from "effect/Effect"
import { formatBytes } from "../../domain/limits.ts"
import type { OutcomeOf } from "../../domain/operations/index.ts"
import type { Amounts, Skipped } from "../../domain/operations/portability.ts"
import { codingAgents } from "../../domain/runner-names.ts"
import { commandKey, query } from "../client/client.ts"
import { styled, type Text } from "../output/output.ts"
import { nextStep, plural } from "../output/phrases.ts"
import { printFlat } from "../output/records.ts"
import { type Commands, command } from "../parsing/command.ts"
import { flag, operand } from "../parsing/flags.ts"
import { DONE_EARLIER, respondOnce, runLong, whileTicking } from "./long-work.ts"
import { keyFlag } from "./settings.ts"

const LINES_SHOWN = 20

const someOf = (lines: ReadonlyArray<string>, total = lines.length): Text => [
  lines.slice(0, LINES_SHOWN).map((line) => `\n  ${line}`),
  total > LINES_SHOWN ? styled("dim", `\n  and ${total - LINES_SHOWN} more: add --json`) : "",
]

const describeSkipped = ({ file, line, reason }: Skipped): string =>
  `${file}${line === undefined ? "" : `:${line}`}: ${reason}`

const importCommand = command({
  summary: "Add Drover's own exports, or the history that an agent keeps",
  details:
    "It never changes its source, and importing again adds only what is new. An erased session returns only if you name its file.",
  examples: ["import handoff.zip", "import --from claude"],
  operands: { paths: operand.any("PATH") },
  flags: {
    from: flag.choice("from", "AGENT", codingAgents, "Read this agent's own history"),
    ...keyFlag,
  },
  run: ({ paths, from }) =>
    Effect.gen(function* () {
      const input = {
        from,
        paths: paths.map((path) => resolve(path)),
        variables: process.env as Record<string, string>,
      }
      const outcome = yield* runLong(
        "import",
        input,
        ({ itemsAdded, sessionsAdded }) =>
          `Importing: ${plural(sessionsAdded, "session")}, ${plural(itemsAdded, "item")}`,
      )
      const { itemsAdded, sessionsAdded, sessionsExtended, sessionsUnchanged, skipped, skippedCount } = outcome
      yield* respondOnce("import", outcome, () => [
        `Added ${plural(itemsAdded, "item")}: ${plural(sessionsAdded, "new session")}, ${sessionsExtended} extended, ${sessionsUnchanged} unchanged.`,
        skippedCount > 0
          ? [styled("yellow", `\nSkipped ${skippedCount}:`), someOf(skipped.map(describeSkipped), skippedCount)]
          : "",
        sessionsAdded > 0 ? nextStep("See them", "sessions list --all") : "",
      ])
    }),
})

const describeAmounts = ({ sessions, worktrees, containers, sandboxes, bytes }: Amounts): string =>
  [
    plural(sessions, "session"),
    worktrees && plural(worktrees, "worktree"),
    containers && plural(containers, "container"),
    sandboxes && `${sandboxes} sandbox(es)`,
    formatBytes(bytes),
  ]
    .filter(Boolean)
    .join(", ")

const headline = (amounts: Amounts, isDone: boolean): string =>
  amounts.discardedIds === undefined
    ? `${isDone ? "Erased" : "Would erase"} ${describeAmounts(amounts)}.`
    : `${isDone ? "Discarded" : "Would discard"} ${plural(amounts.worktrees, "merged worktree")}, ${formatBytes(amounts.bytes)}.`

/** Puts each session's title after its id. */
const withTitles = (line: string, titles: OutcomeOf<"clean">["titles"]): string =>
  line.replace(/(?<![\w/])dr_\w+/g, (id) => (titles[id] === undefined ? id : `${id} ${JSON.stringify(titles[id])}`))

// A host of 0.1.0 that is still busy gives no titles.
const describeClean = ({
  eligible,
  removed,
  protected: kept,
  copies,
  unmergedIds = [],
  titles = {},
  replayed,
}: OutcomeOf<"clean">): Text => [
  replayed ? DONE_EARLIER : "",
  headline(removed ?? eligible, removed !== undefined),
  someOf(((removed ?? eligible).discardedIds ?? (removed ?? eligible).sessionIds).map((id) => withTitles(id, titles))),
  unmergedIds.map((id) => styled("yellow", `\nThe unmerged changes of ${id} go with it. Its branch stays.`)),
  kept.length > 0 ? ["\nKept:", someOf(kept.map(({ id, reason }) => `${withTitles(id, titles)}  ${reason}`))] : "",
  copies.length > 0 ? ["\nCopies that stay:", copies.map((copy) => `\n  ${withTitles(copy, titles)}`)] : "",
  removed === undefined && eligible.sessions + eligible.bytes + eligible.containers + eligible.sandboxes > 0
    ? styled("dim", "\nTo do it, add --apply.")
    : "",
]

const clean = command({
  summary: "Erase old sessions for good, or show what would go",
  examples: ["clean --older-than 4w --include-sessions", "clean --session dr_4f --apply", "clean --worktrees --apply"],
  isShortVerb: true,
  flags: {
    olderThanMs: flag.duration("older-than", "Only what has been inactive this long (30d by default)"),
    includeSessions: flag.switch("include-sessions", "Also sessions that could be resumed"),
    sessionId: flag.text("session", "ID", "Just this session, whatever its age"),
    worktrees: flag.switch("worktrees", "Discard the worktrees that are merged, and erase nothing"),
    apply: flag.switch("apply", "Erase, rather than show"),
    ...keyFlag,
  },
  run: ({ olderThanMs, includeSessions, sessionId, worktrees, apply }) =>
    Effect.gen(function* () {
      const key = apply ? yield* commandKey : undefined
      const cleaning = query(
        "clean",
        { olderThanMs, includeSessions, sessionId, worktrees: worktrees || undefined, apply },
        undefined,
        key,
      )
      const { outcome } = yield* whileTicking("Cleaning", cleaning)
      yield* printFlat(outcome, () => describeClean(outcome))
    }),
})

export const housekeepingCommands: Commands = { import: importCommand, clean }
