import * as Effect from "effect/Effect"
import { Output } from "../output/output.ts"
import type { Command } from "../parsing/command.ts"
import { type Commands, command } from "../parsing/command.ts"
import { operand } from "../parsing/flags.ts"
import { accessCommands } from "./access.ts"
import { agentCommands } from "./agents.ts"
import { changeCommands } from "./changes.ts"
import { drivingCommands } from "./driving.ts"
import { exportCommands } from "./exports.ts"
import { hostCommands, hostStatus } from "./host.ts"
import { housekeepingCommands } from "./housekeeping.ts"
import { mcp } from "./mcp.ts"
import { observingCommands } from "./observing.ts"
import { operatorCommands } from "./operator.ts"
import { queueCommands } from "./queue.ts"
import { requestCommands } from "./requests.ts"
import { search } from "./search.ts"
import { sessionControl } from "./session-control.ts"
import { sessionQueries, usage } from "./session-queries.ts"
import { watch } from "./watch.ts"
import { workerCommands } from "./workers.ts"

export const groupSummaries: Readonly<Record<string, string>> = {
  sessions: "Create, control, read and export sessions, and spawn Workers",
  "sessions queue": "See and change a session's queued follow-ups",
  "sessions requests": "See and resolve a session's pending requests",
  "sessions authorization": "Change how a session's permissions are answered",
  delegations: "Review what Workers deliver",
  agents: "Inspect the agents that can be run",
  access: "Give other tools a part of Drover",
  "access profiles": "Create, change and revoke access profiles",
  host: "Start, stop, back up and restore the host",
  projections: "Inspect, rebuild and verify what is derived from the log",
}

const completions = command({
  summary: "Print a completion script for bash, zsh or fish",
  details: "For zsh, load it after compinit.",
  examples: [
    "completions bash >> ~/.bashrc",
    "completions zsh >> ~/.zshrc",
    "completions fish > ~/.config/fish/completions/drover.fish",
  ],
  operands: { shell: operand.choice("SHELL", ["bash", "zsh", "fish"]) },
  run: ({ shell }) =>
    Effect.gen(function* () {
      const { scripts } = yield* Effect.promise(() => import("../completion/scripts.ts"))
      yield* (yield* Output).out.write(scripts[shell])
    }),
})

/** The hidden command that those scripts call, with the words up to the cursor. */
export const completing = (words: ReadonlyArray<string>): Command =>
  command({
    summary: "List what may be typed next",
    run: () =>
      Effect.gen(function* () {
        const { complete } = yield* Effect.promise(() => import("../completion/candidates.ts"))
        yield* (yield* Output).out.write(yield* complete(commands, groupSummaries, words))
      }),
  })

/** The text of docs/guide.md, which the build puts here. */
declare const DROVER_GUIDE: string

const guide = command({
  summary: "Print a short guide for agents that drive Drover",
  run: () => Effect.flatMap(Output, ({ out }) => out.write(DROVER_GUIDE)),
})

/** In the order of the help. */
export const commands: Commands = {
  ...drivingCommands,
  ...observingCommands,
  ...changeCommands,
  watch,
  search,
  usage,
  status: hostStatus("status"),
  ...sessionQueries,
  "sessions search": search,
  ...sessionControl,
  ...queueCommands,
  ...requestCommands,
  ...exportCommands,
  ...workerCommands,
  ...housekeepingCommands,
  ...agentCommands,
  ...accessCommands,
  ...hostCommands,
  ...operatorCommands,
  mcp,
  guide,
  completions,
}
