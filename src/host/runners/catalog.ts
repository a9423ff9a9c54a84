import * as Effect from "effect/Effect"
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

export const runnerCatalog: RunnerCatalog = {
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
