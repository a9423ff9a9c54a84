import type { RunnerName } from "./runner-names.ts"

interface RunnerTraits {
  /** Its input is read by a model. Otherwise it is executed, so text that nobody wrote as a command must be kept from it. */
  readonly readsProse: boolean
}

/** What decisions know of each runner. It follows from the name, which is all that a stored session has. */
export const traitsOfRunner: Readonly<Record<RunnerName, RunnerTraits>> = {
  claude: { readsProse: true },
  codex: { readsProse: true },
  opencode: { readsProse: true },
  pi: { readsProse: true },
  shell: { readsProse: false },
  acp: { readsProse: true },
}
