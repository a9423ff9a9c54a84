import * as Effect from "effect/Effect"
import { type Program, programs } from "./native/programs.ts"
import type { Runner, RunnerCatalog } from "./runner.ts"
import { openShell } from "./shell.ts"

/** A runner's code is loaded when it is first used, so that it costs the others neither start-up time nor memory. */
const lazily =
  (load: () => Promise<{ readonly open: Runner["open"] }>): Runner["open"] =>
  (launch) =>
    Effect.flatMap(Effect.promise(load), ({ open }) => open(launch))

const everything = {
  steering: true,
  questions: true,
  attachments: true,
  models: true,
  thinking: true,
  mcpServers: true,
  cost: true,
}

const builtIn = ({ title, program, install }: Program): Runner["builtIn"] => ({
  description: `${title}, with your own login and settings.`,
  program,
  install,
})

export const runnerCatalog: RunnerCatalog = {
  claude: {
    builtIn: builtIn(programs.claude),
    capabilities: everything,
    open: lazily(() => import("./claude/runner.ts")),
  },
  codex: {
    builtIn: builtIn(programs.codex),
    capabilities: { ...everything, cost: false },
    open: lazily(() => import("./codex/runner.ts")),
  },
  opencode: {
    builtIn: builtIn(programs.opencode),
    capabilities: everything,
    open: lazily(() => import("./opencode/runner.ts")),
  },
  pi: {
    builtIn: builtIn(programs.pi),
    capabilities: everything,
    open: lazily(() => import("./pi/runner.ts")),
  },
  shell: {
    builtIn: { description: "Runs each input as a /bin/sh command. It needs no model.", program: "/bin/sh" },
    capabilities: { ...everything, questions: false, models: false, thinking: false, mcpServers: false, cost: false },
    open: openShell,
  },
  acp: {
    capabilities: { ...everything, steering: false },
    open: lazily(() => import("./acp/runner.ts")),
  },
}
