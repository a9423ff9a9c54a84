import type { Section } from "../section.ts"
import { atMost, ms } from "../table.ts"
import { median, spread } from "../timing.ts"

const TURNS = 30

export const runners: Section = async () => {
  // Loading it installs the agents.
  const { measureOverheads } = await import("../../test/agents/overhead.ts")
  return [
    (await measureOverheads(TURNS)).map(({ agent, direct = [], drover = [], added }) => ({
      Agent: agent,
      Directly: spread(direct),
      "Through Drover": spread(drover),
      Added: ms(median(added)),
      ...atMost(median(added), ms, 20),
    })),
  ]
}
